"""From descriptors to the points that a codebook sees: PCA, whitening and position."""

import numpy as np

from ..._utils.jit import kernel
from ..._utils.parallel import one_blas_thread
from .products import BLOCK, Affine, as_rows, multiply, pack_fine, round_fine
from .simd import LANES, aligned, full, load, padded, store, total


# A codebook magnifies the last bit of its points, which BLAS rounds by its number of threads.
@one_blas_thread()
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
            self.centre = as_rows(mean[None])[0]
            self.affine = pack_fine(components, np.zeros(self.size))

    def __call__(self, descriptors: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Points as padded rows. `positions` are (x, y) as shares of the image's sides."""
        if self.affine is None:
            return as_rows(
                np.hstack([descriptors, positions - 0.5]) if self.augment else descriptors
            )
        points = aligned((len(descriptors), padded(self.size + 2 * self.augment)), zero=False)
        points[:, len(self.affine.bias) :] = 0
        rows = descriptors if descriptors.shape[1] % LANES == 0 else as_rows(descriptors)
        _project(rows, self.centre, self.affine, self.whiten, points)
        if self.augment:
            for axis in range(2):
                points[:, self.size + axis] = positions[:, axis] - 0.5
        return points


@kernel
def _project(
    rows: np.ndarray, centre: np.ndarray, affine: Affine, unit: bool, points: np.ndarray
) -> None:
    levels, factors = np.empty((BLOCK, len(centre)), np.int16), np.empty(BLOCK, np.float32)
    centred = np.empty(len(centre), np.float32)
    for start in range(0, len(rows), BLOCK):
        block = points[start : start + BLOCK]
        for n in range(len(block)):
            for d in range(0, len(centre), LANES):
                store(centred, (d,), load(rows, (start + n, d), LANES) - load(centre, (d,), LANES))
            factors[n] = round_fine(centred, levels[n])
        multiply(levels.view(np.uint32)[: len(block)], factors, affine, block, fold=False)
        for n in range(len(block) if unit else 0):
            squares = full(1e-30, LANES)
            for d in range(0, block.shape[1], LANES):
                squares = squares + load(block, (n, d), LANES) * load(block, (n, d), LANES)
            factor = np.float32(1) / np.sqrt(total(squares))
            for d in range(0, block.shape[1], LANES):
                store(block, (n, d), load(block, (n, d), LANES) * factor)
