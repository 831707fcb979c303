"""Images in folders."""

import os
from pathlib import Path

import numpy as np

from ..images import Frame, time_in_name
from .dataset import Dataset

# HEIC is listed so that such files are reported as unreadable, not passed over.
_FORMATS = "avif bmp gif heic heif j2k jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tif tiff webp"
ENDINGS = frozenset(f".{ending}" for ending in _FORMATS.split())
SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir", "__pycache__")


def existing_folder(path: str | os.PathLike) -> Path:
    if not Path(path).is_dir():
        raise FileNotFoundError(f"{path}: no such folder.")
    return Path(path)


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and _is_visible(path.name))


def child(folder: Path, name: str) -> Path | None:
    """The entry of this name, in any letter case."""
    if (folder / name).exists():
        return folder / name
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((path for path in entries if path.name.casefold() == name.casefold()), None)


def find_files(folder: str | os.PathLike, endings: frozenset[str] = ENDINGS) -> list[str]:
    """The images at any depth under a folder, sorted, without hidden and stray files."""
    found, seen = [], set()
    for parent, folders, names in os.walk(existing_folder(folder), followlinks=True):
        looped = os.path.realpath(parent) in seen
        seen.add(os.path.realpath(parent))
        folders[:] = [] if looped else sorted(filter(_is_visible, folders))
        found += [
            os.path.join(parent, name)
            for name in names
            if not looped and _is_visible(name) and os.path.splitext(name)[1].lower() in endings
        ]
    return sorted(found)


def training_mask(sides: list[str]) -> np.ndarray:
    """Which of "train", "val" and "test" are trained on: "val" is, unless there is no "test"."""
    return np.array(sides) != ("test" if "test" in sides else "val")


def load_folders(root: str | os.PathLike) -> Dataset:
    """A folder for each class, directly under `root` or under its `train` and `test`.

    Returns a Dataset: `images` (Frames, with any time in their names), `target`, `is_train` (None
    without `train` and `test`) and `notes`.
    """
    root = existing_folder(root)
    sides = {
        path: SIDES[path.name.lower()] for path in subfolders(root) if path.name.lower() in SIDES
    }
    # A class may well be called "train"; a side holds folders.
    is_split = any(side == "train" and subfolders(path) for path, side in sides.items())
    rows, spellings = [], dict[str, str]()
    for parent in sides if is_split else [root]:
        for folder in subfolders(parent):
            label = spellings.setdefault(folder.name.strip().casefold(), folder.name.strip())
            rows += [(path, label, sides.get(parent, "")) for path in find_files(folder)]
    if not rows:
        raise ValueError(
            f"{root}: found no folders of images. Put each class in a folder of its own, or "
            "pass a CSV with the columns image and label."
        )
    paths, labels, side_of_each = zip(*rows)
    outside = len(find_files(root)) - len(paths)
    is_train = training_mask(list(side_of_each))
    return Dataset(
        images=[Frame(path, time=time_in_name(path, or_date=True)) for path in paths],
        target=np.array(labels),
        is_train=None if is_train.all() else is_train,
        notes=[f"Left out {outside} images that lie in no class folder."] if outside > 0 else [],
    )
