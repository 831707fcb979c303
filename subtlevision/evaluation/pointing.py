"""Scoring attention against marked part positions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

RADIUS = 0.15  # of the image's side


def pointing(
    model: Any, images: Sequence[Any], marks: Sequence[Mapping[str, list]]
) -> dict[str, float]:
    """For each marked part, the share of attention peaks within RADIUS of one of its marks."""
    shares = {}
    for part in dict.fromkeys(part for part, _ in model.labelled_):
        rows = [row for row, parts in enumerate(marks) if part in parts]
        if rows:
            maps = model.attention([images[row] for row in rows], part)
            ys, xs = np.unravel_index(maps.reshape(len(maps), -1).argmax(1), maps.shape[1:])
            peaks = (np.column_stack([xs, ys]) + 0.5) / maps.shape[:0:-1]
            gaps = [
                np.linalg.norm(marks[row][part] - peak, axis=1).min()
                for row, peak in zip(rows, peaks)
            ]
            shares[part] = float(np.mean(np.array(gaps) <= RADIUS))
    return shares
