"""Sunrise against sunset."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from ..._utils.validation import check_positive
from ...images import Frame
from ..dataset import Dataset
from .cameras import Camera, Crop, Location, find_cameras
from .daylight import check_clock
from .frames import Dropped, moment_of, nearest_usable, source_files, timed_frames, usable
from .sun import is_polar_day, solar_day, sun_elevation, sun_events

EVENTS = ("sunrise", "sunset")
TWILIGHT_DEGREES = 6
_MOST_UNLABELLED = 200  # per camera
_INCOMPLETE = "days without a frame at both sunrise and sunset"


def load_sunrise_sunset(
    webcams: str | os.PathLike,
    tolerance: float = 30,
    *,
    location: Location | None = None,
    timezone: str | None = None,
    crop: Crop | None = None,
    trust_clock: bool = False,
) -> Dataset:
    """Take the frame nearest each sunrise and each sunset, on the days that have both.

    Parameters
    ----------
    webcams : folder
        It holds cameras.csv and a folder for each camera, or the frames of one camera.
    tolerance : float, default=30
        How many minutes a frame may lie from its event.
    location : (latitude, longitude) or "LAT,LON", optional
        For one camera: degrees north and east.
    timezone : str, optional
        For one camera: the clock that its frames are named by.
    crop : (left, top, right, bottom) or "L,T,R,B", optional
        For one camera: pixels to cut from each edge.
    trust_clock : bool, default=False
        Whether to accept a clock that the frames' brightness contradicts.

    Returns
    -------
    Dataset
        `groups` are the cameras, a Frame's `pair_id` is its camera and solar day, and `unlabelled`
        has frames that were chosen only by a low sun, for `adapt`.
    """
    check_positive("tolerance", tolerance)
    cameras = find_cameras(webcams, location, timezone, crop)
    dropped = Dropped()
    images: list[Frame] = []
    unlabelled: list[Frame] = []
    for camera, folder in cameras.items():
        frames = timed_frames(camera, folder, dropped)
        if not trust_clock:
            check_clock(camera, frames)
        if pairs := _daily_pairs(camera, frames, tolerance, dropped):
            images += pairs
            unlabelled += twilight_frames(camera, frames)
    if not images:
        has_events = any(reason == _INCOMPLETE for _, reason in dropped)
        advice = "Check zones and longitudes, or raise the tolerance. " if has_events else ""
        raise ValueError(
            f"{webcams}: no day has a frame within {tolerance} minutes of both sunrise and sunset. "
            f"{advice}{' '.join(dropped.notes())}"
        )
    sides = {camera.name: camera.is_train for camera in cameras}
    groups = [str(frame.camera) for frame in images]
    return Dataset(
        images=images,
        target=np.tile(EVENTS, len(images) // 2),
        groups=groups,
        is_train=None if None in sides.values() else [sides[name] for name in groups],
        unlabelled=unlabelled,
        cameras=list(cameras),
        dropped=dropped,
        notes=dropped.notes(),
        sources=source_files(Path(webcams), cameras),
    )


def sun_table(
    webcams: str | os.PathLike,
    location: Location | None = None,
    timezone: str | None = None,
    tolerance: float = 30,
    *,
    trust_clock: bool = False,
) -> pd.DataFrame:
    """Say where the sun stood in each frame.

    Parameters
    ----------
    webcams, location, timezone, tolerance, trust_clock
        As for `load_sunrise_sunset`.

    Returns
    -------
    DataFrame
        `image`, `time` in ISO 8601 with its offset, `elevation` in degrees, and `event`: "sunrise"
        or "sunset" for the usable frame nearest each, else empty. `attrs["notes"]` says which
        frames were dropped.
    """
    check_positive("tolerance", tolerance)
    dropped = Dropped()
    rows = []
    for camera, folder in find_cameras(webcams, location, timezone, None).items():
        frames = timed_frames(camera, folder, dropped)
        if not trust_clock:
            check_clock(camera, frames)
        nearest = _event_frames(camera, frames, tolerance, Dropped()).values()
        events = {frame: event for pair in nearest for frame, event in zip(pair, EVENTS)}
        for frame in frames:
            moment = moment_of(frame)
            elevation = sun_elevation(moment, camera.latitude, camera.longitude)
            rows.append(
                (frame.path, moment.isoformat(), round(elevation, 2), events.get(frame, ""))
            )
    if not rows:
        raise ValueError(f"{webcams}: found no frame with a time. {' '.join(dropped.notes())}")
    table = pd.DataFrame(rows, columns=["image", "time", "elevation", "event"])
    table.attrs["notes"] = dropped.notes()
    return table


def _event_frames(
    camera: Camera, frames: list[Frame], tolerance: float, dropped: Dropped
) -> dict[date, tuple[Frame | None, Frame | None]]:
    """For each solar day on which the sun rises and sets, the frame nearest each event."""
    place = camera.latitude, camera.longitude
    events = {}
    for day in sorted({solar_day(moment_of(frame), camera.longitude) for frame in frames}):
        if pair := sun_events(day, *place):
            events[day] = pair
        elif is_polar_day(day, *place):
            dropped.add(camera, "polar days, on which the sun does not set")
        else:
            dropped.add(camera, "polar nights, in which the sun does not rise")
    moments = [moment for pair in events.values() for moment in pair]
    nearest = nearest_usable(camera, frames, moments, tolerance, dropped)
    return dict(zip(events, zip(nearest[::2], nearest[1::2])))


def _daily_pairs(
    camera: Camera, frames: list[Frame], tolerance: float, dropped: Dropped
) -> list[Frame]:
    """Sunrise, sunset, sunrise and so on."""
    pairs = []
    for day, (sunrise, sunset) in _event_frames(camera, frames, tolerance, dropped).items():
        if sunrise and sunset and sunrise is not sunset:
            pairs += [frame.with_(pair_id=f"{camera.name}/{day}") for frame in (sunrise, sunset)]
        else:
            dropped.add(camera, _INCOMPLETE)
    return pairs


def twilight_frames(camera: Camera, frames: Sequence[Frame]) -> list[Frame]:
    """Frames with the sun near the horizon, with no regard to morning or evening."""
    place = camera.latitude, camera.longitude
    low = [
        frame
        for frame in frames
        if abs(sun_elevation(moment_of(frame), *place)) <= TWILIGHT_DEGREES
    ]
    chosen = np.random.default_rng(0).permutation(len(low))[:_MOST_UNLABELLED]
    return usable(camera, [low[index] for index in sorted(chosen)], Dropped())
