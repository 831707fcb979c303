"""Pictures for people to look at."""

from typing import Any

import cv2
import numpy as np

from .images import load_image


def overlay(image: Any, heat: np.ndarray) -> np.ndarray:
    """An RGB image with a map that covers the whole of it drawn on top, brightest where highest."""
    pixels = load_image(image)
    heat = cv2.resize(heat.astype(np.float32), pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    levels = (255 * heat.clip(0) / max(heat.max(), 1e-30)).astype(np.uint8)
    colours = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1]
    return (0.45 * pixels + 0.55 * colours).astype(np.uint8)
