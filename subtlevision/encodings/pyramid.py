"""Spatial pyramids: each descriptor is counted once, in a region, and cells add up regions."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import product

import numpy as np

from ._kernels.regions import locate

MAX_CELLS = 1024


class Pyramid:
    """The cells of layouts such as "3x1", three full-width bands, in reading order.

    Regions are the pieces left by all the layouts' lines together.
    """

    def __init__(self, layouts: Sequence[str] | str) -> None:
        shapes = [_parse(layout) for layout in ([layouts] if isinstance(layouts, str) else layouts)]
        self.cell_count = sum(rows * columns for rows, columns in shapes)
        if not 0 < self.cell_count <= MAX_CELLS:
            raise ValueError(f"layouts={layouts!r} must make from 1 to {MAX_CELLS} cells.")
        tops = _edges(rows for rows, _ in shapes)
        lefts = _edges(columns for _, columns in shapes)
        corners = list(product(tops, lefts))
        self.region_count = len(corners)
        self._lines = np.array(tops[1:], np.float32), np.array(lefts[1:], np.float32)
        self._members: list[np.ndarray] = []
        for rows, columns in shapes:
            cells = np.array([int(y * rows) * columns + int(x * columns) for y, x in corners])
            self._members += [np.flatnonzero(cells == cell) for cell in range(rows * columns)]

    def regions(self, positions: np.ndarray) -> np.ndarray:
        """The region of each (x, y), given as shares of the image's sides."""
        regions = np.zeros(len(positions), np.int64)
        if self.region_count > 1:
            locate(positions, *self._lines, regions)
        return regions

    def cells(self, by_region: np.ndarray) -> list[np.ndarray]:
        """Sums by region, along the first axis, as sums by cell."""
        return [
            by_region[members[0]] if len(members) == 1 else by_region[members].sum(axis=0)
            for members in self._members
        ]

    def spread(self, by_cell: Sequence[np.ndarray]) -> np.ndarray:
        """For each region, the sum of the values of the cells that it lies in."""
        by_region = np.zeros((self.region_count, *by_cell[0].shape))
        for members, values in zip(self._members, by_cell):
            by_region[members] += values
        return by_region


def _edges(counts: Iterable[int]) -> list[Fraction]:
    """Where the pieces start, when a side is cut into each of these numbers of equal parts."""
    return sorted({Fraction(line, count) for count in counts for line in range(count)})


def _parse(layout: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([1-9]\d*)\s*[x×]\s*([1-9]\d*)\s*", str(layout), re.IGNORECASE)
    if not match:
        raise ValueError(f'A layout is "ROWSxCOLUMNS", such as "3x1", not {layout!r}.')
    return int(match[1]), int(match[2])
