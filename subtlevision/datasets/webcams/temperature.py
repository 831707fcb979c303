"""Frames with the temperature at their time."""

import os
from dataclasses import replace
from datetime import datetime, time
from itertools import groupby
from pathlib import Path

import pandas as pd

from ..._utils.validation import check_positive
from ...images import Frame
from ..dataset import Dataset
from ..files import child, find_files
from .cameras import Camera, Crop, Location, checked, find_cameras
from .clocks import time_of_day
from .daylight import check_clock
from .frames import (
    Dropped,
    moment_of,
    nearest_usable,
    source_files,
    timed_frames,
    unix_times,
    usable,
    within,
)
from .sun import sun_elevation
from .weather import read_weather

_WEATHER_FILES = (".csv", ".tsv", ".csv.gz")
_NEIGHBOURING_HOURS = (-1, 1, -2, 2)
_NEIGHBOUR_WITHIN = 29  # minutes, so that no frame serves two hours


def load_temperature(
    webcams: str | os.PathLike,
    weather: str | os.PathLike,
    hour: float | str | None = 11,
    tolerance: float = 30,
    *,
    location: Location | None = None,
    timezone: str | None = None,
    crop: Crop | None = None,
    weather_timezone: str | None = None,
    weather_unit: str | None = None,
    trust_clock: bool = False,
) -> Dataset:
    """Give frames the nearest reading, in °C.

    Parameters
    ----------
    webcams, location, timezone, crop, trust_clock
        As for `load_sunrise_sunset`.
    weather : path
        A folder with a folder of files for each camera. For one camera, also its file or folder.
    hour : float, "HH:MM" or None, default=11
        The local time at which a frame is taken from each day. None takes every frame in which
        the sun is up.
    tolerance : float, default=30
        How many minutes a frame may lie from the hour, and a reading from the frame.
    weather_timezone, weather_unit : str, optional
        The readings' clock, and "C" or "F", where neither the files nor cameras.csv say.

    Returns
    -------
    Dataset
        It is `per_camera`. The Frames have `previous` and `scores`; with `hour`, `same_day` too.
    """
    check_positive("tolerance", tolerance)
    clock = None if hour is None else time_of_day(hour)
    folders = find_cameras(webcams, location, timezone, crop)
    sources = source_files(Path(webcams), folders)
    dropped = Dropped()
    notes = []
    cameras = []
    labelled = []
    for camera, folder in folders.items():
        camera = _for_weather(camera, weather_timezone, weather_unit)
        files = _weather_files(Path(weather), camera, is_alone=len(folders) == 1)
        sources += files
        readings, origin = read_weather(files, camera, dropped)
        if readings.empty:
            notes.append(f"Left out {camera.name}: it has no weather readings.")
            continue
        notes.append(f"Readings for {camera.name} are {origin}.")
        frames = timed_frames(camera, folder, dropped)
        if not trust_clock:
            check_clock(camera, frames)
        labelled += _labelled(camera, frames, readings, clock, tolerance, dropped)
        cameras.append(camera)
    notes += dropped.notes()
    if not labelled:
        raise ValueError(f"No frame of {webcams} has a reading in {weather}. {' '.join(notes)}")
    images, target = zip(*labelled)
    return Dataset(
        images=images,
        target=target,
        task="regress",
        groups=[frame.camera for frame in images],
        per_camera=True,
        cameras=cameras,
        dropped=dropped,
        notes=notes,
        sources=sources,
    )


def _for_weather(camera: Camera, zone: str | None, unit: str | None) -> Camera:
    camera = replace(
        camera,
        is_train=None,  # The split column holds out whole cameras; here each has its own model.
        weather_timezone=camera.weather_timezone or zone or "",
        weather_unit=camera.weather_unit or unit or "",
    )
    return checked(camera)


def _weather_files(weather: Path, camera: Camera, is_alone: bool) -> list[str]:
    if not weather.exists():
        raise FileNotFoundError(f"{weather}: no such file or folder.")
    if weather.is_file():
        if not is_alone:
            raise ValueError(f"{weather}: several cameras need a folder with a folder for each.")
        return [str(weather)]
    if own := child(weather, camera.name):
        return find_files(own, _WEATHER_FILES)
    files = find_files(weather, _WEATHER_FILES) if is_alone else []
    return [path for path in files if Path(path).parent == weather]  # Not another camera's.


def _labelled(
    camera: Camera,
    frames: list[Frame],
    readings: pd.DataFrame,
    clock: time | None,
    tolerance: float,
    dropped: Dropped,
) -> list[tuple[Frame, float]]:
    log = _Log(readings, tolerance)
    if clock is None:
        chosen = dict.fromkeys(_daylight_frames(camera, frames, dropped), None)
    else:
        chosen = _daily_frames(camera, frames, clock, tolerance, dropped)
    labelled = []
    for frame, day in chosen.items():
        scores = log.nearest(frame)
        if scores is None:
            dropped.add(camera, f"frames with no reading within {tolerance:g} minutes")
            continue
        degrees = scores.pop("temperature")
        same_day = _same_day(frame, day, log, degrees) if day else ()
        labelled.append((frame.with_(scores=scores, same_day=same_day), degrees))
    return labelled


def _daylight_frames(camera: Camera, frames: list[Frame], dropped: Dropped) -> list[Frame]:
    place = camera.latitude, camera.longitude
    lit = [frame for frame in frames if sun_elevation(moment_of(frame), *place) > 0]
    dropped.add(camera, "frames with the sun down", len(frames) - len(lit))
    return usable(camera, lit, dropped)


def _daily_frames(
    camera: Camera, frames: list[Frame], clock: time, tolerance: float, dropped: Dropped
) -> dict[Frame, list[Frame] | None]:
    """Each day's frame at the hour, with all the frames of that day."""
    days = {day: list(each) for day, each in groupby(frames, lambda frame: moment_of(frame).date())}
    moments = [datetime.combine(day, clock, camera.local_zone(day.year)) for day in days]
    nearest = nearest_usable(camera, frames, moments, tolerance, dropped)
    dropped.add(camera, f"days without a frame at {clock:%H:%M}", nearest.count(None))
    return {frame: day for frame, day in zip(nearest, days.values()) if frame}


class _Log:
    """Readings to look up by time."""

    def __init__(self, readings: pd.DataFrame, tolerance: float) -> None:
        self.times = readings.index.to_numpy()
        self.names = list(readings.columns)
        self.values = readings.to_numpy()
        self.tolerance = tolerance

    def nearest(self, frame: Frame) -> dict[str, float] | None:
        rows = within(self.times, moment_of(frame).timestamp(), self.tolerance)
        return dict(zip(self.names, self.values[rows[0]].tolist())) if rows else None


def _same_day(
    frame: Frame, day: list[Frame], log: _Log, degrees: float
) -> tuple[tuple[Frame, float], ...]:
    """The frame nearest each of the two hours before and after, and how much warmer it was."""
    times = unix_times(day)
    others = []
    for hours in _NEIGHBOURING_HOURS:
        near = within(times, moment_of(frame).timestamp() + 3600 * hours, _NEIGHBOUR_WITHIN)
        if near and (reading := log.nearest(day[near[0]])):
            others.append((day[near[0]].with_(previous=None), reading["temperature"] - degrees))
    return tuple(others)
