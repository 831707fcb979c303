"""CelebA, from its text files or their CSV forms."""

import os
from pathlib import Path

import numpy as np

from ..images import Frame
from .columns import IMAGE, open_image_table
from .dataset import Dataset
from .files import existing_folder, some
from .labels import read_marks
from .tables import plain_name

# The paper groups attributes by part without listing the groups; these are ours.
FACE_PARTS = {
    "hair": "bald bangs black_hair blond_hair brown_hair gray_hair receding_hairline "
    "straight_hair wavy_hair wearing_hat",
    "eyebrows": "arched_eyebrows bushy_eyebrows",
    "eyes": "bags_under_eyes eyeglasses narrow_eyes",
    "nose": "big_nose pointy_nose",
    "mouth": "big_lips mouth_slightly_open mustache smiling wearing_lipstick",
    "cheeks": "high_cheekbones rosy_cheeks sideburns",
    "chin": "5_o_clock_shadow double_chin goatee no_beard",
    "ears": "wearing_earrings",
    "neck": "wearing_necklace wearing_necktie",
}


def find_list(root: Path, name: str) -> Path | None:
    """One of CelebA's lists, in `root` or a folder under it."""
    patterns = (f"{depth}{name}.{ending}" for depth in ("", "*/") for ending in ("txt", "csv"))
    return next((path for pattern in patterns for path in sorted(root.glob(pattern))), None)


def load_celeba(root: str | os.PathLike) -> Dataset:
    """Read faces with 40 attributes; those with no part of their own belong to "face".

    Parameters
    ----------
    root : folder
        It holds the images' folder and the lists, as text or as CSV.

    Returns
    -------
    Dataset
        Partition 0 is trained on, 2 is tested, and 1 is left out. Without a partition list
        `is_train` is None.
    """
    root = existing_folder(root)
    path = find_list(root, "list_attr_celeba")
    if path is None:
        raise FileNotFoundError(f"{root}: found no list_attr_celeba.txt or .csv.")
    read = _read_csv if path.suffix == ".csv" else _read_text
    files, names, labels = read(path)
    places = ("img_align_celeba/img_align_celeba", "img_align_celeba", "Img/img_align_celeba")
    folder = next((root / place for place in (*places, "images") if (root / place).is_dir()), root)
    if unknown := sorted(set(files) - set(os.listdir(folder))):
        raise FileNotFoundError(f"{folder} lacks {len(unknown):,} of the images: {some(unknown)}.")
    partitions = _read_partitions(root, files)
    kept = np.ones(len(files), bool) if partitions is None else partitions != 1
    parts = {name: part for part, names in FACE_PARTS.items() for name in names.split()}
    return Dataset(
        images=[Frame(str(folder / file)) for file in np.array(files)[kept]],
        target=labels[kept],
        task="attributes",
        attributes=[(parts.get(name, "face"), name) for name in names],
        is_train=None if partitions is None else partitions[kept] == 0,
        sources=[
            *root.glob("list_*"),
            *root.glob("*/list_*"),
            *(folder / file for file in np.array(files)[~kept]),
        ],
    )


def _read_csv(path: Path) -> tuple[list[str], list[str], np.ndarray]:
    table = open_image_table(path, None, is_labelled=True)
    names = [name for name in table.names if name and name not in IMAGE]
    labels = np.column_stack([read_marks(table, name) for name in names])
    return table.text(table.find(*IMAGE), required=True), names, labels


def _words(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def _read_text(path: Path) -> tuple[list[str], list[str], np.ndarray]:
    lines = _words(path)
    if len(lines) < 3 or lines[0] != [str(len(lines) - 2)]:
        stated = " ".join(lines[0])[:20] if lines else ""
        raise ValueError(f"{path} has {max(len(lines) - 2, 0)} rows, but its count is {stated!r}.")
    _, names, *rows = lines
    for row in rows:
        if len(row) != len(names) + 1 or not set(row[1:]) <= {"1", "-1"}:
            raise ValueError(f"{path}: {row[0]} must have {len(names)} values of 1 or -1.")
    labels = np.array([[mark == "1" for mark in row[1:]] for row in rows], np.float32)
    return [row[0] for row in rows], [plain_name(name) for name in names], labels


def _read_partitions(root: Path, files: list[str]) -> np.ndarray | None:
    path = find_list(root, "list_eval_partition")
    if path is None:
        return None
    if path.suffix == ".csv":
        table = open_image_table(path, None, is_labelled=True)
        partitions = dict(zip(table.text(table.find(*IMAGE)), table.text("partition")))
    else:
        partitions = {row[0]: row[-1] for row in _words(path)}
    for file in files:
        if partitions.get(file) not in ("0", "1", "2"):
            raise ValueError(f"{path}: {file} needs a partition of 0, 1 or 2.")
    return np.array([int(partitions[file]) for file in files])
