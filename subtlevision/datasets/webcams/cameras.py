"""A webcam folder: its cameras, their timed frames, and which frames are unusable."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from ..._utils.parallel import map_each
from ...images import Frame, ImageError, load_resized, time_in_exif, time_in_name
from ..folders import child, existing_folder, find_files
from ..labels import read_sides
from ..tables import Table
from .clocks import clock_change, on_clock, time_zone

PREVIOUS_FRAMES = 3
_COLUMNS = (
    ("camera", "name"),
    ("latitude", "lat"),
    ("longitude", "lon", "long", "lng"),
    ("timezone", "time_zone", "tz"),
)


@dataclass(frozen=True)
class Camera:
    """A row of cameras.csv."""

    name: str
    latitude: float
    longitude: float
    timezone: str
    crop_top: int = 0
    is_train: bool | None = None
    weather_timezone: str = ""
    weather_unit: str = ""

    def frame(self, path: str, moment: datetime | None = None) -> Frame:
        """A raw file with this camera's crop and clock."""
        moment = moment or time_in_name(path) or time_in_exif(path)
        return Frame(
            path,
            camera=self.name,
            time=moment and on_clock(moment, time_zone(self.timezone)),
            crop=(0, self.crop_top, None, None) if self.crop_top else None,
        )


class Dropped(Counter[tuple[str, str]]):
    """Counts by camera and reason."""

    def add(self, camera: Camera, reason: str, count: int = 1) -> None:
        if count:
            self[camera.name, reason] += count

    def notes(self) -> list[str]:
        reasons: dict[str, list[str]] = {}
        for (camera, reason), count in self.items():
            reasons.setdefault(camera, []).append(f"{reason}: {count}")
        return [f"Dropped from {camera}: {'; '.join(each)}." for camera, each in reasons.items()]


def read_cameras(webcams: str | os.PathLike) -> dict[Camera, Path]:
    """The cameras in cameras.csv, each with its folder."""
    root = existing_folder(webcams)
    path = child(root, "cameras.csv")
    if path is None:
        raise FileNotFoundError(f"{root}: a webcam folder needs a cameras.csv.")
    table = Table(
        path,
        lambda names: all(set(spellings) & set(names) for spellings in _COLUMNS),
        "camera, latitude, longitude, timezone",
    )
    name, latitude, longitude, zone = (table.find(*spellings) for spellings in _COLUMNS)
    places = zip(table.numbers(latitude, "°"), table.numbers(longitude, "°"))
    zones = zip(table.text(zone, True), table.text("weather_timezone"))
    crops, sides = np.nan_to_num(table.numbers("crop_top", "px")), read_sides(table)
    units, cameras = table.text("weather_unit"), dict[Camera, Path]()
    for row, (label, (north, east), clocks) in enumerate(
        zip(table.text(name, True), places, zones)
    ):
        folder = child(root, label)
        if folder is None or not folder.is_dir():
            raise table.error(row, f"the camera {label!r} has no folder in {root}.")
        if folder in cameras.values():
            raise table.error(row, f"the camera {label!r} is listed twice.")
        if not (abs(north) <= 90 and abs(east) <= 180):
            raise table.error(row, f"{north}, {east} is not a latitude and longitude in degrees.")
        if crops[row] < 0 or crops[row] % 1:
            raise table.error(row, f"crop_top must be a number of pixels, not {crops[row]}.")
        try:
            list(map(time_zone, filter(None, clocks)))
        except ValueError as error:
            raise table.error(row, str(error)) from None
        side = None if sides is None else bool(sides[row])
        place = folder.name, float(north), float(east), clocks[0]
        cameras[Camera(*place, int(crops[row]), side, clocks[1], units[row])] = folder
    return cameras


def seconds(frame: Frame) -> float:
    assert frame.time is not None
    return frame.time.timestamp()


def timed_frames(camera: Camera, folder: Path, dropped: Dropped) -> list[Frame]:
    """A camera's frames in order of time, each with those before it. No image is decoded."""
    frames, zone = [], time_zone(camera.timezone)
    for path in find_files(folder):
        if "ir" in Path(path).stem.lower().replace("-", "_").split("_"):
            dropped.add(camera, "infrared twins")
        elif (moment := time_in_name(path) or time_in_exif(path)) is None:
            dropped.add(camera, "no time in the name or EXIF")
        elif clock_change(moment, zone):
            dropped.add(camera, "unclear hour, at a change of the clocks")
        else:
            frames.append(camera.frame(path, moment))
    frames.sort(key=seconds)
    times = [seconds(frame) for frame in frames]
    return [
        frame.with_(previous=tuple(frames[max(0, first - PREVIOUS_FRAMES) : first][::-1]))
        for frame, first in zip(frames, np.searchsorted(times, times))
    ]


def usable(camera: Camera, frames: Sequence[Frame], dropped: Dropped) -> list[Frame]:
    """Frames in order of time, less the unreadable, the blank and a frozen camera's repeats."""
    involved = {it.path: it for frame in frames for it in (*(frame.previous or ())[:1], frame)}
    small = dict(
        zip(involved, map_each(_small, [*involved.values()], camera.name) if frames else [])
    )
    kept: list[Frame] = []
    seen = set()
    for frame in frames:
        pixels = small[frame.path]
        before = [small[it.path] for it in (*(frame.previous or ())[:1], *kept[-1:])]
        if pixels is None:
            dropped.add(camera, "unreadable")
        elif pixels.std(axis=(0, 1)).max() < 1.5:
            dropped.add(camera, "blank")
        elif pixels.tobytes() in seen or any(_is_repeat(pixels, other) for other in before):
            dropped.add(camera, "repeats of a frozen camera")
        else:
            kept.append(frame)
            seen.add(pixels.tobytes())
    return kept


def _small(frame: Frame) -> np.ndarray | None:
    try:
        return load_resized(frame, 32, 32)
    except ImageError:
        return None


def _is_repeat(pixels: np.ndarray, other: np.ndarray | None) -> bool:
    """The same picture, but for a new time stamp or a second compression."""
    if other is None:
        return False
    change = np.abs(pixels.astype(np.int16) - other).max(axis=2)
    return bool((change > 0).mean() < 0.1 or (change.max() <= 1 and (change > 0).mean() < 0.5))
