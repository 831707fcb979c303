"""What a run will take of time, memory and disk, and whether that is too much."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import psutil

from .._utils.parallel import thread_count
from ..datasets import Dataset
from .method import Method

_PAPER_SLOWDOWN = 60  # Every epoch then runs the whole network, forwards and back.
_FULL_FIT = 200  # images; a fit on fewer is quicker than `Cost.per_fit`
_SIFT_HEIGHT = 480
_DECODED_PER_SECOND = 1e8  # pixels
_IDLE_BYTES = 0.7e9
_IDLE_BYTES_WITH_TORCH = 2.5e9
_LARGEST_GRAM = 16_384  # rows; past it, a linear head does without
_BYTES_PER_KERNEL_ENTRY = 24  # LIBSVM's copies of a precomputed kernel
_HOUR = 3600


@dataclass(frozen=True)
class Estimate:
    """Seconds, and bytes of memory and of disk."""

    seconds: float
    memory: float
    disk: float

    def __str__(self) -> str:
        if self.seconds > 2 * _HOUR:
            time = f"{self.seconds / _HOUR:.1f} hours"
        else:
            time = f"{math.ceil(self.seconds / 60)} min"
        cores = "one core" if thread_count() == 1 else f"{thread_count()} cores"
        return (
            f"Estimate, with nothing stored yet: {time} on {cores}, "
            f"{self.memory / 1e9:.1f} GB of memory, {self.disk / 1e9:.1f} GB of disk."
        )


def estimate_cost(
    methods: Sequence[Method],
    data: Dataset,
    shapes: np.ndarray,
    fits: Sequence[np.ndarray],
    profile: str,
) -> Estimate:
    """The rough cost of fitting on each of these sets of rows. What cannot fit is refused."""
    heights, widths = shapes.T
    pixels = heights * widths
    megapixels = np.sum(pixels * np.minimum(1, _SIFT_HEIGHT / heights) ** 2) / 1e6
    decoding = pixels.sum() / _DECODED_PER_SECOND
    largest = max(_largest_model(data, rows) for rows in fits)
    seconds = 0.0
    memory = 0.0
    disk = 0.0
    for method in methods:
        cost = method.cost
        encodings = len(fits) if cost.per_megapixel else 1
        passes = _PAPER_SLOWDOWN * len(fits) if cost.is_deep and profile == "paper" else 1
        seconds += cost.per_image * len(data) * passes
        seconds += cost.per_fit * len(fits) * min(1, largest / _FULL_FIT)
        seconds += (cost.per_megapixel * megapixels + decoding) * encodings
        disk += cost.row_bytes * len(data) * encodings
        memory = max(memory, _memory(method, data, largest))
    return Estimate(seconds / thread_count(), memory, disk)


def _largest_model(data: Dataset, rows: np.ndarray) -> int:
    """How many of these images one model is fitted on."""
    if data.per_camera:
        return max(Counter(frame.camera for frame in data.images[rows]).values())
    return len(rows)


def _memory(method: Method, data: Dataset, trained: int) -> float:
    limit = method.max_images.get(data.task)
    if limit is not None and trained > limit:
        raise ValueError(
            f"{method.name} trains on up to {limit:,} images, not {trained:,}: pass "
            f"--max-images {limit}, or leave it out with --methods."
        )
    cost = method.cost
    held = trained if data.per_camera else max(trained, len(data) - trained)
    rows = 0 if cost.spills else cost.row_bytes * held
    if limit is None:
        needed = rows + 4 * min(trained, cost.row_bytes // 4, _LARGEST_GRAM) ** 2
    else:  # The limit is a kernel method's, which also keeps scaled rows.
        needed = 2 * rows + _BYTES_PER_KERNEL_ENTRY * trained**2
    total = needed + (_IDLE_BYTES_WITH_TORCH if cost.is_deep else _IDLE_BYTES)
    free = psutil.virtual_memory().available
    if needed > free:
        fewer = int(0.8 * len(data) * free / total)
        raise MemoryError(
            f"{method.name} needs about {total / 1e9:.0f} GB of memory, but has "
            f"{free / 1e9:.0f}: pass --max-images {fewer}, or leave it out with --methods."
        )
    return total
