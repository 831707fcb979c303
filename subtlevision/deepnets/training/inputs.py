"""What a network trains on: augmented pixels, or a frozen layer's stored activations."""

import os
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
import psutil

from ...images import Frame
from ..backbones import FrozenPass
from ..backbones.views import crop_margin, squash
from .workers import join_workers

_MEMORY_SHARE = 0.25  # of what is free


class TrainingViews:
    """Augmented views. An image is decoded once, if it fits in a quarter of the free memory."""

    def __init__(self, frames: Sequence[Frame], size: int, augment: str | None, seed: int) -> None:
        self.frames = frames
        self.size = size
        self.augment = augment
        self.seed = seed
        self.margin = crop_margin(size) if augment == "crop" else 0
        memory = psutil.virtual_memory().available / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        self._room = _MEMORY_SHARE * memory / (3 * (size + self.margin) ** 2)
        self._held: dict[int, np.ndarray] = {}

    def batch(self, indices: np.ndarray, epoch: int) -> np.ndarray:
        """(n, size, size, 3). A view depends on the seed, the epoch and the image alone."""
        return np.stack([self._view(index, epoch) for index in indices])

    def _view(self, index: int, epoch: int) -> np.ndarray:
        pixels = self._held.get(index)
        if pixels is None:
            pixels = squash(self.frames[index], self.size + self.margin)
            if index < self._room:
                self._held[index] = pixels
        if not self.augment:
            return pixels
        rng = np.random.default_rng([self.seed, epoch, index])
        y, x = rng.integers(self.margin + 1, size=2)
        pixels = pixels[y : y + self.size, x : x + self.size]
        return cv2.flip(pixels, 1) if rng.random() < 0.5 else pixels


class StoredViews:
    """Activations. With `mirrors`, an image and its mirror take turns from epoch to epoch."""

    def __init__(self, frames: Sequence[Frame], frozen: FrozenPass, mirrors: bool) -> None:
        self.views = []
        for mirror in (False, True) if mirrors else (False,):
            activations = partial(frozen.activations, mirror=mirror)
            join_workers(frozen.runtime).fill(frozen.store, activations, frames)
            self.views.append(activations(frames))

    def batch(self, indices: np.ndarray, epoch: int) -> np.ndarray:
        return np.stack([self.views[(index + epoch) % len(self.views)][index] for index in indices])
