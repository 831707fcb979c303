"""Choosing the loader for a path, and bringing what it gives into one form."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from .celeba import find_list, load_celeba
from .cub import load_cub
from .folders import child, load_folders
from .labels import load_csv
from .webcams import load_sunrise_sunset, load_temperature

_PER_IMAGE = ("images", "target", "labels", "groups", "is_train", "marks")
_OPTIONAL = ("groups", "is_train", "attributes", "marks", "unlabelled", "cameras")


def load_data(
    path: str | os.PathLike,
    task: str | None = None,
    weather: str | os.PathLike | None = None,
    hour: float | str = 11,
) -> Bunch:
    """Class folders, a CSV, a webcam folder, CUB or CelebA, whichever `path` is.

    Returns a Bunch: `images`, `target`, `task` and `notes`, and, or None for each, `groups`,
    `is_train`, `attributes`, `marks`, `unlabelled` and `cameras`.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    if weather is not None:
        data = standard(load_temperature(path, weather, hour), "regress")
    elif path.is_file():
        data = standard(table := load_csv(path, task), table.task)
    elif child(path, "cameras.csv"):
        data = standard(load_sunrise_sunset(path), "classify")
    elif (path / "train_test_split.txt").is_file():
        data = standard(load_cub(path), "attributes")
    elif find_list(path, "list_attr_celeba"):
        data = standard(load_celeba(path), "attributes")
    else:
        data = standard(load_folders(path), "classify")
        if task == "regress" and all(_is_number(name) for name in set(data.target)):
            data.update(task=task, target=data.target.astype(float))
    if task not in (None, data.task):
        raise ValueError(f"{path} has labels for the task {data.task}, not {task}.")
    return data


def _is_number(name: str) -> bool:
    return name.removeprefix("-").replace(".", "", 1).isdigit()


def standard(data: Bunch, task: str) -> Bunch:
    """Any loader's Bunch with the fields of `load_data`'s."""
    defaults = {**dict.fromkeys(_OPTIONAL), "notes": [], "target": data.get("labels")}
    return Bunch(**(defaults | data | {"task": task}))


def subset(data: Bunch, rows: Sequence[int] | np.ndarray) -> Bunch:
    """The same data with only these images."""
    cut = {
        name: values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]
        for name in _PER_IMAGE
        if (values := data.get(name)) is not None
    }
    return Bunch(**(data | cut))
