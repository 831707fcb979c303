"""CUB-200-2011 in its official layout."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ..images import Frame
from .dataset import Dataset
from .files import existing_folder, some

PAPER_ATTRIBUTES = tuple(
    number
    for first, last in ((1, 58), (95, 167), (198, 217), (245, 248), (264, 312))
    for number in range(first, last + 1)
)
_NOT_VISIBLE = 1
_MARKED_AS = {
    "beak": "bill",
    **{f"{side} {part}": part for side in ("left", "right") for part in ("eye", "leg", "wing")},
}


def load_cub(root: str | os.PathLike, attribute_ids: tuple[int, ...] = PAPER_ATTRIBUTES) -> Dataset:
    """Read birds with part attributes.

    Parameters
    ----------
    root : folder
        It holds images.txt.
    attribute_ids : tuple of int
        Numbers from attributes.txt. By default the CSN paper's 204.

    Returns
    -------
    Dataset
        `labels` are 1, 0, and NaN for "not visible". The images carry no `marks`;
        `with_landmarks` adds them.
    """
    root = existing_folder(root)
    files = _numbered(root / "images.txt")
    paths = [root / "images" / name for name in files.values()]
    if missing := [path for path in paths if not path.is_file()]:
        raise FileNotFoundError(f"{root} lacks {len(missing):,} of its images: {some(missing)}.")
    sides = _numbered(root / "train_test_split.txt")
    if unmatched := sides.keys() ^ files.keys():
        raise ValueError(
            f"{root / 'train_test_split.txt'} has {len(sides)} rows for {len(files)} images: "
            f"image {min(unmatched)} is in only one of it and images.txt."
        )
    places = (root / "attributes", root, root.absolute().parent)
    names_file = _first([folder / "attributes.txt" for folder in places])
    names = _numbered(names_file)
    if unknown := set(attribute_ids) - names.keys():
        raise ValueError(f"attributes.txt has no attribute {min(unknown)}.")
    labels = _read_labels(root, pd.Index(files), pd.Index(names))
    return Dataset(
        images=[Frame(str(path)) for path in paths],
        target=labels[:, pd.Index(names).get_indexer(list(attribute_ids))],
        task="attributes",
        attributes=[_part_and_pattern(names[number]) for number in attribute_ids],
        is_train=np.array([sides[number] == "1" for number in files]),
        marks=_read_marks(root / "parts", dict(zip(files, paths))),
        sources=[names_file, *root.glob("*.txt"), *root.glob("*/*.txt*")],
    )


def with_landmarks(images: Any, marks: list[dict[str, list]]) -> list[Frame]:
    """Give each image one position for each marked part, for the `part-crops` method.

    Parameters
    ----------
    images : sequence of Frames
    marks : list of dict
        As in `Dataset.marks`.

    Returns
    -------
    list of Frame
    """
    return [
        image.with_(landmarks={part: points[0] for part, points in parts.items()})
        for image, parts in zip(images, marks, strict=True)
    ]


def _first(paths: list[Path]) -> Path:
    for path in paths:
        if path.is_file():
            return path
    raise FileNotFoundError(f"{paths[0]}: no such file.")


def _numbered(path: Path) -> dict[int, str]:
    entries = {}
    for number, line in enumerate(_first([path]).read_text("utf-8-sig").splitlines(), 1):
        if found := re.fullmatch(r"\s*(\d+)\s+(.*\S)\s*", line):
            entries[int(found[1])] = found[2]
        elif line.strip():
            raise ValueError(f"{path}, line {number}: expected a number and a value.")
    return entries


def _part_and_pattern(name: str) -> tuple[str, str]:
    kind, _, pattern = name.removeprefix("has_").partition("::")
    return re.sub("_(color|shape|pattern|length)$", "", kind), pattern


def _read_columns(path: Path, count: int, dtype: type) -> np.ndarray:
    try:  # Some official lines have a further column.
        return np.loadtxt(path, dtype, usecols=range(count), ndmin=2, encoding="utf-8-sig")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path}: {error}") from None


def _read_labels(root: Path, images: pd.Index, attributes: pd.Index) -> np.ndarray:
    path = _first([root / f"attributes/image_attribute_labels.txt{end}" for end in ("", ".gz")])
    image, attribute, present, certainty = _read_columns(path, 4, np.int32).T
    rows = images.get_indexer(image)
    columns = attributes.get_indexer(attribute)
    for kind, ids, found in (("image", image, rows), ("attribute", attribute, columns)):
        if (found < 0).any():
            raise ValueError(f"{path} labels an unknown {kind}, number {ids[found.argmin()]}.")
    labels = np.full((len(images), len(attributes)), -1, np.float32)
    labels[rows, columns] = np.where(certainty == _NOT_VISIBLE, np.nan, present > 0)
    if len(rows) != labels.size or (labels < 0).any():
        raise ValueError(
            f"{path} has {len(rows):,} rows, but must have one for each of {len(images):,} images "
            f"and {len(attributes)} attributes: {labels.size:,} different rows."
        )
    return labels


def _read_marks(folder: Path, paths: dict[int, Path]) -> list[dict[str, list]] | None:
    if not (folder / "part_locs.txt").is_file():
        return None
    parts = _numbered(folder / "parts.txt")
    sizes = {}
    for number, path in paths.items():
        with Image.open(path) as image:
            sizes[number] = image.size
    marks: dict[int, dict[str, list]] = {number: {} for number in paths}
    for number, part, x, y, visible in _read_columns(folder / "part_locs.txt", 5, float).tolist():
        if visible and number in marks:
            width, height = sizes[number]
            name = _MARKED_AS.get(parts[part], parts[part])
            marks[number].setdefault(name, []).append((x / width, y / height))
    return list(marks.values())
