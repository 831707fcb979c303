"""Generated images, tiny networks and small method settings."""

import subprocess
import sys
from collections import OrderedDict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from subtlevision import make_method
from subtlevision.methods.parts import set_everywhere

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"


def texture(height=48, width=56, seed=0):
    """Smooth RGB noise."""
    coarse = np.random.default_rng(seed).integers(
        0, 256, (height // 5 + 2, width // 5 + 2, 3), np.uint8
    )
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def striped(label, seed, height=48, width=56):
    """A texture under red columns or blue rows."""
    image = texture(height, width, seed) // 2
    if label:
        image[:, np.arange(width) // 4 % 2 == 0, 0] += 120
    else:
        image[np.arange(height) // 4 % 2 == 0, :, 2] += 120
    return image


def two_classes(count=16):
    """Images of several sizes, and alternating labels."""
    labels = np.arange(count) % 2
    return [striped(label, n, 44 + n % 3, 52 + n % 5) for n, label in enumerate(labels)], labels


def write_images(folder, images, names=None):
    paths = [Path(folder, name) for name in names or [f"{n}.png" for n in range(len(images))]]
    for image, path in zip(images, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return [str(path) for path in paths]


def tiny_network(seed=0):
    import torch
    from torch import nn

    torch.manual_seed(seed)
    layers = OrderedDict(
        low=nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU()),
        high=nn.Sequential(nn.Conv2d(8, 12, 3, 2, 1), nn.ReLU()),
        pool=nn.AdaptiveAvgPool2d(2),
        flat=nn.Flatten(),
    )
    return nn.Sequential(layers)


def tiny(**more):
    """Parameters for a network that trains in a moment."""
    return {"backbone": tiny_network(), "size": 24, "precision": "float32"} | more


def small_method(name, task=None, store=None, attributes=None):
    """A named method with a small codebook, or on a small timm network with random weights."""
    return made_small(make_method(name, task, store), attributes)


def made_small(model, attributes=None):
    set_everywhere(model, {"n_words": 4, "n_components": 6, "epochs": 1})
    if attributes:
        set_everywhere(model, {"attributes": attributes})
    for path, value in model.get_params().items():
        if path.endswith("backbone"):
            prefix, is_vit = path.removesuffix("backbone"), "dinov2" in value
            changes = {
                "backbone": "test_vit" if is_vit else "test_resnet",
                "weights": "random",
                "size": 64,
            }
            for key in ("layer", "top_layer"):
                if not is_vit and model.get_params().get(prefix + key) not in (None, "auto"):
                    changes[key] = "conv4" if key == "layer" else "conv5"
            model.set_params(**{prefix + key: it for key, it in changes.items()})
    return model


def cosines(a, b):
    a, b = np.atleast_2d(a).astype(float), np.atleast_2d(b).astype(float)
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=200, **options)
