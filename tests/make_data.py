"""Writes tests/data/vlfeat.npz: `python -m tests.make_data`. It needs cyvlfeat."""

import numpy as np

from .helpers import DATA, texture


def vlfeat_arrays(image, step=4, size=8):
    from cyvlfeat.fisher import fisher
    from cyvlfeat.sift import dsift
    from cyvlfeat.vlad import vlad

    arrays, grey = {"image": image}, image.astype(np.float32) / 255
    for window in ("flat", "gaussian"):
        frames, arrays[window] = dsift(
            grey, step, size, fast=window == "flat", float_descriptors=True
        )
    rng, points = np.random.default_rng(0), np.ascontiguousarray(arrays["flat"][:, :20] / 512)
    means = points[rng.choice(len(points), 5, replace=False)] + np.float32(0.01)
    variances = rng.uniform(0.001, 0.004, means.shape).astype(np.float32)
    weights = rng.dirichlet(np.full(5, 5)).astype(np.float32)
    nearest = np.eye(5, dtype="f4")[((points[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)]
    return arrays | {
        "xy": frames[:, ::-1],
        "points": points,
        "means": means,
        "variances": variances,
        "weights": weights,
        "fisher": fisher(points, means, variances, weights, improved=True),
        "vlad": vlad(points, means, nearest, square_root=True, normalize_components=True),
    }


if __name__ == "__main__":
    np.savez_compressed(DATA / "vlfeat.npz", **vlfeat_arrays(texture(45, 59)[..., 1]))
