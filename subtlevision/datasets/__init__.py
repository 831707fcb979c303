"""Loaders for folders, tables, webcams, CUB and CelebA, and simulated stand-ins."""

from .celeba import load_celeba
from .cub import load_cub, with_landmarks
from .dataset import Dataset
from .folders import load_folders
from .image_tables import load_csv
from .simulator import simulate_creatures, simulate_webcams
from .sources import ImageList, load_data, read_images
from .webcams import Camera, load_sunrise_sunset, load_temperature, place_frames, sun_table

__all__ = [
    "Camera",
    "Dataset",
    "ImageList",
    "load_celeba",
    "load_csv",
    "load_cub",
    "load_data",
    "load_folders",
    "load_sunrise_sunset",
    "load_temperature",
    "place_frames",
    "read_images",
    "simulate_creatures",
    "simulate_webcams",
    "sun_table",
    "with_landmarks",
]
