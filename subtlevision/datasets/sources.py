"""From what a user names to images: with labels for training, and without for prediction."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..images import Frame, MissingImageError
from .celeba import find_list, load_celeba
from .columns import NO_COLUMN, choose_columns, open_image_table
from .cub import load_cub
from .dataset import Dataset
from .files import child, find_files, some
from .folders import frame_of, load_folders
from .image_tables import load_csv, table_frames
from .masks import mask_notes, without_masks
from .webcams import load_sunrise_sunset, load_temperature
from .webcams.cameras import Crop, Location, read_cameras

_TABLES = (".csv", ".tsv", ".gz")
_LISTS = (".txt", ".lst")


def load_data(
    source: str | os.PathLike,
    task: str | None = None,
    *,
    image_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    image_folder: str | os.PathLike | None = None,
    label_case: str | None = None,
    class_depth: int | None = None,
    weather: str | os.PathLike | None = None,
    hour: float | str | None = 11,
    location: Location | None = None,
    timezone: str | None = None,
    crop: Crop | None = None,
    weather_timezone: str | None = None,
    weather_unit: str | None = None,
    trust_clock: bool = False,
    allow_missing: bool = False,
) -> Dataset:
    """Read class folders, a table, a webcam folder, one camera's frames, CUB or CelebA.

    An option that does not apply to `source` is an error.

    Parameters
    ----------
    source : path
        The folder or the table.
    task : {"classify", "regress", "attributes"}, optional
        By default told from the labels.
    image_column, label_column, group_column, image_folder, label_case : optional
        As for `load_csv`.
    group_pattern : str, optional
        A regular expression that finds each image's group in its path from `source` on, written
        with `/`. The group is what the brackets capture, or else the whole match.
    class_depth : int, optional
        As for `load_folders`.
    weather, hour, weather_timezone, weather_unit : optional
        As for `load_temperature`. Without `weather`, cameras are read as sunrise against sunset.
    location, timezone, crop, trust_clock : optional
        As for `load_sunrise_sunset`.
    allow_missing : bool, default=False
        Whether to keep a table's rows whose files do not exist.

    Returns
    -------
    Dataset
    """
    path = Path(source)
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    if group_pattern is not None and group_column is not None:
        raise ValueError("Pass either --group-column or --group-pattern.")
    for_tables = {
        "image_column": image_column,
        "label_column": label_column,
        "group_column": group_column,
        "image_folder": image_folder,
        "label_case": label_case,
    }
    for_folders = {"class_depth": class_depth}
    for_cameras = {"location": location, "timezone": timezone, "crop": crop}
    for_cameras["trust_clock"] = trust_clock or None  # type: ignore[assignment]
    for_weather = {"weather_timezone": weather_timezone, "weather_unit": weather_unit}
    given = _given(for_tables, for_folders, for_cameras, for_weather)

    def options(kind: str, *applying: dict[str, Any]) -> dict[str, Any]:
        if stray := sorted(given.keys() - _given(*applying).keys()):
            raise ValueError(f"--{stray[0].replace('_', '-')} does not apply to {kind}: {path}.")
        return given

    if weather is not None:
        data = load_temperature(path, weather, hour, **options("webcams", for_cameras, for_weather))
    elif path.is_file():
        table_options = options("a table", for_tables)
        if group_pattern is not None:
            table_options["group_column"] = NO_COLUMN
        data = load_csv(path, task, **table_options)
        if not allow_missing:
            _check_present(path, data.images)
    elif location is not None or timezone is not None or child(path, "cameras.csv"):
        data = load_sunrise_sunset(path, **options("webcams with no --weather", for_cameras))
    elif load_published := _published_loader(path):
        data = load_published(path, **options("a published data set"))
    else:
        data = load_folders(path, **options("class folders", for_folders))
        if task == "regress" and all(map(_is_number, set(data.target))):
            data = data.replace(task=task, target=data.target.astype(float))
    if task not in (None, data.task):
        raise ValueError(f"{path} has labels for the task {data.task}, not {task}.")
    if group_pattern is not None:
        data = _grouped_by_pattern(data, group_pattern, path if path.is_dir() else path.parent)
    return data


def _given(*option_sets: dict[str, Any]) -> dict[str, Any]:
    merged = {name: value for options in option_sets for name, value in options.items()}
    return {name: value for name, value in merged.items() if value is not None}


def _published_loader(folder: Path) -> Callable[..., Dataset] | None:
    if (folder / "train_test_split.txt").is_file():
        return load_cub
    return load_celeba if find_list(folder, "list_attr_celeba") else None


def _is_number(name: str) -> bool:
    return name.removeprefix("-").replace(".", "", 1).isdigit()


def _check_present(listing: Path, frames: Iterable[Frame]) -> None:
    if missing := [frame.name for frame in frames if not os.path.isfile(frame)]:
        raise MissingImageError(
            f"{listing} names {len(missing):,} missing file{'s' if len(missing) > 1 else ''}: "
            f"{some(missing)}. Paths are relative to its folder, or to --image-folder. To go on "
            "without them, pass --skip-unreadable."
        )


def _grouped_by_pattern(data: Dataset, pattern: str, root: Path) -> Dataset:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise ValueError(
            f"--group-pattern {pattern!r} is no regular expression: {error}."
        ) from None
    paths = [Path(frame) for frame in data.images]
    names = [
        (path.relative_to(root) if root in path.parents else path).as_posix() for path in paths
    ]
    matches = [expression.search(name) for name in names]
    if unmatched := [name for name, match in zip(names, matches) if match is None]:
        raise ValueError(
            f"--group-pattern {pattern!r} does not match {len(unmatched):,} of the "
            f"{len(names):,} paths: {some(unmatched)}."
        )
    groups = ["/".join(filter(None, match.groups())) or match[0] for match in matches if match]
    return data.replace(
        images=[frame.with_(group=group) for frame, group in zip(data.images, groups)],
        groups=groups,
        notes=[*data.notes, f"Groups from the paths: {some(dict.fromkeys(groups))}."],
    )


@dataclass
class ImageList:
    """Images with no labels.

    Attributes
    ----------
    frames : list of Frame
        With the context that `load_data` would give them.
    files : list of str
        Every input file: the images, and the tables and lists that named them.
    notes : list of str
        Which columns were taken, and what was left out.
    """

    frames: list[Frame] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_images(
    sources: Sequence[str | os.PathLike],
    *,
    image_column: str | None = None,
    group_column: str | None = None,
    image_folder: str | os.PathLike | None = None,
    allow_missing: bool = False,
) -> ImageList:
    """Read images to predict on, from anything that `load_data` takes, loose files and lists.

    Parameters
    ----------
    sources : sequence of paths
        Image files, folders, tables, and text files with a path on each line.
    image_column, group_column, image_folder, allow_missing : optional
        As for `load_data`.

    Returns
    -------
    ImageList
        In the order given. `place_frames` adds what a model knows of their cameras.
    """
    found = ImageList()
    for source in sources:
        path = Path(source)
        if path.is_dir():
            _add_folder(found, path)
            continue
        if path.suffix.lower() in _TABLES:
            table = open_image_table(path, image_column, is_labelled=False)
            columns = choose_columns(
                table, None, is_labelled=False, image_column=image_column, group_column=group_column
            )
            frames = table_frames(table, columns, image_folder)
            found.notes.append(columns.describe(table))
        elif path.suffix.lower() in _LISTS:
            frames = [frame_of(line) for line in _listed_paths(path, image_folder)]
        else:
            found.frames.append(frame_of(os.fspath(source)))
            continue
        if not allow_missing:
            _check_present(path, frames)
        found.frames += frames
        found.files.append(str(path))
    if not found.frames:
        raise ValueError(f"Found no images in {some(sources)}.")
    found.files = list(dict.fromkeys(found.files + [frame.name for frame in found.frames]))
    return found


def _add_folder(found: ImageList, folder: Path) -> None:
    if listing := child(folder, "cameras.csv"):
        for camera, home in read_cameras(folder).items():
            found.frames += [camera.frame(path) for path in find_files(home)]
        found.files.append(str(listing))
    elif load_published := _published_loader(folder):
        data = load_published(folder)
        found.frames += list(data.images)
        found.files += data.files
    else:
        images, masks = without_masks(find_files(folder))
        found.frames += [frame_of(path) for path in images]
        found.files += masks
        found.notes += mask_notes(masks)


def _listed_paths(listing: Path, image_folder: str | os.PathLike | None) -> list[str]:
    """Each line's path: from the list's folder if it is there, else from the working one."""
    folder = Path(image_folder or listing.parent)
    paths = []
    for line in filter(None, map(str.strip, listing.read_text("utf-8-sig").splitlines())):
        beside = folder / line.replace("\\", "/")
        paths.append(str(beside) if beside.exists() else line)
    return paths
