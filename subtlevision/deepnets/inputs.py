"""The pixels that a whole network trains on."""

import os
from collections.abc import Sequence

import cv2
import numpy as np
import psutil

from ..images import Frame
from .activations import squash


class TrainingViews:
    """Augmented views. An image is decoded once, if it fits in a quarter of the free memory."""

    def __init__(self, frames: Sequence[Frame], size: int, augment: str | None, seed: int) -> None:
        self.frames, self.size, self.augment, self.seed = frames, size, augment, seed
        self.spare = size // 7 if augment == "crop" else 0
        memory = psutil.virtual_memory().available / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        self._room = memory / 4 / (3 * (size + self.spare) ** 2)
        self._held: dict[int, np.ndarray] = {}

    def batch(self, indices: np.ndarray, epoch: int) -> np.ndarray:
        """(n, size, size, 3). A view depends on the seed, the epoch and the image alone."""
        return np.stack([self._view(index, epoch) for index in indices])

    def _view(self, index: int, epoch: int) -> np.ndarray:
        pixels = self._held.get(index)
        if pixels is None:
            pixels = squash(self.frames[index], self.size + self.spare)
            if index < self._room:
                self._held[index] = pixels
        if not self.augment:
            return pixels
        rng = np.random.default_rng([self.seed, epoch, index])
        y, x = rng.integers(self.spare + 1, size=2)
        pixels = pixels[y : y + self.size, x : x + self.size]
        return cv2.flip(pixels, 1) if rng.random() < 0.5 else pixels
