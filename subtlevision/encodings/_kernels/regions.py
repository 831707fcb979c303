"""The region of a spatial pyramid that each descriptor lies in."""

import numpy as np

from ..._utils.jit import kernel


@kernel
def locate(positions: np.ndarray, ys: np.ndarray, xs: np.ndarray, regions: np.ndarray) -> None:
    """Add each (x, y)'s number, in reading order, among the pieces that these lines leave."""
    for line in ys:
        for n in range(len(positions)):
            regions[n] += (positions[n, 1] >= line) * (len(xs) + 1)
    for line in xs:
        for n in range(len(positions)):
            regions[n] += positions[n, 0] >= line
