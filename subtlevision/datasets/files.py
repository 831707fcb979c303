"""Finding files: under a folder, and from the names that a table gives."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

_FORMATS = "avif bmp gif heic heif j2k jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tif tiff webp"
ENDINGS = tuple(f".{ending}" for ending in _FORMATS.split())
_CLUTTER = ("__MACOSX", "@eaDir", "__pycache__")
_ON_WINDOWS_DRIVE = re.compile(r"[A-Za-z]:|\\\\")


def some(names: Iterable[object], shown: int = 3) -> str:
    """A list for a message.

    >>> some("abcde")
    'a, b, c and 2 more'
    """
    names = list(names)
    listed = ", ".join(map(str, names[:shown]))
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown:,} more"


def spread(items: Sequence, count: int) -> list:
    """Up to `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _CLUTTER


def existing_folder(path: str | os.PathLike) -> Path:
    """The path, or an error if it is no folder."""
    if not Path(path).is_dir():
        raise FileNotFoundError(f"{path}: no such folder.")
    return Path(path)


def subfolders(folder: Path) -> list[Path]:
    """The visible folders directly in a folder, sorted."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_dir() and _is_visible(entry.name)]
    return [folder / name for name in sorted(names)]


def child(folder: Path, name: str) -> Path | None:
    """The entry of this name, in any letter case."""
    if (folder / name).exists():
        return folder / name
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((path for path in entries if path.name.casefold() == name.casefold()), None)


def find_files(folder: str | os.PathLike, endings: tuple[str, ...] = ENDINGS) -> list[str]:
    """The images at any depth under a folder, sorted, without hidden and stray files."""
    found = []
    visited = set()
    for parent, folders, names in os.walk(existing_folder(folder), followlinks=True):
        real_path = os.path.realpath(parent)
        if real_path in visited:  # Links can form a loop.
            folders.clear()
            continue
        visited.add(real_path)
        folders[:] = sorted(filter(_is_visible, folders))
        wanted = [name for name in names if _is_visible(name) and name.lower().endswith(endings)]
        found += [os.path.join(parent, name) for name in wanted]
    return sorted(found)


class FileFinder:
    """Follows typed paths, in any letter case and with no ending. It lists a folder once."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, list[str]]] = {}

    def find(self, folder: Path, typed: str) -> list[str]:
        """The files that a path may mean. One from another machine's drive is found by its end."""
        relative = typed.replace("\\", "/")
        exact = str(folder / relative)
        if os.path.isfile(exact):
            return [exact]
        parts = Path(relative).parts
        starts = range(1, len(parts)) if _ON_WINDOWS_DRIVE.match(typed) else [0]
        for start in starts:
            if found := self._follow(str(folder), parts[start:]):
                return found
        return []

    def _follow(self, folder: str, parts: Sequence[str]) -> list[str]:
        paths = [folder]
        for part in parts:
            paths = [path for parent in paths for path in self._entries(parent, part)]
        return [str(Path(path)) for path in paths if os.path.isfile(path)]

    def _entries(self, folder: str, name: str) -> list[str]:
        if os.path.isdir(exact := os.path.join(folder, name)):
            return [exact]
        if folder not in self._listings:
            self._listings[folder] = _by_plain_name(folder)
        names = self._listings[folder].get(name.casefold(), [])
        return [os.path.join(folder, found) for found in names]


def _by_plain_name(folder: str) -> dict[str, list[str]]:
    listing = defaultdict(list)
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
        listing[name.casefold()].append(name)
        stem, ending = os.path.splitext(name.casefold())
        if ending in ENDINGS:
            listing[stem].append(name)
    return listing
