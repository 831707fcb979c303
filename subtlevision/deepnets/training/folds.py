"""The folds on which a network's scores are calibrated or weighed."""

import numpy as np

from ..._utils.partitions import number_groups
from ...folds import held_out_folds, training_blocks
from ...images import Frame
from ...store import StoreLike

NO_FOLD = -1  # for an image that is never held out


def fold_numbers(
    frames: list[Frame], targets: np.ndarray, count: int, store: StoreLike, seed: int
) -> np.ndarray:
    """Each image's fold. Whole-number `targets` are classes.

    A class that would lie in one fold alone gets none, so that every model learns every class.
    """
    are_classes = np.issubdtype(targets.dtype, np.integer)
    blocks = training_blocks(frames, store, classes=targets if are_classes else None)
    folds = np.full(len(frames), NO_FOLD)
    splits = held_out_folds(number_groups(blocks), count, targets, seed=seed)
    for fold, (_, held_out) in enumerate(splits):
        folds[held_out] = fold
    if are_classes:
        meetings = np.unique(np.column_stack([targets, folds]), axis=0)
        folds_of_class = np.bincount(meetings[:, 0])
        folds[folds_of_class[targets] == 1] = NO_FOLD
    return folds
