"""What paths and clocks say of where images came from."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from datetime import UTC
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from .._utils.parallel import map_each
from .._utils.partitions import members, number_groups
from ..images import IMAGE_FOLDERS, Frame, time_in_exif, time_in_name
from .sets import sizes_of

_BURST_GAPS = (5.0, 60.0)  # seconds: always within a burst, and never
_RUNS_IN_LIMIT = 4  # A sequence that is too long is cut into runs of the limit over this.
_KERAS_SPACING = 20  # Its suffixes are random; counters lie closer.

_EXTENSION = r"(?:jpe?g|png|bmp|tiff?|webp)"
_CHANGE = (
    r"(?:aug(?:mented|mentation)?|[hv]?flip(?:ped)?(?:[-_]?(?:h|v|lr|ud))?|mirror(?:ed)?"
    r"|rot(?:ated?|ation)?|crop(?:ped)?|zoom(?:ed)?|bright(?:er|ness)|darker|copy)"
)
_DERIVED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(.+?)(?:_{_EXTENSION})?\.rf\.[0-9a-f]{{16,}}",  # Roboflow
        rf".*?_original_(.+)\.{_EXTENSION}_[0-9a-f-]{{36}}",  # Augmentor
        rf"(.*?\d.*?)(?:[-_ ]+{_CHANGE}(?:[-_ ]?\d+)?)+",  # img7_flip_rot90
        r"aug(?:mented)?(?:[-_]?\d+)?[-_](.*\D.*\d.*)",  # aug_3_img7
    )
]
_KERAS = re.compile(r"(.*_(?:0|[1-9]\d{0,5}))_([1-9]\d{0,6})")
_CLIP_FRAME = re.compile(
    r"(|.*[^a-z])frame[-_ ]?(\d+)\D*"
    r"|(.*(?:(?:clip|video|vid|seq)[-_ ]?\d+|[._](?:mp4|avi|mov|mkv)))[-_ .]+[a-z]{0,3}(\d+)",
    re.IGNORECASE,
)
# Folders that say nothing of their images.
_NEUTRAL = re.compile(
    r"(.*[^a-z])?(train(ing)?|test(ing)?|val(id(ation)?)?)([-_ ]?(set|data|images))?\d*"
    rf"|{'|'.join(IMAGE_FOLDERS)}|output|aug(mented)?|originals?",
    re.IGNORECASE,
)


class Hint(NamedTuple):
    """A partition of the images, and their order within each part if they form a sequence."""

    parts: np.ndarray
    order: np.ndarray | None = None

    def runs(self, sets: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """The partition into runs of each sequence that is longer than its limit.

        Only the first row of each set joins a run. Otherwise the sets would chain the runs.
        """
        runs = np.arange(len(sets))
        too_long = np.flatnonzero(sizes_of(self.parts) > limits)
        if self.order is None or not len(too_long):
            return runs
        for part in members(self.parts[too_long]):
            rows = too_long[part]
            rows = rows[np.argsort(self.order[rows], kind="stable")]
            length = max(2, int(limits[rows].min()) // _RUNS_IN_LIMIT)
            firsts = np.unique(sets[rows], return_index=True)[1]
            runs[rows[firsts]] = len(sets) + rows[firsts // length * length]
        return runs


class _Name(NamedTuple):
    folders: tuple[str, ...]  # below the folder that all images share, less the neutral ones
    stem: str
    source: str | None  # the stem of the file that this one was made from


def read_hints(frames: Sequence[Frame]) -> dict[str, Hint]:
    """Each kind of hint by its name, the surest first."""
    names = _names(frames)
    return {
        "file names": Hint(number_groups(_sources(names))),
        "bursts": _bursts(frames),
        "clips": _clips(names),
        # The first level of folders is usually the classes.
        "subfolders": Hint(
            number_groups(name.folders[:2] if len(name.folders) > 1 else None for name in names)
        ),
    }


def _names(frames: Sequence[Frame]) -> list[_Name]:
    places = [os.path.split(frame.path or "") for frame in frames]
    folders = {folder for folder, file in places if file}
    parts = {folder: PurePath(os.path.abspath(folder)).parts for folder in folders}
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*parts.values()))))
    telling = {
        folder: tuple(part for part in path[shared:] if not _NEUTRAL.fullmatch(part))
        for folder, path in parts.items()
    }
    names = []
    for folder, file in places:
        stem = os.path.splitext(file)[0]
        names.append(_Name(telling[folder] if file else (), stem, _source(stem)))
    return names


def _source(stem: str) -> str | None:
    for pattern in _DERIVED:
        if found := pattern.fullmatch(stem):
            return _source(found[1]) or found[1]
    return None


def _sources(names: list[_Name]) -> list[Hashable]:
    """For each file that was augmented, or was made so, a key of the original."""
    keras = _keras_sources(names)
    derived = {(name.folders, name.source) for name in names if name.source}
    keys = [(name.folders, name.source or name.stem) for name in names]
    return [keras.get(row, key if key in derived else None) for row, key in enumerate(keys)]


def _keras_sources(names: list[_Name]) -> dict[int, Hashable]:
    """The rows named as Keras does, `prefix_index_random`, with their prefix and index."""
    suffixes: dict[tuple, dict[int, int]] = defaultdict(dict)
    for row, name in enumerate(names):
        if found := _KERAS.fullmatch(name.stem):
            suffixes[name.folders, found[1]][row] = int(found[2])
    # Images that are augmented one at a time all get index 0.
    in_folder = Counter(folders for folders, _ in suffixes)
    return {
        row: key
        for key, numbers in suffixes.items()
        if len(numbers) > 1 and in_folder[key[0]] > 1
        if np.median(np.diff(sorted(numbers.values()))) >= _KERAS_SPACING
        for row in numbers
    }


def _clips(names: list[_Name]) -> Hint:
    clips: list[Hashable] = [None] * len(names)
    numbers = np.zeros(len(names))
    for row, name in enumerate(names):
        if found := _CLIP_FRAME.fullmatch(name.source or name.stem):
            clips[row] = (name.folders, found[1] or found[3])
            numbers[row] = float(found[2] or found[4])
    return Hint(number_groups(clips), numbers)


def _bursts(frames: Sequence[Frame]) -> Hint:
    """Each camera's shots that follow within seconds, or within a tenth of its usual pause."""
    seconds = np.array(map_each(_seconds, frames, "Reading times"))
    bursts: list[Hashable] = [None] * len(frames)
    for camera, rows in enumerate(members(number_groups((frame.camera,) for frame in frames))):
        rows = rows[np.isfinite(seconds[rows])]
        rows = rows[np.argsort(seconds[rows], kind="stable")]
        gaps = np.diff(seconds[rows])
        if gaps.any():  # One time for all is no clock's.
            longest = np.clip(np.quantile(gaps, 0.9) / 10, *_BURST_GAPS)
            for row, burst in zip(rows, np.cumsum(np.r_[0, gaps > longest]).tolist()):
                bursts[row] = (camera, burst)
    return Hint(number_groups(bursts), seconds)


def _seconds(frame: Frame) -> float:
    time = frame.time
    if time is None and frame.path is not None:
        time = time_in_name(frame.path) or time_in_exif(frame.path)
    return np.nan if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()
