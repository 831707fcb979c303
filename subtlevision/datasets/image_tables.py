"""A table with a row for each image."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..images import IMAGE_FOLDERS, Frame, time_in_name
from .columns import Columns, choose_columns, open_image_table
from .dataset import Dataset
from .files import FileFinder, existing_folder, some, spread, subfolders
from .labels import Labels, plain_spelling, read_labels, read_marks
from .masks import MASK_FOLDERS, without_masks
from .sides import read_sides
from .tables import Table

_PROBES = 50  # rows that are looked for, to tell which folders hold the images


def load_csv(
    path: str | os.PathLike,
    task: str | None = None,
    *,
    image_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    image_folder: str | os.PathLike | None = None,
    label_case: str | None = None,
) -> Dataset:
    """Read `image` and `label` or `part::pattern` columns, with any group, split, time and pair.

    Parameters
    ----------
    path : path
        The table.
    task : {"classify", "regress", "attributes"}, optional
        By default told from the labels.
    image_column, label_column, group_column : str, optional
        Those columns, where their names do not tell. `group_column="none"` takes no groups.
    image_folder : folder, optional
        Where the paths start. By default the table's folder, or a folder in it.
    label_case : {"keep", "merge"}, optional
        Whether labels that differ only in letter case are one class. By default a stray spelling
        is merged, and several common ones are an error.

    Returns
    -------
    Dataset
        Its `notes` say which columns were taken. A file that does not exist is kept, for the
        caller to report or skip.
    """
    table = open_image_table(path, image_column, is_labelled=True)
    columns = choose_columns(
        table,
        task,
        is_labelled=True,
        image_column=image_column,
        label_column=label_column,
        group_column=group_column,
    )
    frames = table_frames(table, columns, image_folder)
    if columns.label is None:
        marks = np.column_stack([read_marks(table, name) for name in columns.attributes])
        labels = Labels("attributes", marks, [])
    else:
        if label_case is None and _are_folder_names(table.text(columns.label), frames):
            label_case = "keep"
        labels = read_labels(table, columns.label, task, label_case)
    groups = _read_groups(table, columns.group)
    is_train = read_sides(table) if columns.split else None
    _check_conflicts(table, frames, {"label": labels.target, "group": groups, "split": is_train})
    return Dataset(
        images=frames,
        target=labels.target,
        task=labels.task,
        attributes=[_part_and_pattern(table.title(name)) for name in columns.attributes] or None,
        groups=groups,
        is_train=is_train,
        notes=[columns.describe(table), *labels.notes],
        sources=[table.path],
    )


def table_frames(
    table: Table, columns: Columns, image_folder: str | os.PathLike | None
) -> list[Frame]:
    """Each row's image with its context, for training and for prediction alike."""
    paths = _find_images(table, columns, image_folder)
    cameras = _spelled_alike(table.text(columns.camera))
    groups = _spelled_alike(table.text(columns.group))
    has_groups = len(set(groups)) > 1
    pairs = _spelled_alike(table.text(columns.pair))
    has_pairs = any(pairs)
    times = table.times(*columns.time) if columns.time else [None] * len(table)
    return [
        Frame(
            path,
            camera=cameras[row] or None,
            group=(groups[row] or None) if has_groups else None,
            pair_id=(pairs[row] or ("alone", row)) if has_pairs else None,
            time=times[row] or time_in_name(path, or_date=True),
        )
        for row, path in enumerate(paths)
    ]


def _find_images(
    table: Table, columns: Columns, image_folder: str | os.PathLike | None
) -> list[str]:
    cells = table.text(columns.image, required=True)
    cells = [os.path.join(*parts) for parts in zip(table.text(columns.folder), cells)]
    finder = FileFinder()
    if image_folder is None:
        folders = _image_folders(table.path, spread(cells, _PROBES), finder)
    else:
        folders = [existing_folder(image_folder)]
    found = [[path for folder in folders for path in finder.find(folder, cell)] for cell in cells]
    masks = set(without_masks([path for paths in found if len(paths) > 1 for path in paths])[1])
    images = []
    for row, cell in enumerate(cells):
        paths = found[row]
        if len(paths) > 1:
            paths = [path for path in paths if path not in masks]
        if len(paths) > 1:
            advice = "Pass --image-folder." if len(folders) > 1 else "Write the whole name."
            raise table.error(row, f"{cell!r} could be {some(paths)}. {advice}")
        images.append(paths[0] if paths else str(folders[0] / cell.replace("\\", "/")))
    return images


def _image_folders(table: Path, probes: Sequence[str], finder: FileFinder) -> list[Path]:
    """The table's own folder, else those in it that hold the images, such as train_images/."""

    def holds_images(folder: Path) -> bool:
        return any(finder.find(folder, cell) for cell in probes)

    if holds_images(table.parent):
        return [table.parent]
    inner = [path for path in subfolders(table.parent) if path.name.casefold() not in MASK_FOLDERS]
    inner += [path / name for path in inner for name in (path.name, *IMAGE_FOLDERS)]
    holding = [folder for folder in inner if folder.is_dir() and holds_images(folder)]
    subject = plain_spelling(table.stem.replace("_", " ")).split(" ")[0]
    namesakes = [
        folder
        for folder in holding
        if str(folder.relative_to(table.parent)).casefold().startswith(subject)
        and not folder.name.casefold().endswith(MASK_FOLDERS)
    ]
    return namesakes or holding or [table.parent]


def _spelled_alike(cells: list[str]) -> list[str]:
    spellings: dict[str, str] = {}
    return [spellings.setdefault(plain_spelling(cell), cell) for cell in cells]


def _read_groups(table: Table, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    try:
        return np.array(_spelled_alike(table.text(name, required=True)))
    except ValueError as error:
        raise ValueError(f"{error} Fill it in, or pass --group-column none.") from None


def _are_folder_names(labels: Sequence[str], frames: Sequence[Frame]) -> bool:
    """Folders side by side are distinct classes, and a table that lists them says no other."""
    folders = (os.path.basename(os.path.dirname(frame)) for frame in frames)
    return all(label == folder for label, folder in zip(labels, folders))


def _part_and_pattern(title: str) -> tuple[str, str]:
    part, _, pattern = title.casefold().partition("::")
    return part.strip(), pattern.strip()


def _check_conflicts(
    table: Table, frames: Sequence[Frame], columns: dict[str, np.ndarray | None]
) -> None:
    rows_by_image = defaultdict(list)
    for row, frame in enumerate(frames):
        rows_by_image[os.path.normpath(frame)].append(row)
    repeated = {image: rows for image, rows in rows_by_image.items() if len(rows) > 1}
    for meaning, values in columns.items():
        if values is None:
            continue
        conflicts = [
            f"{image} (lines {some((table.lines[row] for row in rows), 4)})"
            for image, rows in repeated.items()
            if len({str(value) for value in values[rows].tolist()}) > 1
        ]
        if conflicts:
            raise ValueError(
                f"{table.path}: the rows for one image differ in their {meaning}: "
                f"{some(conflicts, 10)}. Keep one row for each."
            )
