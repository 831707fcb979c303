"""The layouts of weather files, and what a file says of its own clock and unit."""

import re
from dataclasses import dataclass
from datetime import timedelta, timezone

from ..tables import Table, plain_name

STANDARD_TIME = "local standard time"
UNIT_SUFFIX = r"[°º]?\s*[CF]?"

_TIME = re.compile(
    r"(?:date/?_?time|timestamp|time|date|valid)(?:,?_?[(\[].+[)\]]|,?_(?:utc|gmt).*|_lst|_local)?"
)
_DATE_PARTS = ("year", "month", "day", "hour")
_TEMPERATURE = re.compile(
    r"""
    (?:ch:_?\d+_)? (?:air_?)? temp(?:erature)? (?:_2m)?
    ,?_? [(\[]? (?:°|º|\*|deg(?:rees)?_?)? (?P<unit>c|f|celsius|fahrenheit)? _?[)\]]?
    (?:_\(lgr.*)?  # HOBOware adds the logger's serial number.
    """,
    re.VERBOSE,
)
_FIXED_COLUMNS = {"tmpc": "C", "tmpf": "F", "hourlydrybulbtemperature": ""}
_OFFSET = r"(?:UTC|GMT)(?:\s*[+−-]?\d{1,2}(?::?\d\d)?)?"
_REGION = "Africa|America|Antarctica|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc|US|Canada"
_ABBREVIATION = r"[A-Z]{1,2}[SDE]T"
_ZONE = rf"(?i:{_OFFSET}|(?:{_REGION})(?:/[\w+-]+)+)|{_ABBREVIATION}(?:/{_ABBREVIATION})?"
_ZONE_IN_TITLE = re.compile(rf"(?<![A-Za-z])({_ZONE})(?![A-Za-z])")
_ZONE_IN_REMARK = re.compile(
    rf"(?i:\btime(?:s|stamps?|[ _]?zone)?\b|\btz\b)\D*?(?<![A-Za-z])({_ZONE})(?![A-Za-z])"
)
_UNIT = r"(?:[°º]\s*|\bdeg(?:rees)?[ _]?)([CF])\b|\b(C)elsius|\b(F)ahrenheit"
_UNIT_IN_REMARK = re.compile(rf"{_UNIT}|\bunits?\W+([CF])\b", re.IGNORECASE)
_UNIT_IN_CELL = re.compile(rf"{_UNIT}|(?<![a-z])([CF])$", re.IGNORECASE)


@dataclass(frozen=True)
class Export:
    """A known layout, with the clock and the unit that its publisher documents."""

    name: str = ""
    clock: str = ""
    unit: str = ""


def is_header(names: list[str]) -> bool:
    """Whether a row names a time and a temperature."""
    has_time = any(map(_TIME.fullmatch, names)) or set(_DATE_PARTS) <= set(names)
    return has_time and bool(_temperature_columns(names))


def _temperature_columns(names: list[str]) -> list[str]:
    return [name for name in names if name in _FIXED_COLUMNS or _TEMPERATURE.fullmatch(name)]


def temperature_column(table: Table) -> str:
    """The first column of air temperatures."""
    return _temperature_columns(table.names)[0]


def time_columns(table: Table) -> tuple[str, ...]:
    """One column of dates with times; a date and a time; or a year, month, day and hour."""
    names = list(filter(_TIME.fullmatch, table.names))
    dates = [name for name in names if re.fullmatch(r"date(?!/?_?time).*", name)]
    whole = [name for name in names if name.startswith("date") and name not in dates]
    others = [name for name in names if not name.startswith("date")]
    if whole:
        return (whole[0],)
    return (*dates[:1], *others[:1]) or _DATE_PARTS


def recognise(table: Table) -> Export:
    """Which known layout a table has. Open-Meteo and HOBO state everything in the file."""
    names = set(table.names)
    if "hourlydrybulbtemperature" in names:
        # Version 2 is metric, and names stations as USW00094728 where version 1 has digits.
        is_version_2 = table.text("station")[0][:2].isalpha()
        return Export("NOAA LCD", STANDARD_TIME, "C" if is_version_2 else "F")
    if "valid" in names and names & {"tmpf", "tmpc"}:
        return Export("Iowa ASOS", "UTC")
    if "temp" in names and names & {"dwpt", "rhum", "temp_source"}:
        return Export("Meteostat", "UTC", "C")
    if {"date/time", "temp_(°c)"} <= names:
        return Export("Environment Canada", STANDARD_TIME, "C")
    return Export()


def stated_clock(table: Table) -> str:
    """The zone that the time columns' titles or the remarks give, if any."""
    titles = " ".join(table.title(name) for name in time_columns(table))
    if re.search(r"(?<![a-z])lst(?![a-z])", titles, re.IGNORECASE):
        return STANDARD_TIME
    if found := _ZONE_IN_TITLE.search(titles):
        return found[1]
    for header, values in zip(table.remarks, table.remarks[1:]):
        # Open-Meteo keeps this one offset all year, whatever zone it names beside it.
        if seconds := dict(zip(map(plain_name, header), values)).get("utc_offset_seconds"):
            return _offset_name(seconds)
    for remark in map(" ".join, table.remarks):
        if STANDARD_TIME in remark.casefold():
            return STANDARD_TIME
        if found := _ZONE_IN_REMARK.search(remark):
            return found[1]
    return ""


def _offset_name(seconds: str) -> str:
    try:
        return str(timezone(timedelta(seconds=float(seconds.replace(",", ".")))))
    except ValueError, OverflowError:
        return f"an offset of {seconds!r}"  # Which no zone is called, so the user is asked.


def stated_unit(table: Table) -> str:
    """The "C" or "F" that the temperature's title or the remarks give, if any."""
    name = temperature_column(table)
    in_title = _TEMPERATURE.fullmatch(name)
    if unit := (in_title["unit"] if in_title else _FIXED_COLUMNS[name]):
        return unit[0].upper()
    remarks = " ".join(cell for remark in table.remarks for cell in remark)
    units = {_letter(found) for found in _UNIT_IN_REMARK.finditer(remarks)}
    return units.pop() if len(units) == 1 else ""


def unit_in_cell(cell: str) -> str:
    """The "C" or "F" in a cell such as "41 °F", "degC" or "Fahrenheit", if any."""
    found = _UNIT_IN_CELL.search(cell)
    return _letter(found) if found else ""


def _letter(found: re.Match) -> str:
    return next(filter(None, found.groups())).upper()
