"""From one image's points to its vector, and from a score on that vector back to the points."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from ._kernels.products import as_rows
from .pyramid import Pyramid
from .sources import as_matrix, check_size

_POINTS_AT_ONCE = 4096
_DAMPING = 0.05  # of a typical entry

type Points = tuple[np.ndarray, np.ndarray]  # padded rows, and their positions


class Aggregator(Protocol):
    """Turns points into one vector per cell."""

    size: int  # of a point
    length: int  # of a cell's vector

    def zeros(self, regions: int) -> Sequence[np.ndarray]:
        """Empty sums, each with regions along its first axis."""

    def add(self, points: np.ndarray, regions: np.ndarray, sums: Any) -> Any:
        """Add padded rows to the sums of their regions."""

    def finish(self, sums: Sequence[np.ndarray], out: np.ndarray) -> None:
        """Write one cell's vector, before its L2 normalisation."""

    def slopes(self, sums: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
        """The product of `weights` with a cell's vector, as factors on what each point adds."""

    def credits(self, points: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Each padded row's share of that product."""


def aggregate(aggregator: Aggregator, pyramid: Pyramid, tiles: Iterable[Points]) -> np.ndarray:
    """One image's vector, of unit length, in which each cell that has points counts the same."""
    vectors = _cell_vectors(aggregator, _cell_sums(aggregator, pyramid, tiles))
    vectors /= _divisors(vectors)
    return vectors.ravel()


def region_slopes(
    aggregator: Aggregator, pyramid: Pyramid, tiles: Iterable[Points], weights: np.ndarray
) -> np.ndarray:
    """For each region, the `slopes` of the product of `weights` with the image's vector."""
    sums = _cell_sums(aggregator, pyramid, tiles)
    cell_weights = weights.reshape(len(sums), -1) / _divisors(_cell_vectors(aggregator, sums))
    return pyramid.spread([aggregator.slopes(*cell) for cell in zip(sums, cell_weights)])


def root_slopes(sizes: np.ndarray) -> np.ndarray:
    """`sqrt(sizes) / sizes`, damped where large terms have cancelled to next to nothing."""
    return (sizes > 0) / np.sqrt(sizes + _DAMPING * sizes.mean() + 1e-30)


def encode_descriptors(aggregator: Aggregator, descriptors: Any) -> np.ndarray:
    """What the plain functions do: no projection and one cell."""
    matrix = as_matrix(descriptors, "descriptors")
    check_size(matrix, aggregator.size)
    starts = range(0, len(matrix), _POINTS_AT_ONCE)
    chunks = (matrix[start : start + _POINTS_AT_ONCE] for start in starts)
    return aggregate(aggregator, Pyramid("1x1"), ((as_rows(chunk), chunk) for chunk in chunks))


def _cell_sums(
    aggregator: Aggregator, pyramid: Pyramid, tiles: Iterable[Points]
) -> list[Sequence[np.ndarray]]:
    sums = aggregator.zeros(pyramid.region_count)
    for points, positions in tiles:
        aggregator.add(points, pyramid.regions(positions), sums)
    return list(zip(*map(pyramid.cells, sums)))


def _cell_vectors(aggregator: Aggregator, sums: list[Sequence[np.ndarray]]) -> np.ndarray:
    vectors = np.empty((len(sums), aggregator.length), np.float32)
    for cell, vector in zip(sums, vectors):
        aggregator.finish(cell, vector)
    return vectors


def _divisors(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.square(vectors).sum(axis=1, keepdims=True))
    return np.where(lengths > 0, lengths * np.count_nonzero(lengths) ** 0.5, 1).astype(np.float32)
