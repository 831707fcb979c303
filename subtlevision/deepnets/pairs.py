"""Drawing an epoch's pairs."""

import numpy as np


def draw_pairs(targets: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows (higher, lower) of images from one group whose targets differ.

    Every image is in a row. Those with no such partner, and ties, get rows (image, image), on
    which a pair loss does not count.
    """
    order = rng.permutation(len(targets))
    order = order[np.argsort(groups[order], kind="stable")]
    rows = []
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        values = targets[members]
        if len(np.unique(values)) == 2:  # The rarer of two values is used again.
            sides = members[values == values.max()], members[values == values.min()]
        else:
            sides = members[::2], members[1::2] if len(members) > 1 else members
        pairs = np.column_stack([np.resize(side, max(map(len, sides))) for side in sides])
        gaps = targets[pairs[:, 0]] - targets[pairs[:, 1]]
        alone = np.unique(pairs[gaps == 0])
        rows += [pairs[gaps > 0], pairs[gaps < 0, ::-1], np.column_stack([alone, alone])]
    return rng.permutation(np.concatenate(rows))


def draw_any_pairs(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random rows for the contrastive loss, about half of them from one class.

    With many classes, pairs drawn freely would almost never be alike.
    """
    order = rng.permutation(len(labels))
    alike, free = np.split(order, [len(order) // 4 * 2 if labels.max() > 1 else 0])
    alike = alike[np.argsort(labels[alike], kind="stable")]
    return rng.permutation(np.resize(np.concatenate([alike, free]), (-(-len(order) // 2), 2)))
