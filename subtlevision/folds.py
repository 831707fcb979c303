"""Folds of the training images, for the choices that a fit makes by itself."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from ._utils.partitions import join
from .images import Frame

Fold = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows


def training_blocks(frames: Sequence[Frame]) -> np.ndarray:
    """A number for each frame, which it shares with those that must stay on its side."""
    return join([frame.group for frame in frames], [frame.pair_id for frame in frames])


def held_out_folds(blocks: np.ndarray, count: int, labels: np.ndarray | None = None) -> list[Fold]:
    """Up to `count` folds of whole blocks, stratified by any `labels`. One block gives none."""
    count = min(count, len(np.unique(blocks)))
    if count < 2:
        return []
    if labels is None or np.unique(labels, return_counts=True)[1].max() < count:
        splitter = GroupKFold(count, shuffle=True, random_state=0)
    else:
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # A class may be too rare for every fold.
        folds = list(splitter.split(blocks, labels, blocks))
    return [(train, held_out) for train, held_out in folds if len(held_out)]
