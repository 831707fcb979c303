"""Copies of a frame as its camera might show it after another year outdoors."""

import cv2
import numpy as np

from ..images import Frame, load_image, pixel_key

_WIDEST = 512  # pixels of a copy
_BLUR = 0.2, 1.2  # pixels, at a width of 256
_THICKEST_DIRT = 0.3
_DIRT_GREY = 0.6
_LOG_GAMMA_DEVIATION = 0.1
_LOG_GAIN_DEVIATION = 0.05  # for each colour, and again for all


def worn_copy(frame: Frame, copy: int) -> Frame:
    """Add blur, dirt and a colour cast, drawn by the frame's content and the copy's number."""
    pixels = load_image(frame)
    rng = np.random.default_rng([copy, int(pixel_key(pixels), 16)])
    zoom = min(1, _WIDEST / max(pixels.shape))
    size = [max(1, round(zoom * side)) for side in pixels.shape[1::-1]]
    values = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    values = cv2.GaussianBlur(values, (0, 0), rng.uniform(*_BLUR) * size[0] / 256)
    dirt = cv2.resize(rng.random((4, 4), np.float32), size, interpolation=cv2.INTER_CUBIC)
    dirt = dirt.clip(0, 1)[..., None] * rng.uniform(0, _THICKEST_DIRT)
    values = values * (1 - dirt) + _DIRT_GREY * dirt
    values = values ** float(np.exp(rng.normal(0, _LOG_GAMMA_DEVIATION)))
    log_gains = rng.normal(0, _LOG_GAIN_DEVIATION, 3) + rng.normal(0, _LOG_GAIN_DEVIATION)
    values *= np.exp(log_gains).astype(np.float32)
    return Frame((255 * values.clip(0, 1)).astype(np.uint8))
