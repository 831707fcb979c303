"""The squares of pixels that a backbone sees of an image."""

from typing import Any

import cv2
import numpy as np

from ...images import load_to_shrink

VIEWS = (1, 2, 10)


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Average where an image shrinks, and interpolate where it grows."""
    old_height, old_width = pixels.shape[:2]
    if (old_height, old_width) == (height, width):
        return pixels
    if old_height > height and old_width > width:
        return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    if old_height >= 2 * height or old_width >= 2 * width:  # A panorama would alias.
        shrunk = min(old_width, width), min(old_height, height)
        pixels = cv2.resize(pixels, shrunk, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def squash(image: Any, side: int) -> np.ndarray:
    return resize(load_to_shrink(image, side), side, side)


def crop_margin(size: int) -> int:
    """Crops are taken out of 8/7 their size, as 224 is out of 256."""
    return size // 7


def read_views(image: Any, size: int, views: int) -> np.ndarray:
    """The whole image; it and its mirror; or five crops and their mirrors."""
    if views == 10:
        far = crop_margin(size)
        pixels = squash(image, size + far)
        corners = (0, 0), (0, far), (far, 0), (far, far), (far // 2, far // 2)
        crops = [pixels[y : y + size, x : x + size] for y, x in corners]
    else:
        crops = [squash(image, size)]
    if views > 1:
        crops += [cv2.flip(crop, 1) for crop in crops]
    return np.stack(crops)
