"""A folder for each class."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._utils.validation import check_count
from ..images import IMAGE_FOLDERS, Frame, time_in_name
from .dataset import Dataset
from .files import existing_folder, find_files, some, subfolders
from .labels import plain_spelling
from .masks import mask_notes, without_masks
from .sides import SIDES, training_mask

_SIDE = re.compile(rf"(?<![a-z])({'|'.join(SIDES)})(?![a-z])")


class _Row(NamedTuple):
    path: str
    label: str
    side: str
    is_nested: bool = False  # Whether it lies in a subfolder of its class's folder.


def load_folders(root: str | os.PathLike, *, class_depth: int | None = None) -> Dataset:
    """Read a folder for each class, directly under `root` or under its `train` and `test`.

    Parameters
    ----------
    root : folder
        Hidden files, stray files and masks in it are passed over.
    class_depth : int, optional
        How many folders down the classes are. By default 1, or 2 under folders that are named by
        their subfolders' initial.

    Returns
    -------
    Dataset
        The Frames have any time in their names. `is_train` is None without `train` and `test`.
    """
    if class_depth is not None:
        check_count("class_depth", class_depth)
    root = existing_folder(root)
    files = find_files(root)
    images, masks = without_masks(files)
    top = _unwrapped(root, images)
    sides = _find_sides(top) or {top: ""}
    rows = {side: _side_rows(side, name, images, class_depth) for side, name in sides.items()}
    training = [row for side in rows.values() for row in side if row.side in ("", "train")]
    if not training:
        raise ValueError(
            f"{root}: found no folders of images. Put each class in a folder of its own, or "
            "pass a CSV with the columns image and label."
        )
    classes = {row.label for row in training}
    _check_no_table_is_meant(top, classes)
    tables = [path for side in sides if (path := _annotations(side)).is_file()]
    kept = [row for side in sides for row in _with_known_classes(side, rows[side], classes)]
    notes = mask_notes(masks) + _outside_notes(images, kept)
    if class_depth is None:
        notes += _nesting_notes(kept)
    return Dataset(
        images=[frame_of(row.path) for row in kept],
        target=np.array([row.label for row in kept]),
        is_train=training_mask([row.side for row in kept]),
        notes=notes,
        sources=[*files, *tables],
    )


def frame_of(path: str) -> Frame:
    """A loose file, with the time or date in its name."""
    return Frame(path, time=time_in_name(path, or_date=True))


def _unwrapped(root: Path, images: list[str]) -> Path:
    """An archive often unpacks into one folder that holds everything."""
    while len(inner := subfolders(root)) == 1 and len(subfolders(inner[0])) > 1:
        if _find_sides(root) or str(inner[0]) in map(os.path.dirname, images):
            break
        root = inner[0]
    return root


def _find_sides(root: Path) -> dict[Path, str]:
    """train/ with test/ or val/, also as seg_train/ with seg_test/."""
    by_pattern: dict[str, dict[Path, str]] = defaultdict(dict)
    for folder in subfolders(root):
        name = folder.name.casefold()
        if word := _SIDE.search(name):
            inner = folder / folder.name  # Such as seg_train/seg_train/.
            by_pattern[_SIDE.sub("*", name)][inner if inner.is_dir() else folder] = SIDES[word[0]]
    for pattern, sides in sorted(by_pattern.items(), key=lambda entry: entry[0] != "*"):
        has_classes = any(side == "train" and _holds_classes(path) for path, side in sides.items())
        # A class may well be called "train" or "freight_train".
        if has_classes and (pattern == "*" or len(sides) > 1):
            return sides
    return {}


def _holds_classes(folder: Path) -> bool:
    return any(inner.name.casefold() not in IMAGE_FOLDERS for inner in subfolders(folder))


def _side_rows(folder: Path, side: str, images: list[str], depth: int | None) -> list[_Row]:
    prefix = "" if folder == Path() else os.path.join(folder, "")
    inside = {}
    for path in images:
        relative = path.removeprefix(os.curdir + os.sep)
        if relative.startswith(prefix):
            inside[path] = relative[len(prefix) :].split(os.sep)[:-1]
    depth = depth or (2 if _is_sorted_by_initial([*inside.values()]) else 1)
    rows = []
    for path, folders in sorted(inside.items(), key=lambda entry: entry[1][:depth]):
        if len(folders) >= depth:
            is_nested = any(name.casefold() not in IMAGE_FOLDERS for name in folders[depth:])
            rows.append(_Row(path, folders[depth - 1], side, is_nested))
    return rows


def _is_sorted_by_initial(folder_lists: list[list[str]]) -> bool:
    """As in SUN and Places: a/airfield, a/alley, b/beach."""
    return all(
        len(folders) > 1 and folders[1][0] == folders[0] and folders[1][:2].isalpha()
        for folders in folder_lists
        if folders
    )


def _check_no_table_is_meant(root: Path, classes: set[str]) -> None:
    """images/ or train_images/ beside a table is where the table's files are, and no class."""
    stores = [name for name in classes if name.casefold().split("_")[-1] in IMAGE_FOLDERS]
    if stores and (tables := sorted(root.glob("*.csv"))):
        raise ValueError(
            f"{root / min(stores)} is no class. Pass the table that has the labels: {some(tables)}."
        )


def _annotations(side: Path) -> Path:
    """Where Tiny-ImageNet lists the classes of val/images/."""
    return side / f"{side.name}_annotations.txt"


def _with_known_classes(side: Path, rows: list[_Row], classes: set[str]) -> list[_Row]:
    """A test side's rows under the training side's spellings; none if it has no labels."""
    labels = {row.label for row in rows}
    spellings = {}
    for label in labels - classes:
        alike = [name for name in classes - labels if plain_spelling(name) == plain_spelling(label)]
        if len(alike) == 1:
            spellings[label] = alike[0]
    if labels & classes or spellings:
        return [row._replace(label=spellings.get(row.label, row.label)) for row in rows]
    if not _annotations(side).is_file():
        return []
    lines = _annotations(side).read_text("utf-8-sig").splitlines()
    listed = {words[0]: words[1] for words in map(str.split, lines) if len(words) > 1}
    named = [(row, os.path.basename(row.path)) for row in rows]
    return [row._replace(label=listed[name]) for row, name in named if name in listed]


def _outside_notes(images: list[str], rows: list[_Row]) -> list[str]:
    outside = sorted(set(images) - {row.path for row in rows})
    if not outside:
        return []
    folders = some(dict.fromkeys(map(os.path.dirname, outside)))
    return [f"Left out {len(outside):,} images that lie in no class folder: in {folders}."]


def _nesting_notes(rows: list[_Row]) -> list[str]:
    if not all(row.is_nested for row in rows):
        return []
    return [
        f"The class folders hold only subfolders, such as {os.path.dirname(rows[0].path)}. If "
        "those are the classes, pass --class-depth 2."
    ]
