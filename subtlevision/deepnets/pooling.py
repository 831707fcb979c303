"""Adaptive average pooling that runs on any device: MPS refuses sides that do not divide."""

import numpy as np
from torch import Tensor, nn

from .device import on_device


def cell_means(maps: Tensor, side: int) -> Tensor:
    """Maps (n, c, h, w) averaged to (n, c, side, side), as `adaptive_avg_pool2d` does it."""
    height, width = maps.shape[2:]
    if height % side == 0 and width % side == 0:
        return nn.functional.adaptive_avg_pool2d(maps, side)
    rows = on_device(_shares(int(height), side), maps.device).to(maps.dtype)
    columns = on_device(_shares(int(width), side), maps.device).to(maps.dtype)
    return rows @ maps @ columns.T


class CellMeans(nn.Module):
    """`cell_means` as a layer."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, maps: Tensor) -> Tensor:
        return cell_means(maps, self.side)


def _shares(length: int, cells: int) -> np.ndarray:
    """(cells, length): how much each position counts in each cell."""
    edges = np.arange(cells + 1)[:, None] * length / cells
    positions = np.arange(length)
    is_inside = (positions + 1 > edges[:-1]) & (positions < edges[1:])
    return is_inside / is_inside.sum(axis=1, keepdims=True)
