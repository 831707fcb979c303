"""A first look at every image: whether it can be read, its size, and a thumbnail."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from ._utils.parallel import map_each
from .images import Frame, ImageError, load_to_shrink

_SIDE = 16


@dataclass(frozen=True, eq=False)
class Previews:
    """What `preview` saw.

    Attributes
    ----------
    thumbnails : ndarray of shape (n_images, 16, 16, 3)
    shapes : ndarray of shape (n_images, 2)
        Height and width, as decoded: a large JPEG is reduced.
    errors : dict
        The row of each image that cannot be read, with the reason.
    """

    thumbnails: np.ndarray
    shapes: np.ndarray
    errors: dict[int, str]

    @property
    def readable(self) -> np.ndarray:
        """The rows without an error."""
        return np.setdiff1d(np.arange(len(self.shapes)), list(self.errors))

    def take(self, rows: np.ndarray) -> Previews:
        """The previews of some readable images."""
        return Previews(self.thumbnails[rows], self.shapes[rows], {})

    def check(self, remedy: str = "") -> Self:
        """Raise one error that lists every image that cannot be read."""
        if self.errors:
            count = "An image" if len(self.errors) == 1 else f"{len(self.errors):,} images"
            listing = "\n".join(self.errors.values())
            raise ImageError(f"{count} cannot be used. {remedy}\n{listing}")
        return self


def preview(frames: Sequence[Frame]) -> Previews:
    """Decode each image once."""
    thumbnails, shapes, errors = zip(*map_each(_look, frames, "Checking"))
    failed = {row: error for row, error in enumerate(errors) if error}
    return Previews(np.array(thumbnails), np.array(shapes), failed)


def _look(frame: Frame) -> tuple[np.ndarray, tuple[int, ...], str]:
    try:
        pixels = load_to_shrink(frame)
    except ImageError as error:
        return np.zeros((_SIDE, _SIDE, 3), np.uint8), (0, 0), str(error)
    return cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), pixels.shape[:2], ""
