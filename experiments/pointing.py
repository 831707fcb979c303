"""Scoring attention against marked part positions."""

import numpy as np

RADIUS = 0.15  # of the image's side


def pointing(model, images, marks) -> dict[str, float]:
    """For each marked part, the share of attention peaks within RADIUS of one of its marks."""
    shares = {}
    for part in dict.fromkeys(part for part, _ in model.labelled_):
        rows = [row for row, parts in enumerate(marks) if part in parts]
        if rows:
            peaks = _peaks(model.attention([images[row] for row in rows], part))
            gaps = [
                np.linalg.norm(marks[row][part] - peak, axis=1).min()
                for row, peak in zip(rows, peaks)
            ]
            shares[part] = float(np.mean(np.array(gaps) <= RADIUS))
    return shares


def _peaks(maps: np.ndarray) -> np.ndarray:
    """Each map's highest cell as (x, y), in shares of the sides."""
    count, height, width = maps.shape
    ys, xs = np.unravel_index(maps.reshape(count, -1).argmax(axis=1), (height, width))
    return (np.column_stack([xs, ys]) + 0.5) / (width, height)
