"""Choosing the loader for a path."""

import os
from pathlib import Path

from .celeba import find_list, load_celeba
from .cub import load_cub
from .dataset import Dataset
from .folders import child, load_folders
from .labels import load_csv
from .webcams.loaders import load_sunrise_sunset, load_temperature


def load_data(
    path: str | os.PathLike,
    task: str | None = None,
    weather: str | os.PathLike | None = None,
    hour: float | str = 11,
) -> Dataset:
    """Class folders, a CSV, a webcam folder, CUB or CelebA, whichever `path` is."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    if weather is not None:
        data = load_temperature(path, weather, hour)
    elif path.is_file():
        data = load_csv(path, task)
    elif child(path, "cameras.csv"):
        data = load_sunrise_sunset(path)
    elif (path / "train_test_split.txt").is_file():
        data = load_cub(path)
    elif find_list(path, "list_attr_celeba"):
        data = load_celeba(path)
    else:
        data = load_folders(path)
        if task == "regress" and all(_is_number(name) for name in set(data.target)):
            data = data.replace(task=task, target=data.target.astype(float))
    if task not in (None, data.task):
        raise ValueError(f"{path} has labels for the task {data.task}, not {task}.")
    return data


def _is_number(name: str) -> bool:
    return name.removeprefix("-").replace(".", "", 1).isdigit()
