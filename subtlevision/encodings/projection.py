"""From descriptors to the points that a codebook sees: PCA, whitening and position."""

import numpy as np

from ..jit import kernel
from .products import BLOCK, Affine, as_rows, multiply, pack
from .simd import LANES, aligned, full, load, padded, store, total

# Descriptors and components are multiplied as int16 vectors of this length: twice as fast as in
# float32, with an error of about 1e-5, and no sum can overflow.
_LENGTH = 32_000


def fit_pca(samples: np.ndarray, n_components: int, whiten: bool) -> tuple[np.ndarray, np.ndarray]:
    """The mean (d,) and the components (n_components, d), scaled if whitened."""
    if n_components > samples.shape[1]:
        raise ValueError(
            f"n_components={n_components} is more than the descriptors' {samples.shape[1]} "
            "values: lower it, or pass None to skip PCA."
        )
    mean = samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    covariance = np.zeros((len(mean), len(mean)))
    for start in range(0, len(samples), 4096):
        centred = samples[start : start + 4096] - mean
        covariance += centred.T @ centred
    variances, vectors = np.linalg.eigh(covariance / len(samples))
    variances, components = variances[::-1][:n_components], vectors.T[::-1][:n_components]
    # An eigenvector's sign is arbitrary, and differs between builds of LAPACK.
    components *= np.sign(components[np.arange(n_components), np.abs(components).argmax(1), None])
    if whiten and variances[0] > 0:
        components /= np.sqrt(variances + 0.01 * variances[0])[:, None]
    return mean, np.ascontiguousarray(components, np.float32)


class Projection:
    """Projects descriptors, sets them to unit length if `whiten`, and appends positions."""

    def __init__(
        self, mean: np.ndarray | None, components: np.ndarray | None, whiten: bool, augment: bool
    ) -> None:
        self.whiten, self.augment, self.affine = bool(whiten), augment, None
        if mean is not None and components is not None:
            self.size = len(components)
            self.centre = mean
            self.step = float(np.linalg.norm(components, axis=1).max()) / _LENGTH or 1.0
            levels = np.zeros((self.size, padded(len(mean), 2)), np.int16)
            levels[:, : len(mean)] = np.rint(components / self.step)
            self.affine = pack(levels.view(np.uint32).T, np.zeros(self.size))

    def __call__(self, descriptors: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Points as padded rows. `positions` are (x, y) as shares of the image's sides."""
        if self.affine is None:
            return as_rows(
                np.hstack([descriptors, positions - 0.5]) if self.augment else descriptors
            )
        points = aligned((len(descriptors), padded(self.size + 2 * self.augment)), zero=False)
        points[:, len(self.affine.bias) :] = 0
        rows = descriptors if descriptors.shape[1] % LANES == 0 else as_rows(descriptors)
        _project(rows, as_rows(self.centre[None])[0], self.affine, self.step, self.whiten, points)
        if self.augment:
            for axis in range(2):
                points[:, self.size + axis] = positions[:, axis] - 0.5
        return points


@kernel
def _project(
    rows: np.ndarray,
    centre: np.ndarray,
    affine: Affine,
    step: float,
    unit: bool,
    points: np.ndarray,
) -> None:
    levels, factors = np.empty((BLOCK, len(centre)), np.int16), np.empty(BLOCK, np.float32)
    for start in range(0, len(rows), BLOCK):
        block = points[start : start + BLOCK]
        for n in range(len(block)):
            row, squares = rows[start + n], full(1e-30, LANES)
            for d in range(0, len(centre), LANES):
                gap = load(row, (d,), LANES) - load(centre, (d,), LANES)
                squares = squares + gap * gap
            gain = np.float32(_LENGTH) / np.sqrt(total(squares))
            factors[n] = step / gain
            for d in range(0, len(centre), LANES):
                store(levels, (n, d), (load(row, (d,), LANES) - load(centre, (d,), LANES)) * gain)
        multiply(levels.view(np.uint32)[: len(block)], factors, affine, block)
        for n in range(len(block) if unit else 0):
            squares = full(1e-30, LANES)
            for d in range(0, block.shape[1], LANES):
                squares = squares + load(block, (n, d), LANES) * load(block, (n, d), LANES)
            factor = np.float32(1) / np.sqrt(total(squares))
            for d in range(0, block.shape[1], LANES):
                store(block, (n, d), load(block, (n, d), LANES) * factor)
