"""A camera's weather records, on the right clock and in °C."""

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cells import MISSING
from ..files import some
from ..tables import Table
from . import exports
from .cameras import Camera
from .climate import is_too_hot, odd_daily_peak
from .clocks import abbreviations, clock_change, is_local, on_clock, standard_time, time_zone
from .frames import Dropped

_CLOUD = {"mainly clear": 1 / 3, "mostly cloudy": 2 / 3, "clear": 0.0, "cloudy": 1.0}
_EVENTS = {"rain": "rain|drizzle", "fog": "fog", "snow": "snow"}
_UNDER_CLOUD = "rain|drizzle|fog|snow|ice|hail|sleet|thunder|shower|overcast"
_CLEAR_VISIBILITY = 50  # km
_HOTTEST = 60  # °C
_AGREE_WITHIN = 0.5  # °C
_YEARS = range(2000, 2040, 5)  # in which to look for the names of a clock
_SET_CLOCK = "Pass --weather-timezone, or give weather_timezone in cameras.csv"
_SET_UNIT = "Pass --weather-unit F or C, or give weather_unit in cameras.csv"


class _Column(NamedTuple):
    """A file's times or temperatures, and how they were understood."""

    values: np.ndarray
    origin: str
    is_assumed: bool


def read_weather(
    files: Sequence[str], camera: Camera, dropped: Dropped
) -> tuple[pd.DataFrame, str]:
    """Readings indexed by Unix time, and words for the clock and the unit that they were on.

    The columns are `temperature` and, where the files describe the sky, scores from 0 to 1.
    """
    if not files:
        return pd.DataFrame({"temperature": []}), ""
    parts, origins = zip(*(_read_file(path, camera) for path in files))
    readings = pd.concat(parts)
    dropped.add(camera, "readings with no clear time", int(readings.index.isna().sum()))
    readings = readings[readings.index.notna()]
    dropped.add(camera, "readings marked as missing", int(readings["temperature"].isna().sum()))
    readings = readings.dropna(subset="temperature").sort_index(kind="stable")
    _check_assumptions(readings, camera, files)
    by_time = readings["temperature"].groupby(level=0)
    agree = (by_time.transform("max") - by_time.transform("min") <= _AGREE_WITHIN).to_numpy()
    dropped.add(camera, "readings that contradict another", int((~agree).sum()))
    readings = readings[agree & ~readings.index.duplicated()]
    return readings.drop(columns=["assumed_clock", "assumed_unit"]), "; ".join(sorted(set(origins)))


def _read_file(path: str, camera: Camera) -> tuple[pd.DataFrame, str]:
    table = Table(path, exports.is_header, "time, temperature")
    stations = set(table.text(table.find("station", "location_id"))) - {""}
    if len(stations) > 1:
        raise ValueError(f"{path} has several stations, {some(sorted(stations))}: keep one.")
    export = exports.recognise(table)
    temperatures = _read_celsius(table, export, camera)
    times = _read_times(table, export, camera)
    columns = {
        "temperature": temperatures.values,
        **_read_sky(table),
        "assumed_clock": times.is_assumed,
        "assumed_unit": temperatures.is_assumed,
    }
    return pd.DataFrame(columns, times.values), f"on {times.origin}, in {temperatures.origin}"


def _check_assumptions(readings: pd.DataFrame, camera: Camera, files: Sequence[str]) -> None:
    unmarked = readings["temperature"][readings["assumed_unit"].to_numpy()]
    if len(unmarked) and is_too_hot(unmarked, camera.latitude):
        raise ValueError(
            f"{some(files)}: readings of up to {unmarked.max():g} are too hot for °C at that "
            f"latitude and season, and would fit °F. {_SET_UNIT}."
        )
    unzoned = readings["temperature"][readings["assumed_clock"].to_numpy()]
    peak = odd_daily_peak(unzoned, camera.longitude)
    if peak is not None:
        raise ValueError(
            f"{some(files)}: the days would be warmest at {round(peak) % 24}:00 by the sun, not in "
            f"the afternoon, so the readings are on another clock. {_SET_CLOCK}, such as UTC."
        )


def _read_celsius(table: Table, export: exports.Export, camera: Camera) -> _Column:
    name = exports.temperature_column(table)
    stated = exports.stated_unit(table)
    first = table.text(name)[0]
    if exports.unit_in_cell(first) and not any(map(str.isdigit, first)):  # A row of units.
        stated = exports.unit_in_cell(first)
        table.drop_first_row()
    given = camera.weather_unit.lstrip("°º")[:1].upper()
    default = stated or given or export.unit or "C"
    cells = table.text(name)
    unit_cells = table.text(table.find("unit", "units", "temperature_unit", "temp_unit"))
    own = [
        exports.unit_in_cell(cell) or exports.unit_in_cell(unit)
        for cell, unit in zip(cells, unit_cells)
    ]
    units = np.array([unit or default for unit in own])
    # NOAA writes * for a value that it could not take, and s after one that it suspects.
    values = table.numbers(name, unit=rf"{exports.UNIT_SUFFIX}|^\*|^.*\ds")
    values[(np.abs(values) >= 999) | (values <= -99)] = np.nan
    values = np.where(units == "F", (values - 32) / 1.8, values)
    if (values > _HOTTEST).any():
        row = int(np.argmax(values > _HOTTEST))
        raise table.error(row, f"{cells[row]} is too hot for °{units[row]}. {_SET_UNIT}.")
    is_known = np.isfinite(values)
    is_assumed = not (stated or given or all(unit for unit, known in zip(own, is_known) if known))
    origin = " and ".join(f"°{unit}" for unit in np.unique(units[is_known])) or f"°{default}"
    if is_assumed:
        origin += _assumed(export, export.unit)
    return _Column(values, origin, is_assumed)


