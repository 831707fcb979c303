"""From stored values to pixels between black and white."""

import math
from typing import Any

import cv2
import numpy as np

from .decoding import stored_values
from .frame import Frame, ImageError, Levels, as_frame

_ROUNDING = 1e-3  # by which a float image may pass 0 or 1
DRAFT_HEADROOM = 1.5  # times the size that is needed, so that our own filter sets the sharpness
_LEAST_DRAFT = 720  # pixels: what dense SIFT needs, so that one decode serves every method


def load_image(source: Any, *, min_width: int = 0, min_height: int = 0) -> np.ndarray:
    """Read an image as upright RGB in sRGB, with any alpha laid over white.

    Parameters
    ----------
    source : path, PIL image, array or Frame
        An image of more than 8 bits is scaled by its Frame's `levels`. Without them white is
        65535 for integers and 1 for floats, and a file with other values shows its own range.
    min_width, min_height : int, default=0
        With either, a large JPEG is decoded at a half, a quarter or an eighth of its size, as far
        as the result stays this large. That is faster.

    Returns
    -------
    ndarray of uint8, of shape (h, w, 3)

    Examples
    --------
    >>> load_image(np.ones((2, 4))).shape
    (2, 4, 3)
    >>> load_image(Frame(np.array([[7000, 7020]]), levels=(7000, 7100)))[0, :, 0].tolist()
    [0, 51]
    """
    pixels = read_pixels(source, min_width=min_width, min_height=min_height)
    if pixels.dtype != np.uint8:
        pixels = np.rint(pixels * 255).astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def load_to_shrink(source: Any, side: int = 0) -> np.ndarray:
    """`load_image`, for what needs no more than `side` pixels either way."""
    least = max(_LEAST_DRAFT, math.ceil(DRAFT_HEADROOM * side))
    return load_image(source, min_width=least, min_height=least)


def load_resized(source: Any, width: int, height: int) -> np.ndarray:
    """`load_image`, squashed to a size by averaging."""
    pixels = load_to_shrink(source, max(width, height))
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def read_pixels(source: Any, *, min_width: int = 0, min_height: int = 0) -> np.ndarray:
    """`load_image` with no precision lost: (h, w) or (h, w, 3); uint8, or float32 in 0..1."""
    frame = as_frame(source)
    values = stored_values(frame, (min_width, min_height) if min_width or min_height else None)
    if values.shape[2:] == (4,):
        pixels = _over_white(_scaled(values[..., :3], frame), _opacity(values[..., 3:]))
    else:
        pixels = _scaled(values, frame)
    if frame.shift is not None:
        pixels = _shifted(pixels, *frame.shift)
    return np.ascontiguousarray(pixels)


def _scaled(values: np.ndarray, frame: Frame) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype == bool:
        return values.astype(np.float32)
    if frame.levels is not None:
        return _stretched(values, frame.levels)
    if values.dtype == np.uint16:
        return values / np.float32(65535)
    low = values.min()
    high = values.max()
    if values.dtype.kind == "f" and low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return values.astype(np.float32, copy=False)
    if isinstance(frame.source, np.ndarray):
        raise ImageError(
            f"{frame.name}: pixels must be uint8, uint16 or floats in 0..1, but are {values.dtype} "
            f"from {low} to {high}. Convert them, or pass Frame(image, levels=(black, white))."
        )
    if values.dtype.kind in "iu" and low >= 0 and high <= 65535:
        return values.astype(np.float32) / np.float32(65535)
    return _stretched(values, _own_range(values, frame))


def _own_range(values: np.ndarray, frame: Frame) -> Levels:
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise ImageError(f"{frame.name}: no pixel has a finite value.")
    low = float(finite.min())
    high = float(finite.max())
    return low, high if high > low else low + abs(low) + 1


def _stretched(values: np.ndarray, levels: Levels) -> np.ndarray:
    black, white = np.array(levels, np.result_type(values.dtype, np.float32))
    if black.ndim and values.ndim == 2:
        values = values[..., None]
    with np.errstate(over="ignore"):  # "No data" is often the type's lowest value.
        pixels = (values - black) / (white - black)
    return np.fmin(np.fmax(pixels, 0), 1).astype(np.float32, copy=False)  # NaN becomes black.


def _opacity(alpha: np.ndarray) -> np.ndarray:
    if alpha.dtype == np.uint8:
        return alpha
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind == "u" else alpha.max().clip(1)
    return (alpha / opaque).astype(np.float32)


def _over_white(colour: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    white = 255 if colour.dtype == np.uint8 else 1
    return white - cv2.multiply(white - colour, opacity.repeat(3, axis=2), scale=1 / white)


def _shifted(pixels: np.ndarray, right: int, down: int) -> np.ndarray:
    move = np.array([[1, 0, right], [0, 1, down]], float)
    size = pixels.shape[1::-1]
    return cv2.warpAffine(
        pixels, move, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
