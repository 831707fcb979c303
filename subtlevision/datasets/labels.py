"""A CSV of images with a class, a number or part attributes."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..images import Frame, time_in_name
from ..tasks import tell_task
from .dataset import Dataset
from .folders import SIDES, child, training_mask
from .tables import MISSING, Table

IMAGE = ("image", "image_path", "path", "file", "filename", "file_name", "filepath", "image_id")
_LABEL = ("label", "class", "target", "category", "value", "temperature")
_GROUP, _PAIR = ("group", "camera"), ("pair", "pair_id")
_TIME = ("time", "timestamp", "datetime", "date_time", "date")
_MARKS = {
    **dict.fromkeys(("1", "+1", "true", "yes", "y", "x"), 1.0),
    **dict.fromkeys(("0", "-1", "false", "no", "n"), 0.0),
    **dict.fromkeys(MISSING, np.nan),
}
_ZEROS = re.compile(r"(?<=\d)([.,]0+)?(e[+-]?0+)?$")


def load_csv(path: str | os.PathLike, task: str | None = None) -> Dataset:
    """Read `image` and `label` or `part::pattern` columns, with any group, split, time and pair.

    Returns a Dataset: `images`, `target`, `task`, `notes`, and `attributes`, `groups` and
    `is_train`, each None if the table does not give it. Paths are relative to the table.
    """
    table = Table(
        path, lambda names: len(names) > 1 and any(n in IMAGE for n in names), "image, label"
    )
    paths = image_paths(table)
    marked = [name for name in table.names if "::" in name]
    attributes: Any = None
    if task == "attributes" or (task is None and marked):
        if not marked:
            raise ValueError(f"{path}: attribute columns are named part::pattern, and none is.")
        task, target = "attributes", np.column_stack([read_marks(table, name) for name in marked])
        titles = [table.titles[table.names.index(name)].casefold() for name in marked]
        attributes = [tuple(map(str.strip, title.split("::", 1))) for title in titles]
    else:
        task, target = _read_labels(table, task)
    group = table.find(*_GROUP)
    groups = _spelled_alike(table.text(group, required=True)) if any(table.text(group)) else None
    pairs = _spelled_alike(table.text(table.find(*_PAIR)))
    has_pairs = any(pairs)
    clock = ("date", "time") if {"date", "time"} <= set(table.names) else (table.find(*_TIME),)
    times = table.times(*filter(None, clock)) or [None] * len(table)
    images = [
        Frame(
            file,
            camera=groups[row] if groups else None,
            pair_id=(pairs[row] or ("alone", row)) if has_pairs else None,
            time=times[row] or time_in_name(file, or_date=True),
        )
        for row, file in enumerate(paths)
    ]
    return Dataset(
        images=images,
        target=target,
        task=task,
        attributes=attributes,
        groups=np.array(groups) if groups else None,
        is_train=read_sides(table),
        notes=[],
    )


def image_paths(table: Table) -> list[str]:
    """The image column as paths. A file that does not exist is left for the caller to report."""
    paths = []
    for cell in table.text(table.find(*IMAGE), required=True):
        path = table.path.parent / cell.replace("\\", "/")
        paths.append(str(path if path.exists() else _find_moved(table.path.parent, cell) or path))
    return paths


def _find_moved(folder: Path, cell: str) -> Path | None:
    """Follow a path typed on Windows: in any letter case, and from another machine's drive."""
    parts = cell.replace("\\", "/").split("/")
    for start in range(1, len(parts)) if re.match(r"[A-Za-z]:|\\\\", cell) else [0]:
        path: Path | None = folder
        for part in parts[start:]:
            path = path and child(path, part)
        if path:
            return path
    return None


def read_marks(table: Table, name: str) -> np.ndarray:
    """A column of 1, 0 and NaN for unknown."""
    cells = table.text(name)
    meanings = {
        cell: _MARKS.get(_ZEROS.sub("", cell.casefold().replace("−", "-"))) for cell in set(cells)
    }
    for cell, meaning in meanings.items():
        if meaning is None:
            raise table.error(cells.index(cell), f"{name} must be 1, 0 or empty, not {cell!r}.")
    return np.array([meanings[cell] for cell in cells], np.float32)


def read_sides(table: Table) -> np.ndarray | None:
    """Which rows the `split` column trains on."""
    cells = table.text("split")
    if not any(cells):
        return None
    for row, cell in enumerate(cells):
        if cell.casefold() not in SIDES:
            raise table.error(row, f"split must be train or test, not {cell!r}.")
    is_train = training_mask([SIDES[cell.casefold()] for cell in cells])
    return None if is_train.all() else is_train


def _spelled_alike(cells: list[str]) -> list[str]:
    spellings: dict[str, str] = {}
    return [spellings.setdefault(" ".join(cell.casefold().split()), cell) for cell in cells]


def _read_labels(table: Table, task: str | None) -> tuple[str, np.ndarray]:
    known = {*IMAGE, *_GROUP, *_PAIR, *_TIME, "split", ""}
    others = [name for name in table.names if name not in known]
    name = table.find(*_LABEL) or (others[0] if len(others) == 1 else None)
    if name is None:
        raise ValueError(f"{table.path}: name one column label; it has {', '.join(table.titles)}.")
    cells = table.text(name, required=True)
    is_numeric = (
        np.mean([bool(re.fullmatch(r"[+−-]?[\d.,\s]+(e.?\d+)?", c, re.I)) for c in cells]) > 0.5
    )
    if task == "classify" or (task is None and (not is_numeric or name in ("class", "category"))):
        return "classify", np.array(_spelled_alike(cells))
    try:
        values = table.numbers(name, unit="°C?")
    except ValueError as error:
        raise ValueError(f"{error} If these are classes, pass --task classify.") from None
    if np.isnan(values).any() or (values == -9999).any():
        row = int(np.argmax(np.isnan(values) | (values == -9999)))
        raise table.error(row, f"{name} is missing ({cells[row]!r}): fill it in or drop the row.")
    if task is None and tell_task(values) == "classify" and name not in ("value", "temperature"):
        return "classify", values.astype(int)
    return "regress", values