def _assumed(export: exports.Export, documented: str) -> str:
    return f" (as usual for {export.name})" if documented else " (assumed)"


def _read_times(table: Table, export: exports.Export, camera: Camera) -> _Column:
    times = _clock_times(table, camera)
    known = [moment for moment in times if moment]
    if len(known) > 1 and not any(moment.hour or moment.minute for moment in known):
        raise ValueError(f"{table.path}: the readings have dates but no time of day.")
    if all(moment.tzinfo for moment in known):
        stamps = [moment.timestamp() if moment else np.nan for moment in times]
        return _Column(np.array(stamps), "their own offsets", is_assumed=False)
    stated = exports.stated_clock(table)
    default = stated or _given_clock(export, camera) or export.clock or camera.timezone
    own = table.text(table.find("timezone", "time_zone", "tz"))
    names = [name or default for name in own]
    zones = {name: _zone(table, name, camera, known[0].year) for name in set(names)}
    stamps = [_unix_time(table, row, times[row], zones[name]) for row, name in enumerate(names)]
    origin = " and ".join(
        f"{name}, {zone}" if name == exports.STANDARD_TIME else name
        for name, zone in sorted(zones.items())
    )
    is_assumed = not (stated or camera.weather_timezone or all(own))
    if is_assumed:
        origin = origin if export.clock else f"the camera's clock, {origin}"
        origin += _assumed(export, export.clock)
    return _Column(np.array(stamps), origin, is_assumed)


def _given_clock(export: exports.Export, camera: Camera) -> str:
    """For a publisher that keeps standard time, the user's zone says only whose."""
    return "" if export.clock == exports.STANDARD_TIME else camera.weather_timezone


def _clock_times(table: Table, camera: Camera) -> list[datetime | None]:
    columns = exports.time_columns(table)
    if len(columns) <= 2:
        zone = time_zone(camera.weather_timezone or camera.timezone)
        return table.times(*columns, offsets=abbreviations(zone, *_YEARS), is_log=True)
    parts = pd.DataFrame({name: table.numbers(name) for name in columns})
    parts["minute"] = np.nan_to_num(table.numbers("minute"))
    moments = pd.to_datetime(parts, errors="coerce")
    return [None if pd.isna(moment) else moment.to_pydatetime() for moment in moments]


def _zone(table: Table, name: str, camera: Camera, year: int) -> tzinfo:
    """A stated clock. Standard time and names such as PDT are understood from the camera's zone."""
    local = time_zone(camera.weather_timezone or camera.timezone)
    is_regional = name == exports.STANDARD_TIME
    offsets = abbreviations(local, year)
    if is_regional and (camera.weather_timezone or is_local(local, camera.longitude, year)):
        return standard_time(local, year)
    if name in offsets:
        return timezone(timedelta(seconds=offsets[name]))
    if set(name.split("/")) == set(offsets):
        return local
    try:
        return time_zone(name)
    except ValueError:
        if camera.weather_timezone:
            return local
    raise ValueError(
        f"{table.path} is on {name}, which the camera's clock, {camera.timezone}, does not tell. "
        f"{_SET_CLOCK}, with the station's zone."
    )


def _unix_time(table: Table, row: int, moment: datetime | None, zone: tzinfo) -> float:
    if moment is None:
        return np.nan
    change = clock_change(moment, zone)
    if change > 0:
        raise table.error(
            row,
            f"the clocks of {zone} skipped {moment}, so the logger keeps another time. "
            f"{_SET_CLOCK}, such as UTC-08:00.",
        )
    return np.nan if change else on_clock(moment, zone).timestamp()


def _read_sky(table: Table) -> dict[str, np.ndarray]:
    scores = {}
    if "weather" in table.names:
        words = pd.Series(table.text("weather")).str.lower()
        is_unknown = words.isin(MISSING)
        named = words.str.extract(f"({'|'.join(_CLOUD)})")[0].map(_CLOUD).to_numpy(float)
        # A record names the sky only when there is nothing else to say. Rain means cloud; smoke
        # and haze leave it unknown.
        scores["cloud"] = np.where(np.isnan(named) & words.str.contains(_UNDER_CLOUD), 1, named)
        for name, pattern in _EVENTS.items():
            scores[name] = np.where(is_unknown, np.nan, words.str.contains(pattern).to_numpy(float))
    if column := table.find("visibility_(km)", "visibility"):
        kilometres = table.numbers(column)
        clearness = np.minimum(kilometres / _CLEAR_VISIBILITY, 1)
        scores["visibility"] = np.where(kilometres >= 0, clearness, np.nan)
    return scores
