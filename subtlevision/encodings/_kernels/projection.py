"""From descriptors to the points that a codebook sees: PCA, whitening and position."""

import numpy as np

from ..._utils.jit import inlined, kernel
from .products import BLOCK, Affine, as_rows, multiply, pack_fine, round_fine
from .simd import FINE, LANES, aligned, full, load, padded, store, total


class Projection:
    """Projects descriptors, sets them to unit length if `whiten`, and appends positions."""

    def __init__(
        self,
        descriptor_size: int,
        mean: np.ndarray | None,
        components: np.ndarray | None,
        whiten: bool,
        augment: bool,
    ) -> None:
        self.whiten = bool(whiten)
        self.augment = bool(augment)
        self.affine = None
        self.size = (descriptor_size if components is None else len(components)) + 2 * self.augment
        if components is not None:
            if mean is None or not mean.shape == components.shape[1:] == (descriptor_size,):
                raise ValueError(f"The PCA is not one of {descriptor_size} values.")
            self.centre = as_rows(mean[None])[0]
            self.affine = pack_fine(components, np.zeros(len(components)))

    def __call__(self, descriptors: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Points as padded rows. `positions` are (x, y) as shares of the image's sides."""
        points = aligned((len(descriptors), padded(self.size)), zero=self.affine is None)
        if self.affine is None:
            points[:, : descriptors.shape[1]] = descriptors
        else:
            points[:, len(self.affine.bias) :] = 0
            rows = descriptors if descriptors.shape[1] % LANES == 0 else as_rows(descriptors)
            _project(rows, self.centre, self.affine, self.whiten, points)
        if self.augment:
            points[:, self.size - 2] = positions[:, 0] - 0.5
            points[:, self.size - 1] = positions[:, 1] - 0.5
        return points


@inlined
def _set_to_unit_length(points: np.ndarray) -> None:
    for n in range(len(points)):
        squares = full(1e-30, LANES)
        for d in range(0, points.shape[1], LANES):
            squares = squares + load(points, (n, d), LANES) * load(points, (n, d), LANES)
        factor = np.float32(1) / np.sqrt(total(squares))
        for d in range(0, points.shape[1], LANES):
            store(points, (n, d), load(points, (n, d), LANES) * factor)


@kernel
def _project(
    rows: np.ndarray, centre: np.ndarray, affine: Affine, unit: bool, points: np.ndarray
) -> None:
    levels = np.empty((BLOCK, len(centre)), FINE.value)
    factors = np.empty(BLOCK, np.float32)
    centred = np.empty(len(centre), np.float32)
    for start in range(0, len(rows), BLOCK):
        block = points[start : start + BLOCK]
        for n in range(len(block)):
            for d in range(0, len(centre), LANES):
                store(centred, (d,), load(rows, (start + n, d), LANES) - load(centre, (d,), LANES))
            factors[n] = round_fine(centred, levels[n])
        multiply(levels.view(FINE.lane)[: len(block)], factors, affine, block, fold=False)
        if unit:
            _set_to_unit_length(block)
