"""A first look at every image: whether it can be read, its size, and its copies."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from .._utils.parallel import map_each
from .._utils.partitions import join, linked
from ..images import Frame, ImageError, load_image

_SIDE = 16
_BLOCK = 1024


class Survey(NamedTuple):
    thumbnails: np.ndarray  # (n, 16, 16, 3) uint8
    shapes: np.ndarray  # (n, 2): height, width
    errors: dict[int, str]

    def of(self, rows: np.ndarray) -> "Survey":
        return Survey(self.thumbnails[rows], self.shapes[rows], {})

    def check(self, remedy: str = "") -> "Survey":
        if self.errors:
            listing = "\n".join(self.errors.values())
            raise ImageError(f"{len(self.errors)} images cannot be used. {remedy}\n{listing}")
        return self


def survey(frames: Sequence[Frame]) -> Survey:
    thumbnails, shapes, errors = zip(*map_each(_look, frames, "Checking"))
    failed = {row: error for row, error in enumerate(errors) if error}
    return Survey(np.array(thumbnails), np.array(shapes), failed)


def _look(frame: Frame) -> tuple[np.ndarray, tuple[int, ...], str]:
    try:
        pixels = load_image(frame)
    except ImageError as error:
        return np.zeros((_SIDE, _SIDE, 3), np.uint8), (0, 0), str(error)
    return cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), pixels.shape[:2], ""


def find_copies(thumbnails: np.ndarray, strictness: float = 1) -> np.ndarray:
    """A number for each image that it shares with its copies, resized or saved again.

    Copies differ by less than 1.5 grey levels (RMS) plus 6% of their contrast, over `strictness`.
    """
    planes = cv2.cvtColor(thumbnails.reshape(len(thumbnails), -1, 3), cv2.COLOR_RGB2YCrCb)
    planes[..., 1:] = planes[..., 1:] // 4 + 96  # JPEG keeps colour far less well than brightness.
    values, means = planes.reshape(len(planes), -1), planes[..., 0].mean(axis=1)
    order = np.argsort(means)
    brightness, labels = means[order], np.arange(len(values))
    for start in range(0, len(order), _BLOCK):
        rows = order[start : start + _BLOCK]
        limits = (1.5 + 0.06 * planes[rows, :, 0].std(axis=1)) / strictness
        # Two images differ at least as much as their means do, so only a window needs a look.
        stop = np.searchsorted(
            brightness, brightness[start + len(rows) - 1] + limits.max(), "right"
        )
        first = values[rows].astype(np.float32) - 128
        for other in range(start, stop, 4 * _BLOCK):
            columns = order[other : min(stop, other + 4 * _BLOCK)]
            second = values[columns].astype(np.float32) - 128  # Sums stay exact in float32.
            squares = (first**2).sum(axis=1)[:, None] - first @ second.T
            squares += (second**2).sum(axis=1) - first @ second.T
            i, j = np.nonzero(squares <= _SIDE**2 * limits[:, None] ** 2)
            labels = linked(len(labels), labels[rows[i]], labels[columns[j]])[labels]
    return join(labels)
