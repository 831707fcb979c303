"""Segmentation masks that lie among the images. Learning from them would give the label away."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..images import IMAGE_FOLDERS, ImageError, read_pixels
from .files import spread

MASK_FOLDERS = ("mask", "masks", "gt", "ground_truth", "groundtruth", "labels", "annotations")
_MASK_SUFFIX = re.compile(r"[_ -](mask|seg|segmentation|gt|label)([_ -]?\d+)?$", re.IGNORECASE)
_SAMPLE = 24  # files of each ending
_MASK_COLOURS = 4
_MASK_SHARE = 0.95  # of the pixels, which have one of those colours; the rest are soft edges


def without_masks(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """The images, and the masks: x_mask.png or x.png beside x.jpg, and masks/ beside images/."""
    by_stem = defaultdict(list)
    for path in paths:
        by_stem[os.path.splitext(path)[0]].append(path)
    masks = _flat_twins([twins for twins in by_stem.values() if len(twins) > 1])
    folders = {os.path.dirname(stem) for stem in by_stem}
    with_images = {
        os.path.dirname(folder) for folder in folders if _is_named(folder, IMAGE_FOLDERS)
    }
    for stem, files in by_stem.items():
        folder = os.path.dirname(stem)
        is_in_mask_folder = (
            _is_named(folder, MASK_FOLDERS) and os.path.dirname(folder) in with_images
        )
        image_stem = _MASK_SUFFIX.sub("", stem)
        if is_in_mask_folder or (image_stem != stem and image_stem in by_stem):
            masks.update(files)
    return [path for path in paths if path not in masks], sorted(masks)


def mask_notes(masks: Sequence[str]) -> list[str]:
    """What to say of masks that were left out."""
    return [f"Left out {len(masks):,} masks, such as {masks[0]}."] if masks else []


def _is_named(folder: str, names: Sequence[str]) -> bool:
    return os.path.basename(folder).casefold() in names


def _flat_twins(sets: Sequence[list[str]]) -> set[str]:
    """Of files that differ only in their ending, those whose kind is mostly of a few colours."""
    by_ending = defaultdict(list)
    for twins in sets:
        for path in twins:
            by_ending[os.path.splitext(path)[1].lower()].append(path)
    flat: set[str] = set()
    for files in by_ending.values():
        if np.mean([_is_flat(path) for path in spread(files, _SAMPLE)]) > 0.5:
            flat.update(files)
    return {path for twins in sets if not flat.issuperset(twins) for path in twins if path in flat}


def _is_flat(path: str) -> bool:
    try:
        pixels = np.atleast_3d(read_pixels(path))
    except ImageError:
        return False
    counts = np.unique(pixels.sum(axis=2), return_counts=True)[1]
    return bool(np.sort(counts)[-_MASK_COLOURS:].sum() >= _MASK_SHARE * counts.sum())
