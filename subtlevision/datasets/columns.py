"""Which column of a table of images means what. Known names decide; anything else is asked."""

import os
import re
from dataclasses import dataclass

from .files import some
from .tables import Table, plain_name

IMAGE = (
    *("image", "image_path", "path", "file", "filename", "file_name", "filepath", "file_path"),
    *("image_name", "image_file", "img", "img_path", "image_id", "imageid", "id_code", "id"),
)
_LABEL = ("label", "labels", "class", "target", "category")
_PAIR = ("pair", "pair_id")
_TIME = ("time", "timestamp", "datetime", "date_time", "date")
_GROUP = re.compile(
    r"(group|camera|patient|subject|participant|person|individual|donor|specimen|lesion|slide|"
    r"site|station|location|video)(_?(id|no|number))?|(case|animal|sample|clip)_?id"
)
NO_COLUMN = "none"
_TITLES_SHOWN = 12


@dataclass(frozen=True)
class Columns:
    """The plain name of the column that has each meaning, or None."""

    image: str
    folder: str | None
    label: str | None
    attributes: tuple[str, ...]
    group: str | None
    camera: str | None
    pair: str | None
    time: tuple[str, ...]
    split: str | None

    def describe(self, table: Table) -> str:
        """Which columns were taken, and which were left."""
        meanings = {
            "image": (self.folder, self.image),
            "label": (self.label,),
            "attributes": self.attributes,
            "group": (self.group,),
            "camera": (self.camera,) if self.camera != self.group else (),
            "pair": (self.pair,),
            "time": self.time,
            "split": (self.split,),
        }
        taken = []
        for meaning, names in meanings.items():
            if titles := some(table.title(name) for name in names if name):
                taken.append(titles if titles == meaning else f"{titles} ({meaning})")
        used = {name for names in meanings.values() for name in names}
        left = [table.title(name) for name in table.names if name and name not in used]
        return f"Columns taken: {', '.join(taken)}. Left: {some(left, _TITLES_SHOWN) or 'none'}."


def open_image_table(
    path: str | os.PathLike, image_column: str | None, *, is_labelled: bool
) -> Table:
    """A table whose header names a column of images."""
    wanted = {plain_name(image_column)} if image_column else set(IMAGE)
    fewest = 2 if is_labelled else 1
    expected = f"{image_column or 'image'}{' and label' if is_labelled else ''}"
    if not image_column:
        expected += ". If the images' column has another name, pass --image-column"
    return Table(path, lambda names: len(names) >= fewest and bool(wanted & set(names)), expected)


def choose_columns(
    table: Table,
    task: str | None,
    *,
    is_labelled: bool,
    image_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
) -> Columns:
    """Give the columns their meanings. Those that the user named come first."""
    label = _named(table, label_column, "--label-column")
    image = _named(table, image_column, "--image-column") or table.find(*IMAGE)
    assert image is not None
    free = [name for name in table.names if name and name not in (image, label)]

    def find(*spellings: str) -> str | None:
        return next((name for name in spellings if name in free), None)

    if group_column is None:
        group = _choose_group(table, free, must_be_clear=is_labelled)
    elif group_column.casefold() == NO_COLUMN:
        group = None
    else:
        group = _named(table, group_column, "--group-column")
    time = ("date", "time") if find("date") and find("time") else (find(*_TIME),)
    folder = find("relativepath")  # Timelapse, the camera-trap tool, keeps the folder apart.
    attributes = _choose_attributes(table, task) if is_labelled and not label else ()
    if is_labelled and not label and not attributes:
        context = {*IMAGE, *_PAIR, *_TIME, "split", folder, group}
        label = _choose_label(table, [name for name in free if name not in context])
    return Columns(
        image=image,
        folder=folder,
        label=label,
        attributes=attributes,
        group=group,
        camera=find("camera", "camera_id") or group,
        pair=find(*_PAIR),
        time=tuple(filter(None, time)),
        split=find("split") if is_labelled else None,
    )


def _named(table: Table, title: str | None, option: str) -> str | None:
    if title is None:
        return None
    if plain_name(title) not in table.names:
        titles = some(table.titles, _TITLES_SHOWN)
        raise ValueError(f"{table.path} has no column {title!r} for {option}; it has {titles}.")
    return plain_name(title)


def _varying(table: Table, names: list[str]) -> list[str]:
    """Those of several columns that do not say the same in every row."""
    varying = [name for name in names if len(set(table.text(name))) > 1]
    return varying or names


def _choose_group(table: Table, free: list[str], must_be_clear: bool) -> str | None:
    filled = [name for name in free if _GROUP.fullmatch(name) and any(table.text(name))]
    if "group" in filled:
        return "group"
    candidates = _varying(table, filled)
    if len(candidates) > 1 and must_be_clear:
        titles = some(map(table.title, candidates), _TITLES_SHOWN)
        raise ValueError(
            f"{table.path}: which of {titles} must never be on both sides of a split? Pass "
            f"--group-column with its name, or {NO_COLUMN}."
        )
    return candidates[0] if len(candidates) == 1 else None


def _choose_attributes(table: Table, task: str | None) -> tuple[str, ...]:
    marked = tuple(name for name in table.names if "::" in name)
    if task == "attributes" and not marked:
        raise ValueError(f"{table.path}: attribute columns are named part::pattern, and none is.")
    return marked if task in (None, "attributes") else ()


def _choose_label(table: Table, free: list[str]) -> str:
    by_name = [name for name in free if name in _LABEL]
    others = [name for name in free if name not in ("group", "camera", "unnamed:_0")]
    candidates = _varying(table, by_name or others)
    if len(candidates) == 1:
        return candidates[0]
    titles = some(map(table.title, candidates) if candidates else table.titles, _TITLES_SHOWN)
    raise ValueError(f"{table.path}: which of {titles} is the label? Pass --label-column.")
