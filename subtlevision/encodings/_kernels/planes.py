"""Image planes for the SIFT kernels: colour spaces, and antialiased bicubic resizing."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._utils.jit import inlined, kernel
from .simd import LANES, aligned, full, join, load, padded, store, transpose

# Channels as thousandths of R, G and B. In integers a grey pixel stays exactly its own value.
# The opponent channels keep 1% of the intensity, as VLFeat's do, so that grey regions have texture.
_GREY = np.array([299.0, 587.0, 114.0])
COLOUR_SPACES = {
    "grey": _GREY[None],
    "rgb": 1000 * np.eye(3),
    "opponent": np.array(
        [
            _GREY,
            1000 * np.array([1, -1, 0]) / 2**0.5 + _GREY / 100,
            1000 * np.array([1, 1, -2]) / 6**0.5 + _GREY / 100,
        ]
    ),
}
_STRIP = 2 * LANES  # rows


class Plane(NamedTuple):
    """One float32 channel in the top left of an array padded to whole vectors."""

    values: np.ndarray
    height: int
    width: int


def split_channels(pixels: np.ndarray, colour: str, height: int, width: int) -> list[Plane]:
    """The planes of a colour space at a size, for pixels in 0..255 if uint8 and else in 0..1."""
    mixes = COLOUR_SPACES[colour].astype(np.float32)
    if (height, width) == pixels.shape[:2]:
        return [Plane(_channel(pixels, mix), height, width) for mix in mixes]
    return [_resized_channel(pixels, mix, height, width) for mix in mixes]


def _channel(pixels: np.ndarray, mix: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    unit = np.float32(1 / (255_000 if pixels.dtype == np.uint8 else 1000))
    rows = pixels.reshape(height, -1)
    values = aligned((padded(height), padded(width)))
    rows.flags.writeable = False  # One compiled version then serves every array.
    _mix(rows, width, mix, unit, values)
    return values


@kernel
def _mix(rows: np.ndarray, width: int, mix: np.ndarray, unit: float, out: np.ndarray) -> None:
    red = mix[0]
    green = mix[1]
    blue = mix[2]
    for y in range(len(rows)):
        row = rows[y]
        mixed = out[y]
        if len(row) == width:
            for x in range(width):
                mixed[x] = (red + green + blue) * np.float32(row[x])
        else:
            for x in range(width):
                mixed[x] = (
                    red * np.float32(row[3 * x])
                    + green * np.float32(row[3 * x + 1])
                    + blue * np.float32(row[3 * x + 2])
                )
        for x in range(0, width, LANES):
            store(out, (y, x), load(out, (y, x), LANES) * unit)


def resize(plane: Plane, height: int, width: int) -> Plane:
    if (height, width) == (plane.height, plane.width):
        return plane
    turned = aligned((plane.values.shape[1], padded(height)), zero=False)
    _resample_and_turn(plane.values, *_taps(plane.height, height), turned, 0)
    return _finish_resizing(turned, plane.width, height, width)


def _resized_channel(pixels: np.ndarray, mix: np.ndarray, height: int, width: int) -> Plane:
    """`resize` in strips, so that a large photograph is never held whole in floats."""
    rows, weights = _taps(len(pixels), height)
    turned = aligned((padded(pixels.shape[1]), len(rows)), zero=False)
    for y in range(0, len(rows), _STRIP):
        needed = rows[y : y + _STRIP]
        strip = _channel(pixels[needed.min() : needed.max() + 1], mix)
        _resample_and_turn(strip, needed - needed.min(), weights[y : y + _STRIP], turned, y)
    return _finish_resizing(turned, pixels.shape[1], height, width)


def _finish_resizing(turned: np.ndarray, old_width: int, height: int, width: int) -> Plane:
    values = aligned((turned.shape[1], padded(width)), zero=False)
    _resample_and_turn(turned, *_taps(old_width, width), values, 0)
    return Plane(values, height, width)


@lru_cache(maxsize=1024)
def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new row, the old rows that it mixes and their weights. Edges are mirrored."""
    stretch = max(old / new, 1)
    centres = (np.arange(padded(new))[:, None] + 0.5) * old / new - 0.5
    rows = np.floor(centres - 2 * stretch).astype(np.int64) + 1 + np.arange(np.ceil(4 * stretch))
    distance = np.minimum(np.abs(rows - centres) / stretch, 2)
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    weights = np.where(distance <= 1, near, far)
    rows = rows.astype(np.int64) % (2 * old)
    return (
        np.minimum(rows, 2 * old - 1 - rows),
        (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32),
    )


@inlined
def _four_rows(values: np.ndarray, rows: np.ndarray, weights: np.ndarray, y: int, x: int) -> Any:
    a = b = c = d = full(0.0, LANES)
    for tap in range(rows.shape[1]):
        a = a + weights[y, tap] * load(values, (rows[y, tap], x), LANES)
        b = b + weights[y + 1, tap] * load(values, (rows[y + 1, tap], x), LANES)
        c = c + weights[y + 2, tap] * load(values, (rows[y + 2, tap], x), LANES)
        d = d + weights[y + 3, tap] * load(values, (rows[y + 3, tap], x), LANES)
    return join((a, b, c, d))


@kernel
def _resample_and_turn(
    values: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray, offset: int
) -> None:
    """Resample the rows and write the transpose, so that a second call does the columns."""
    block = np.empty((2, 8 * LANES), np.float32)
    for y in range(0, len(rows), LANES):
        for x in range(0, values.shape[1], LANES):
            for half in range(2):
                upper = _four_rows(values, rows, weights, y + 8 * half, x)
                lower = _four_rows(values, rows, weights, y + 8 * half + 4, x)
                store(block, (half, 0), transpose(join((upper, lower))))
            for lane in range(LANES):
                halves = load(block, (0, 8 * lane), 8), load(block, (1, 8 * lane), 8)
                store(out, (x + lane, offset + y), join(halves))
