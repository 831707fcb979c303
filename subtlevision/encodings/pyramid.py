"""Spatial pyramids: each descriptor is counted once, in a region, and cells add up regions."""

import re
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from .._utils.jit import kernel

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
        tops, lefts = (
            sorted({Fraction(line, count) for count in counts for line in range(count)})
            for counts in zip(*shapes)
        )
        self.region_count = len(tops) * len(lefts)
        self._lines = np.array(tops[1:], np.float32), np.array(lefts[1:], np.float32)
        self._members: list[np.ndarray] = []
        for rows, columns in shapes:
            cells = np.array(
                [int(y * rows) * columns + int(x * columns) for y in tops for x in lefts]
            )
            self._members += [np.flatnonzero(cells == cell) for cell in range(rows * columns)]

    def regions(self, positions: np.ndarray) -> np.ndarray:
        """The region of each (x, y), given as shares of the image's sides."""
        regions = np.zeros(len(positions), np.int64)
        if self.region_count > 1:
            _locate(positions, *self._lines, regions)
        return regions

    def cells(self, by_region: np.ndarray) -> list[np.ndarray]:
        """Sums by region, along the first axis, as sums by cell."""
        return [
            by_region[members[0]] if len(members) == 1 else by_region[members].sum(axis=0)
            for members in self._members
        ]


def _parse(layout: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([1-9]\d*)\s*[x×]\s*([1-9]\d*)\s*", str(layout), re.IGNORECASE)
    if not match:
        raise ValueError(f'A layout is "ROWSxCOLUMNS", such as "3x1", not {layout!r}.')
    return int(match[1]), int(match[2])


@kernel
def _locate(positions: np.ndarray, ys: np.ndarray, xs: np.ndarray, regions: np.ndarray) -> None:
    for line in ys:
        for n in range(len(positions)):
            regions[n] += (positions[n, 1] >= line) * (len(xs) + 1)
    for line in xs:
        for n in range(len(positions)):
            regions[n] += positions[n, 0] >= line
