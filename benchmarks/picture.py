"""The README's picture: `python -m benchmarks.picture docs/maps.jpg`. Its images are generated."""

import sys

import cv2
import numpy as np
from PIL import Image

from subtlevision import explain, make_method
from subtlevision.drawing import overlay

SIDE = 224
TRAINED = 80
SHOWN = 3
LABELS = ("sound", "scratched")


def plate(number):
    """Brushed and mottled metal. Odd numbers get a faint scratch."""
    rng = np.random.default_rng(number)
    surface = np.full((SIDE, SIDE), rng.uniform(120, 170), np.float32)
    for shape, strength in (((4, 4), 14), ((SIDE, 6), 6), ((SIDE, SIDE), 4)):
        grain = strength * rng.standard_normal(shape, np.float32)
        surface += cv2.resize(grain, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    if number % 2:
        start = rng.integers(30, SIDE - 30, 2)
        end = start + rng.choice([-11, 11], 2)
        surface -= cv2.line(np.zeros_like(surface), start.tolist(), end.tolist(), 30)
    return surface.clip(0, 255).astype(np.uint8)


def main(path):
    labels = [LABELS[number % 2] for number in range(TRAINED)]
    model = make_method("best-classifier").fit([plate(n) for n in range(TRAINED)], labels)
    unseen = [plate(TRAINED + 1 + 2 * number) for number in range(SHOWN)]
    print(*model.predict(unseen))
    panels = []
    for image, evidence in zip(unseen, explain(model, unseen)):
        panels += [np.dstack([image] * 3), overlay(image, evidence)]
    margins = ((0, 0), (3, 3), (0, 0))
    row = np.hstack([np.pad(panel, margins, constant_values=255) for panel in panels])
    Image.fromarray(row).save(path, quality=88)


if __name__ == "__main__":
    main(sys.argv[1])
