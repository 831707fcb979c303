"""The images that the cases run on."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

from subtlevision import load_image

scratch = tempfile.TemporaryDirectory()


def new_folder():
    return tempfile.mkdtemp(dir=scratch.name)


def photograph(arguments, width=640, height=480):
    image = load_image(arguments.image) if arguments.image else load_sample_image("china.jpg")
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if width < 640 else cv2.INTER_CUBIC
    )


def crops(count, width, height, seed=0):
    """Different views of scikit-learn's two photographs."""
    rng = np.random.default_rng(seed)
    images = [load_sample_image(it) for it in ("china.jpg", "flower.jpg")]
    corners = rng.integers(0, (120, 200), (count, 2))
    views = (images[n % 2][y : y + 300, x : x + 420] for n, (y, x) in enumerate(corners))
    return [cv2.resize(view, (width, height), interpolation=cv2.INTER_AREA) for view in views]


def as_files(images, name):
    paths = [str(Path(scratch.name, f"{name}{n}.jpg")) for n in range(len(images))]
    for image, path in zip(images, paths):
        Image.fromarray(image).save(path, quality=90)
    return paths
