"""Whether two images are one picture, as against two shots of one view."""

import cv2
import numpy as np
from PIL import Image

from ..images import Frame, load_image

_LOSSY = (".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".gif")
_CELL = 4  # pixels; compression and resampling hardly move the mean of a cell
_MEAN_SHIFT = 1.5  # grey levels
_SPOT = 7.0  # grey levels by which a cell may differ in a flat region
_EDGE_SHARE = 0.15  # and the share of the step by which it may differ at an edge
_RINGING = 24  # grey levels by which saving again with the same settings may move a pixel


def is_repeat(pixels: np.ndarray, other: np.ndarray) -> bool:
    """Whether two uint8 images of one shape differ only by a small stamp, or by rounding.

    A new shot has new noise nearly everywhere.
    """
    change = np.atleast_3d(cv2.absdiff(pixels, other)).max(axis=2)
    changed = (change > 0).mean()
    return bool(changed < 0.1 or (change.max() <= 1 and changed < 0.5))


def is_copy(first: Frame, second: Frame) -> bool:
    """Whether two images are one picture, resized or saved again.

    A camera gives all of its shots one size and one encoding, and their noise is no larger than
    the losses of a copy. So losses are allowed for only if the sizes or the encodings differ.
    """
    pixels = load_image(first)
    other = load_image(second)
    encodings = {_encoding(first), _encoding(second)}
    if pixels.shape == other.shape and len(encodings) == 1:
        if encodings == {None}:
            return np.array_equal(pixels, other)
        greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (pixels, other)]
        if not is_repeat(*greys) or cv2.absdiff(*greys).max() > _RINGING:
            return False
    return _differ_by_losses(pixels, other)


def _encoding(frame: Frame) -> str | None:
    """A lossy file's format and settings."""
    if frame.path is None or not frame.path.lower().endswith(_LOSSY):
        return None
    with Image.open(frame.path) as image:
        return f"{image.format}{getattr(image, 'quantization', '')}"


def _differ_by_losses(pixels: np.ndarray, other: np.ndarray) -> bool:
    size = np.maximum(np.minimum(pixels.shape, other.shape)[1::-1] // _CELL, 1).tolist()
    ours = _cells(pixels, size)
    theirs = _cells(other, size)
    difference = ours - theirs
    # A step that only one image has is a defect, and earns no allowance.
    steps = np.minimum(_steps(ours), _steps(theirs))
    return bool(
        np.abs(difference.mean(axis=(0, 1))).max() <= _MEAN_SHIFT
        and difference.std(axis=(0, 1)).max() <= _MEAN_SHIFT + 0.06 * steps.mean()
        and (np.abs(difference).max(axis=2) <= _SPOT + _EDGE_SHARE * steps).all()
    )


def _cells(pixels: np.ndarray, size: list[int]) -> np.ndarray:
    planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    cells = cv2.resize(planes, size, interpolation=cv2.INTER_AREA)
    return cells * np.array([1, 0.4, 0.4], np.float32)  # Colour is kept less well than brightness.


def _steps(cells: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
