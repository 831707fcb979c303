"""The range of values in a set of images of more than 8 bits.

One range serves the whole set, so that a warmer image stays the brighter one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from .._utils.parallel import map_each
from .decoding import ORDINARY_TYPES, is_deep, stored_values
from .frame import Frame, ImageError, Levels, as_frame

_SAMPLE = 128  # images
_USUAL_WHITES = (1, 255, 65535)
_WELL_FILLED = 0.75  # of a usual range, which is then kept
_FAINT_CHANNEL = 0.25  # of the joint range, under which each channel gets its own
_SATURATED_SPANS = 32  # how far above all others a value has to lie to be no measurement
_GRID_STEPS = 32


class _Extent(NamedTuple):
    """One image's darkest and brightest value in each of three channels."""

    low: np.ndarray
    high: np.ndarray
    dtype: np.dtype
    is_widened_8_bit: bool


def learn_levels(frames: Sequence[Frame]) -> Levels | None:
    """Find the values to read as black and as white.

    Parameters
    ----------
    frames : sequence of Frames
        An even sample of them is read. Unreadable ones are passed over.

    Returns
    -------
    (black, white) or None
        The frames' own, if they all carry the same. None for ordinary pictures.

    Examples
    --------
    >>> counts = np.arange(7000, 7100, dtype=np.uint16).repeat(9).reshape(100, 9)
    >>> learn_levels([Frame(counts)]), learn_levels([Frame(counts.astype(np.uint8))])
    ((7000.0, 7100.0), None)
    """
    unset = [frame for frame in frames if frame.levels is None]
    if not unset:
        given = {str(frame.levels) for frame in frames}
        return frames[0].levels if len(given) == 1 else None
    rows = np.linspace(0, len(unset) - 1, min(len(unset), _SAMPLE)).round().astype(int)
    deep = [unset[row] for row in rows if _is_readable_and_deep(unset[row])]
    if not deep:
        return None
    extents = [extent for extent in map_each(_extent, deep, "Finding the range") if extent]
    if all(extent.is_widened_8_bit for extent in extents):
        return None
    levels = _as_levels(*_common_range(extents))
    is_default = levels == (0, 65535) and all(extent.dtype == np.uint16 for extent in extents)
    return None if is_default else levels


def with_levels(frames: Sequence[Frame], levels: Levels | None) -> list[Frame]:
    """The frames and those that they refer to, with `levels` wherever they have none."""
    if levels is None:
        return list(frames)
    return [_with_levels(frame, levels) for frame in frames]


def with_learnt_levels(frames: Sequence[Frame]) -> list[Frame]:
    """The frames, to be read in their own common range. Ordinary pictures stay as they are."""
    return with_levels(frames, learn_levels(frames))


def _with_levels(frame: Frame, levels: Levels) -> Frame:
    if frame.levels is not None:
        return frame
    previous = frame.previous
    if previous:
        previous = tuple(as_frame(image).with_(levels=levels) for image in previous)
    same_day = frame.same_day
    if same_day:
        same_day = tuple((other.with_(levels=levels), change) for other, change in same_day)
    return frame.with_(levels=levels, previous=previous, same_day=same_day)


def _is_readable_and_deep(frame: Frame) -> bool:
    try:
        return is_deep(frame)
    except ImageError:  # Whoever needs its pixels reports it.
        return False


def _extent(frame: Frame) -> _Extent | None:
    try:
        values = np.atleast_3d(stored_values(frame))[..., :3]
    except ImageError:
        return None
    if values.dtype in ORDINARY_TYPES:  # A photograph, which the decoder brought to 8 bits.
        return None
    ranges = np.array([_channel_range(channel) for channel in np.moveaxis(values, 2, 0)])
    if np.isnan(ranges).any():
        return None
    low, high = np.broadcast_to(ranges, (3, 2)).T
    return _Extent(low, high, values.dtype, _is_widened_8_bit(values))


def _channel_range(channel: np.ndarray) -> tuple[float, float]:
    """The extremes, less hot and dead pixels and a far value that stands for "no data"."""
    smooth = cv2.medianBlur(np.ascontiguousarray(channel, np.float32), 3)
    values = smooth[np.isfinite(smooth)]
    if not values.size:
        return np.nan, np.nan
    low = float(values.min())
    high = float(values.max())
    inner = values[(values > low) & (values < high)]
    if inner.size and (span := float(inner.max()) - float(inner.min())):
        if inner.min() - span > low:
            low = float(inner.min())
        if inner.max() + _SATURATED_SPANS * span < high:  # A bright spot is usually the subject.
            high = float(inner.max())
    return low, high


def _is_widened_8_bit(values: np.ndarray) -> bool:
    """Such as `image / 255`, which has to give what `image` gives."""
    if values.dtype == np.uint16:
        return not (values % 257).any()
    if values.dtype.kind != "f" or not (values.min() >= 0 and values.max() <= 1):
        return False
    steps = values * 255.0
    return bool(np.abs(steps - steps.round()).max() < 1e-3)


def _common_range(extents: Sequence[_Extent]) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's extremes over the images, less a stray blank or saturated one."""
    lows = np.array([extent.low for extent in extents])
    highs = np.array([extent.high for extent in extents])
    usual_low = np.quantile(lows, 0.05, axis=0, method="nearest")
    usual_high = np.quantile(highs, 0.95, axis=0, method="nearest")
    span = usual_high - usual_low
    low = np.where(lows >= usual_low - span, lows, usual_low).min(axis=0)
    high = np.where(highs <= usual_high + span, highs, usual_high).max(axis=0)
    return low, high


def _as_levels(low: np.ndarray, high: np.ndarray) -> Levels:
    """One range, which keeps colours, unless it would flatten a channel."""
    is_used = high > low
    if not is_used.any():
        return _rounded_outwards(low.min(), high.max())
    lowest = low[is_used].min()
    highest = high[is_used].max()
    if (high - low)[is_used].min() < _FAINT_CHANNEL * (highest - lowest):
        blacks, whites = zip(*map(_rounded_outwards, low, high))
        return blacks, whites
    for white in _USUAL_WHITES:
        if lowest >= 0 and lowest + _WELL_FILLED * white < highest <= white:
            return 0.0, float(white)
    return _rounded_outwards(lowest, highest)


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """On a coarse grid the folds of one set mostly agree, and so share their stored features."""
    if high <= low:
        high = low + abs(low) + 1
    step = 2 ** np.ceil(np.log2((high - low) / _GRID_STEPS))
    return float(np.floor(low / step) * step), float(np.ceil(high / step) * step)
