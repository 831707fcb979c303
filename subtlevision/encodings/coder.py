"""A fitted encoder laid out for the kernels: one image to its row, or to its map."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..images import Frame
from ._kernels.projection import Projection
from .aggregation import Aggregator, Points, aggregate, region_slopes
from .pyramid import Pyramid
from .sources import Tile, check_size, read_tiles

_MAP_SIDE = 160  # cells: as many as a 640-pixel side has descriptors


class Coder(NamedTuple):
    descriptor_size: int
    projection: Projection
    aggregator: Aggregator
    pyramid: Pyramid

    def encode(self, extractor: Any, frame: Frame) -> np.ndarray:
        return aggregate(self.aggregator, self.pyramid, self._points(extractor, frame))

    def trace(self, extractor: Any, frame: Frame, weights: np.ndarray) -> np.ndarray:
        """Each descriptor's share of `weights @ encode(...)`, spread over the pixels it reads."""
        slopes = region_slopes(
            self.aggregator, self.pyramid, self._points(extractor, frame), weights
        )
        evidence = np.zeros((_MAP_SIDE, _MAP_SIDE), np.float32)
        # Descriptors are quicker to compute again than to hold.
        for tile in read_tiles(extractor, frame):
            points = self.projection(tile.descriptors, tile.positions)
            regions = self.pyramid.regions(tile.positions)
            credits = np.zeros(len(points))
            for region in np.unique(regions):
                rows = regions == region
                credits[rows] = self.aggregator.credits(points[rows], slopes[region])
            evidence += _paint(tile, credits)
        return evidence

    def _points(self, extractor: Any, frame: Frame) -> Iterator[Points]:
        for tile in read_tiles(extractor, frame):
            check_size(tile.descriptors, self.descriptor_size)
            yield self.projection(tile.descriptors, tile.positions), tile.positions


def _paint(tile: Tile, credits: np.ndarray) -> np.ndarray:
    columns, rows = (tile.positions * _MAP_SIDE).astype(int).clip(0, _MAP_SIDE - 1).T
    dots = np.bincount(rows * _MAP_SIDE + columns, credits, _MAP_SIDE**2)
    grid = dots.astype(np.float32).reshape(_MAP_SIDE, _MAP_SIDE)
    across, down = (_MAP_SIDE * share for share in tile.reach)
    return cv2.GaussianBlur(grid, (0, 0), across, sigmaY=down, borderType=cv2.BORDER_REFLECT)
