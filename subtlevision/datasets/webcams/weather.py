"""A camera's weather records, on the right clock and in °C."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path

import numpy as np
import pandas as pd

from ..folders import find_files
from ..tables import MISSING, Table
from .cameras import Camera, Dropped
from .clocks import clock_change, on_clock, time_zone

_TIME = re.compile(r"(date/?_?time|time|timestamp|date)(_?\(?(lst|utc|gmt|local)\)?)?")
_TEMPERATURE = re.compile(
    r"(?:air_)?temp(?:erature)?_?[(\[]?(?:°|º|deg(?:rees)?_?)?(c|f|celsius|fahrenheit)?[)\]]?"
)
_CLOUD = {"mainly clear": 1 / 3, "mostly cloudy": 2 / 3, "clear": 0.0, "cloudy": 1.0}
_EVENTS = {"rain": "rain|drizzle", "fog": "fog", "snow": "snow"}


def read_weather(folder: Path, camera: Camera, dropped: Dropped) -> tuple[pd.DataFrame, str]:
    """Readings indexed by Unix time, and the clock they were taken to be on.

    The columns are `temperature` and, where the files describe the sky, scores from 0 to 1.
    """
    parts, clocks = [], set()
    for path in find_files(folder, frozenset({".csv", ".tsv"})):
        table = Table(path, _is_header, "time, temperature")
        times, clock = _read_times(table, camera)
        parts.append(pd.DataFrame({"temperature": _celsius(table, camera), **_sky(table)}, times))
        clocks.add(clock)
    if not parts:
        return pd.DataFrame({"temperature": []}), ""
    readings = pd.concat(parts)
    dropped.add(camera, "readings with no clear time", int(readings.index.isna().sum()))
    readings = readings[readings.index.notna()]
    dropped.add(camera, "readings marked as missing", int(readings["temperature"].isna().sum()))
    readings = readings.dropna(subset="temperature").sort_index(kind="stable")
    by_time = readings["temperature"].groupby(level=0)
    agree = (by_time.transform("max") - by_time.transform("min") <= 0.5).to_numpy()
    dropped.add(camera, "readings that contradict another", int((~agree).sum()))
    return readings[agree & ~readings.index.duplicated()], " and ".join(sorted(clocks))


def _is_header(names: list[str]) -> bool:
    return all(any(map(pattern.fullmatch, names)) for pattern in (_TIME, _TEMPERATURE))


def _read_times(table: Table, camera: Camera) -> tuple[list[float], str]:
    columns = sorted(filter(_TIME.fullmatch, table.names), key=lambda name: (name[:4], -len(name)))
    times = table.times(*(columns[:2] if columns[0] == "date" else columns[:1]))
    known = [moment for moment in times if moment]
    if len(known) > 1 and not any(moment.hour or moment.minute for moment in known):
        raise ValueError(f"{table.path}: the readings have dates but no time of day.")
    zone, clock = _logger_clock(table, columns, camera, known[0] if known else datetime(2000, 1, 1))
    stamps = []
    for row, moment in enumerate(times):
        change = clock_change(moment, zone) if moment else 0
        if change > 0:
            raise table.error(
                row,
                f"the clocks of {zone} skipped {moment}, so the logger keeps another time. Give it "
                "in cameras.csv as weather_timezone, such as UTC-08:00.",
            )
        stamps.append(on_clock(moment, zone).timestamp() if moment and not change else np.nan)
    return stamps, "their own offsets" if all(moment.tzinfo for moment in known) else clock


def _logger_clock(
    table: Table, columns: list[str], camera: Camera, when: datetime
) -> tuple[tzinfo, str]:
    if re.search("utc|gmt", columns[0] if columns[0] != "date" else columns[-1]):
        return UTC, "UTC"
    name = camera.weather_timezone or camera.timezone
    zone = time_zone(name)
    is_environment_canada = "date/time" in table.names and "temp_(°c)" in table.names
    if not (is_environment_canada or "lst" in "".join(columns)):
        return zone, name if camera.weather_timezone else f"the camera's clock, {name} (assumed)"
    local = when.replace(tzinfo=zone)
    standard = (local.utcoffset() or timedelta()) - (local.dst() or timedelta())
    hours_from_sun = (standard / timedelta(hours=1) - camera.longitude / 15 + 12) % 24 - 12
    if abs(hours_from_sun) > 2.5 and not camera.weather_timezone:
        raise ValueError(
            f"{table.path} is on local standard time, which the camera's clock, {name}, does not "
            "tell. Give the station's zone in cameras.csv as weather_timezone."
        )
    return timezone(standard), f"local standard time, {timezone(standard)}"


def _celsius(table: Table, camera: Camera) -> np.ndarray:
    column = next(filter(None, map(_TEMPERATURE.fullmatch, table.names)))
    values = table.numbers(column[0], unit="[°º]?[CF]?")
    values[np.abs(values) >= 999] = np.nan
    values[values <= -99] = np.nan
    stated = (column[1] or camera.weather_unit.lstrip("°º"))[:1].lower()
    if stated not in ("", "c", "f"):
        raise ValueError(f"weather_unit must be C or F, not {camera.weather_unit!r}.")
    cells, units = table.text(column[0]), table.text(table.find("unit", "units"))
    suffixes = [re.search("[cf]?$", (a + b).lower()) for a, b in zip(cells, units)]
    is_fahrenheit = [((suffix and suffix[0]) or stated) == "f" for suffix in suffixes]
    values = np.where(is_fahrenheit, (values - 32) / 1.8, values)
    if (values > 60).any():
        row = int(np.argmax(values > 60))
        raise table.error(
            row, f"{cells[row]} is too hot for °C. For °F, name the column temperature_f."
        )
    return values


def _sky(table: Table) -> dict[str, np.ndarray]:
    scores = {}
    if "weather" in table.names:
        words = pd.Series(table.text("weather")).str.lower()
        unknown = words.isin(MISSING)
        sky = words.str.extract(f"({'|'.join(_CLOUD)})")[0].map(_CLOUD)
        # A record names the sky only when nothing falls from it.
        scores["cloud"] = np.where(unknown, np.nan, sky.fillna(1.0).to_numpy(float))
        for name, pattern in _EVENTS.items():
            scores[name] = np.where(unknown, np.nan, words.str.contains(pattern).to_numpy(float))
    if column := table.find("visibility_(km)", "visibility"):
        kilometres = table.numbers(column)
        scores["visibility"] = np.where(kilometres >= 0, np.minimum(kilometres / 50, 1), np.nan)
    return scores
