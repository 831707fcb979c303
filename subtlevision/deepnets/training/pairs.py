"""Drawing an epoch's pairs."""

import numpy as np

from ..._utils.partitions import members


def draw_pairs(targets: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows (higher, lower) of images from one group whose targets differ.

    Every image is in a row. Those with no such partner, and ties, get rows (image, image), on
    which a pair loss does not count.
    """
    order = rng.permutation(len(targets))
    rows = []
    for places in members(groups[order]):
        pairs = _pair_off(order[places], targets)
        gaps = targets[pairs[:, 0]] - targets[pairs[:, 1]]
        alone = np.unique(pairs[gaps == 0])
        rows += [pairs[gaps > 0], pairs[gaps < 0, ::-1], np.column_stack([alone, alone])]
    return rng.permutation(np.concatenate(rows))


def _pair_off(images: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Pairs that cover one group's images. The shorter side is used again."""
    values = targets[images]
    if len(images) == 1:
        sides = images, images
    elif len(np.unique(values)) == 2:
        sides = images[values == values.max()], images[values == values.min()]
    else:
        sides = images[::2], images[1::2]
    count = max(map(len, sides))
    return np.column_stack([np.resize(side, count) for side in sides])


def draw_any_pairs(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random rows for the contrastive loss, about half of them from one class.

    With many classes, pairs drawn freely would almost never be alike.
    """
    order = rng.permutation(len(labels))
    has_many_classes = labels.max() > 1
    alike_pairs = len(order) // 4 if has_many_classes else 0
    alike, free = np.split(order, [2 * alike_pairs])
    alike = alike[np.argsort(labels[alike], kind="stable")]
    pairs = np.resize(np.concatenate([alike, free]), ((len(order) + 1) // 2, 2))
    return rng.permutation(pairs)
