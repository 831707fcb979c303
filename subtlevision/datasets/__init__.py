"""Loaders for folders, tables, webcams, CUB and CelebA, and simulated stand-ins."""

from .celeba import load_celeba
from .cub import load_cub, with_landmarks
from .dataset import Dataset
from .folders import load_folders
from .labels import load_csv
from .simulator import simulate_creatures, simulate_webcams
from .sources import load_data
from .webcams.cameras import Camera
from .webcams.loaders import load_sunrise_sunset, load_temperature

__all__ = [
    "Camera",
    "Dataset",
    "load_celeba",
    "load_csv",
    "load_cub",
    "load_data",
    "load_folders",
    "load_sunrise_sunset",
    "load_temperature",
    "simulate_creatures",
    "simulate_webcams",
    "with_landmarks",
]
