"""Cameras: the rows of cameras.csv, or one that options describe."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path

import numpy as np

from ...images import Frame, time_in_exif, time_in_name
from ..files import child, existing_folder
from ..sides import read_sides
from ..tables import Table
from .clocks import is_local, on_clock, time_zone

type Location = str | Sequence[float]
type Crop = str | Sequence[int]

_NAME = ("camera", "name")
_LATITUDE = ("latitude", "lat")
_LONGITUDE = ("longitude", "lon", "long", "lng")
_TIMEZONE = ("timezone", "time_zone", "tz")
_CROPS = ("crop_left", "crop_top", "crop_right", "crop_bottom")


@dataclass(frozen=True)
class Camera:
    """A fixed camera.

    Parameters
    ----------
    name : str
        Also the name of its folder.
    latitude, longitude : float
        Degrees north and east.
    timezone : str
        The clock that its frames are named by, as "America/Vancouver" or "UTC-05:00".
    crop_top, crop_bottom, crop_left, crop_right : int, default=0
        Pixels to cut from each edge, where a burnt-in clock would give the label away.
    is_train : bool, optional
        Its side of a given split.
    weather_timezone, weather_unit : str, default=""
        The clock of its weather files, and "C" or "F", where they do not say.
    """

    name: str
    latitude: float
    longitude: float
    timezone: str
    crop_top: int = 0
    is_train: bool | None = None
    weather_timezone: str = ""
    weather_unit: str = ""
    crop_bottom: int = 0
    crop_left: int = 0
    crop_right: int = 0

    @property
    def crop(self) -> tuple[int, int, int | None, int | None] | None:
        """The four margins as a `Frame.crop`."""
        if not (self.crop_left or self.crop_top or self.crop_right or self.crop_bottom):
            return None
        return self.crop_left, self.crop_top, -self.crop_right or None, -self.crop_bottom or None

    def local_zone(self, year: int) -> tzinfo:
        """Its own clock; or, if that is far from the sun as UTC may be, its longitude's hour."""
        zone = time_zone(self.timezone)
        if is_local(zone, self.longitude, year):
            return zone
        return timezone(timedelta(hours=round(self.longitude / 15)))

    def frame(self, path: str, moment: datetime | None = None) -> Frame:
        """A raw file with this camera's name and crop, and its time in `local_zone`."""
        moment = moment or time_of_file(path)
        if moment is not None:
            moment = on_clock(moment, time_zone(self.timezone))
            moment = moment.astimezone(self.local_zone(moment.year))
        return Frame(path, camera=self.name, time=moment, crop=self.crop)


def time_of_file(path: str) -> datetime | None:
    """EXIF with an offset, else the name, else EXIF on the camera's clock."""
    in_exif = time_in_exif(path)
    in_name = time_in_name(path)
    if in_name is None or (in_exif is not None and in_exif.tzinfo):
        return in_exif
    is_from_pixel_phone = os.path.basename(path).startswith("PXL_")
    return in_name.replace(tzinfo=UTC) if is_from_pixel_phone else in_name


def find_cameras(
    folder: str | os.PathLike,
    location: Location | None,
    timezone: str | None,
    crop: Crop | None,
) -> dict[Camera, Path]:
    """Each camera with its folder: those in cameras.csv, or the one that the options describe."""
    root = existing_folder(folder)
    if location is None and timezone is None and crop is None:
        return read_cameras(root)
    if child(root, "cameras.csv"):
        raise ValueError(f"{root} has a cameras.csv: give locations, zones and crops there.")
    if location is None or timezone is None:
        raise ValueError(f"{root}: one camera needs both --location LAT,LON and --timezone ZONE.")
    latitude, longitude = _numbers("--location", location, "LAT,LON")
    margins = _numbers("--crop", "0,0,0,0" if crop is None else crop, "LEFT,TOP,RIGHT,BOTTOM")
    camera = Camera(root.resolve().name, latitude, longitude, timezone)
    return {checked(_with_margins(camera, margins)): root}


def _numbers(option: str, given: str | Sequence[float], form: str) -> list[float]:
    try:
        numbers = [float(part) for part in (given.split(",") if isinstance(given, str) else given)]
    except ValueError:
        numbers = []
    if len(numbers) != len(form.split(",")):
        raise ValueError(f"{option} must be the numbers {form}, not {given!r}.")
    return numbers


def _with_margins(camera: Camera, margins: Sequence[float]) -> Camera:
    for name, margin in zip(_CROPS, margins):
        if not margin >= 0 or margin % 1:
            raise ValueError(f"{name} must be a number of pixels, not {margin:g}.")
    left, top, right, bottom = map(int, margins)
    return replace(camera, crop_left=left, crop_top=top, crop_right=right, crop_bottom=bottom)


def checked(camera: Camera) -> Camera:
    """The camera, or an error that names its wrong value."""
    if not (abs(camera.latitude) <= 90 and abs(camera.longitude) <= 180):
        raise ValueError(
            f"{camera.latitude}, {camera.longitude} is not a latitude and longitude in degrees."
        )
    time_zone(camera.timezone)
    if camera.weather_timezone:
        time_zone(camera.weather_timezone)
    if camera.weather_unit.lstrip("°º")[:1].upper() not in ("", "C", "F"):
        raise ValueError(f"weather_unit must be C or F, not {camera.weather_unit!r}.")
    return camera


def read_cameras(webcams: str | os.PathLike) -> dict[Camera, Path]:
    """The cameras in cameras.csv, each with its folder."""
    root = existing_folder(webcams)
    path = child(root, "cameras.csv")
    if path is None:
        raise FileNotFoundError(
            f"{root}: a webcam folder needs a cameras.csv. For one camera's frames, pass "
            "--location LAT,LON and --timezone ZONE."
        )
    table = Table(path, _is_header, "camera, latitude, longitude, timezone")
    names = table.text(table.find(*_NAME), required=True)
    latitudes = table.numbers(table.find(*_LATITUDE), unit="°")
    longitudes = table.numbers(table.find(*_LONGITUDE), unit="°")
    zones = table.text(table.find(*_TIMEZONE), required=True)
    margins = np.nan_to_num([table.numbers(name, unit="px") for name in _CROPS]).T
    sides = read_sides(table)
    weather_zones = table.text("weather_timezone")
    weather_units = table.text("weather_unit")
    cameras: dict[Path, Camera] = {}
    for row, name in enumerate(names):
        folder = child(root, name)
        if folder is None or not folder.is_dir():
            raise table.error(row, f"the camera {name!r} has no folder in {root}.")
        if folder in cameras:
            raise table.error(row, f"the camera {name!r} is listed twice.")
        camera = Camera(
            name=folder.name,
            latitude=float(latitudes[row]),
            longitude=float(longitudes[row]),
            timezone=zones[row],
            is_train=None if sides is None else bool(sides[row]),
            weather_timezone=weather_zones[row],
            weather_unit=weather_units[row],
        )
        try:
            cameras[folder] = checked(_with_margins(camera, margins[row]))
        except ValueError as error:
            raise table.error(row, str(error)) from None
    return {camera: folder for folder, camera in cameras.items()}


def _is_header(names: list[str]) -> bool:
    required = (_NAME, _LATITUDE, _LONGITUDE, _TIMEZONE)
    return all(set(spellings) & set(names) for spellings in required)
