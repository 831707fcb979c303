"""Holding a camera's clock against the brightness of its frames.

Automatic exposure makes twilight as bright as noon, so only night against day counts as evidence.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone

import numpy as np

from ...images import Frame, learn_levels
from .cameras import Camera
from .clocks import time_zone
from .frames import moment_of, thumbnails
from .sun import sun_elevation

_SAMPLE = 128  # frames
_FEWEST_FRAMES = 16
_DIMMEST_DAY = 60  # grey level
_DARK = 0.4  # of the day's brightness
_LIT = 0.7
_NIGHT_BELOW = -12  # degrees of the sun
_DAY_ABOVE = 3
_DUSK = -5  # where frames go dark, over about as many degrees
_MANY_CONTRADICTIONS = 0.15  # of the frames
_FEWEST_DARK = 6  # frames, to time the dusk by
_CLOSE_FIT = 0.02  # mean squared error of `_dusk_error`
_CLEARLY_BETTER = 3  # times
_OFFSETS = np.arange(-12, 12, 0.5)  # hours ahead of UTC


def check_clock(camera: Camera, frames: Sequence[Frame]) -> None:
    """Refuse a clock if the frames' nights clearly fit another."""
    chosen = np.random.default_rng(0).permutation(len(frames))[:_SAMPLE]
    sample = [frames[index] for index in chosen]
    if len(sample) < _FEWEST_FRAMES or learn_levels(sample) is not None:
        return  # A thermal camera's counts say nothing of daylight.
    zone = time_zone(camera.timezone)
    seen = [
        (moment_of(frame).astimezone(zone), pixels.mean())
        for frame, pixels in zip(sample, thumbnails(sample, camera.name))
        if pixels is not None and pixels.std() > 0
    ]
    if len(seen) < _FEWEST_FRAMES:
        return
    moments, brightness = zip(*seen)
    light = np.array(brightness) / max(np.percentile(brightness, 90), _DIMMEST_DAY / _LIT)
    offset = _better_offset(camera, moments, light)
    if offset is not None:
        raise ValueError(
            f"{camera.name}: the frames' brightness contradicts the sun on the clock "
            f"{camera.timezone}, and fits {timezone(timedelta(hours=offset))}. Correct the "
            "timezone, or the longitude if its sign is wrong; or pass --trust-clock."
        )


def _better_offset(camera: Camera, moments: Sequence[datetime], light: np.ndarray) -> float | None:
    """`light` is each frame's brightness, as a share of the day's."""

    def elevations(times: Sequence[datetime]) -> np.ndarray:
        return np.array([sun_elevation(time, camera.latitude, camera.longitude) for time in times])

    stated = elevations(moments)
    is_contradicted = _contradictions(light, stated) > _MANY_CONTRADICTIONS
    shows_dusk = min((light < _DARK).sum(), (light > _LIT).sum()) >= _FEWEST_DARK
    if not (is_contradicted or shows_dusk):
        return None
    as_utc = [moment.replace(tzinfo=UTC) for moment in moments]
    others = [elevations([time - timedelta(hours=hours) for time in as_utc]) for hours in _OFFSETS]
    if shows_dusk:
        errors = np.array([_dusk_error(light, other) for other in others])
        best = _OFFSETS[errors.argmin()]
        is_better = _CLEARLY_BETTER * max(errors.min(), 0.1 * _CLOSE_FIT) < _dusk_error(
            light, stated
        )
        if is_better and errors.min() < _CLOSE_FIT and _hours_apart(best, moments) > 0.5:
            return float(best)
    shares = np.array([_contradictions(light, other) for other in others])
    if is_contradicted and _CLEARLY_BETTER * shares.min() < _contradictions(light, stated):
        return _likeliest(_OFFSETS[shares == shares.min()], camera.longitude)
    return None


def _contradictions(light: np.ndarray, elevations: np.ndarray) -> float:
    """The share of frames that are dark by day or lit by night."""
    is_dark_by_day = (light < _DARK) & (elevations > _DAY_ABOVE)
    is_lit_by_night = (light > _LIT) & (elevations < _NIGHT_BELOW)
    return float(np.mean(is_dark_by_day | is_lit_by_night))


def _dusk_error(light: np.ndarray, elevations: np.ndarray) -> float:
    """How badly the sun accounts for which frames are dark."""
    observed = np.clip((light - _DARK) / (_LIT - _DARK), 0, 1)
    expected = np.clip(0.5 + (elevations - _DUSK) / abs(_DUSK), 0, 1)
    return float(np.mean((observed - expected) ** 2))


def _hours_apart(offset: float, moments: Sequence[datetime]) -> float:
    stated = [(moment.utcoffset() or timedelta()) / timedelta(hours=1) for moment in moments]
    return float(np.abs((np.array(stated) - offset + 12) % 24 - 12).mean())


def _likeliest(offsets: np.ndarray, longitude: float) -> float:
    """Of offsets that fit equally well, UTC itself, or else the nearest to the local time."""
    if 0 in offsets:
        return 0.0
    return float(offsets[np.abs(offsets - longitude / 15).argmin()])
