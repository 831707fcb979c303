"""Labelled sets from a webcam folder: sunrise or sunset, and temperature."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.validation import check_positive
from ...images import Frame
from ..dataset import Dataset
from ..folders import child, existing_folder
from .cameras import Camera, Dropped, read_cameras, seconds, timed_frames, usable
from .clocks import solar_day, sun_elevation, sun_events, time_of_day, time_zone
from .weather import read_weather

TWILIGHT_DEGREES = 6
_MOST_UNLABELLED = 200  # per camera
_CANDIDATES = 3  # frames looked at for one event, in case the nearest is unusable


def load_sunrise_sunset(webcams: str | os.PathLike, tolerance: float = 30) -> Dataset:
    """The frame nearest each sunrise and sunset, within `tolerance` minutes, on days with both.

    Returns a Dataset: `images` (Frames whose `pair_id` is camera and solar day), `target`, `groups`
    (cameras), `is_train` (None without a split column), `unlabelled` (frames chosen only by a low
    sun, for `adapt`), `cameras`, `dropped` (counts by camera and reason) and `notes`.
    """
    check_positive("tolerance", tolerance)
    cameras, dropped = read_cameras(webcams), Dropped()
    images: list[Frame] = []
    unlabelled: list[Frame] = []
    for camera, folder in cameras.items():
        frames = timed_frames(camera, folder, dropped)
        place = camera.latitude, camera.longitude
        days = sorted({solar_day(frame.time, camera.longitude) for frame in frames if frame.time})
        events = {day: pair for day in days if (pair := sun_events(day, *place))}
        moments = [moment for pair in events.values() for moment in pair]
        nearest = _nearest_usable(camera, frames, moments, tolerance, dropped)
        kept = 0
        for day, sunrise, sunset in zip(events, nearest[::2], nearest[1::2]):
            if sunrise and sunset and sunrise is not sunset:
                images += [it.with_(pair_id=f"{camera.name}/{day}") for it in (sunrise, sunset)]
                kept += 1
        dropped.add(camera, "days without a frame at both sunrise and sunset", len(days) - kept)
        unlabelled += twilight_frames(camera, frames) if kept else []
    if not images:
        raise ValueError(
            f"{webcams}: no day has a frame within {tolerance} minutes of both sunrise and sunset. "
            f"Check zones and longitudes, or raise the tolerance. {' '.join(dropped.notes())}"
        )
    target = np.tile(["sunrise", "sunset"], len(images) // 2)
    return _dataset(images, target, list(cameras), dropped, [], unlabelled=unlabelled)


def twilight_frames(camera: Camera, frames: Sequence[Frame]) -> list[Frame]:
    """Frames with the sun near the horizon, with no regard to morning or evening."""
    place = camera.latitude, camera.longitude
    low = [
        it for it in frames if it.time and abs(sun_elevation(it.time, *place)) <= TWILIGHT_DEGREES
    ]
    chosen = np.random.default_rng(0).permutation(len(low))[:_MOST_UNLABELLED]
    return usable(camera, [low[index] for index in sorted(chosen)], Dropped())


def load_temperature(
    webcams: str | os.PathLike,
    weather: str | os.PathLike,
    hour: float | str = 11,
    tolerance: float = 30,
) -> Dataset:
    """A frame a day, at `hour` on its camera's clock, with the nearest reading in °C.

    A frame may lie `tolerance` minutes from the hour, and a reading as far from the frame. Returns
    a Dataset: `images` (Frames with `previous`, `scores` and `same_day`), `target`, `groups`,
    `cameras`, `dropped` and `notes`.
    """
    check_positive("tolerance", tolerance)
    clock, dropped, notes = time_of_day(hour), Dropped(), []
    images, target, cameras = [], [], []
    for camera, folder in read_cameras(webcams).items():
        records = child(existing_folder(weather), camera.name)
        readings, logger_clock = read_weather(records, camera, dropped) if records else ([], "")
        if not len(readings):
            notes.append(f"Left out {camera.name}: it has no weather readings.")
            continue
        notes.append(f"Readings for {camera.name} are on {logger_clock}.")
        frames = timed_frames(camera, folder, dropped)
        days = {day: list(each) for day, each in groupby(frames, _clock_day)}
        moments = [datetime.combine(day, clock, time_zone(camera.timezone)) for day in days]
        nearest = _nearest_usable(camera, frames, moments, tolerance, dropped)
        dropped.add(camera, f"days without a frame at {clock:%H:%M}", nearest.count(None))
        for frame, day in zip(nearest, days.values()):
            reading = frame and _reading(readings, frame, tolerance)
            if frame and reading:
                degrees = reading.pop("temperature")
                others = _same_day(frame, day, readings, degrees, tolerance)
                images.append(frame.with_(scores=reading, same_day=others))
                target.append(degrees)
            elif frame:
                dropped.add(camera, f"frames with no reading within {tolerance:g} minutes")
        cameras.append(camera)
    if not images:
        details = " ".join(notes + dropped.notes())
        raise ValueError(f"No frame of {webcams} has a reading in {weather}. {details}")
    # The split column holds out whole cameras, and here each camera has a model of its own.
    return _dataset(
        images,
        np.array(target),
        [replace(it, is_train=None) for it in cameras],
        dropped,
        notes,
        task="regress",
        per_camera=True,
    )


def _clock_day(frame: Frame) -> date:
    assert frame.time is not None
    return frame.time.date()


def _reading(readings: pd.DataFrame, frame: Frame, tolerance: float) -> dict[str, float] | None:
    stamps = readings.index.to_numpy()
    nearest = _within(stamps, seconds(frame), tolerance)[:1]
    return (
        dict(zip(readings.columns, readings.to_numpy()[nearest[0]].tolist())) if nearest else None
    )


def _same_day(
    frame: Frame, day: list[Frame], readings: pd.DataFrame, degrees: float, tolerance: float
) -> tuple[tuple[Frame, float], ...]:
    """The frame nearest each of the two hours before and after, and how much warmer it was."""
    times, others = np.array([seconds(other) for other in day]), []
    for hours in (-1, 1, -2, 2):
        for index in _within(times, seconds(frame) + timedelta(hours=hours).total_seconds(), 29)[
            :1
        ]:
            if reading := _reading(readings, day[index], tolerance):
                others.append((day[index].with_(previous=None), reading["temperature"] - degrees))
    return tuple(others)


def _within(times: np.ndarray, moment: float, minutes: float) -> list[int]:
    """Indices into sorted Unix times that lie near a moment, the nearest first."""
    start = np.searchsorted(times, moment - 60 * minutes)
    stop = np.searchsorted(times, moment + 60 * minutes, side="right")
    return (start + np.argsort(np.abs(times[start:stop] - moment), kind="stable")).tolist()


def _nearest_usable(
    camera: Camera, frames: list[Frame], moments: list[datetime], minutes: float, dropped: Dropped
) -> list[Frame | None]:
    times = np.array([seconds(frame) for frame in frames])
    candidates = [_within(times, moment.timestamp(), minutes)[:_CANDIDATES] for moment in moments]
    looked_at = [frames[index] for index in sorted({i for near in candidates for i in near})]
    good = set(usable(camera, looked_at, dropped))
    return [next((frames[i] for i in near if frames[i] in good), None) for near in candidates]


def _dataset(
    images: list[Frame],
    target: np.ndarray,
    cameras: list[Camera],
    dropped: Dropped,
    notes: list[str],
    **more: Any,
) -> Dataset:
    sides = {camera.name: camera.is_train for camera in cameras}
    groups = np.array([frame.camera for frame in images])
    return Dataset(
        images=images,
        target=target,
        groups=groups,
        is_train=None if None in sides.values() else np.array([sides[name] for name in groups]),
        cameras=cameras,
        dropped=dict(dropped),
        notes=notes + dropped.notes(),
        **more,
    )
