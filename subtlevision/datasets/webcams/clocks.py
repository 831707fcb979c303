"""Time zones, and the hours at which clocks change."""

import re
from datetime import datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_OFFSET = re.compile(
    r"(?:UTC|GMT)?\s*(?P<sign>[+−-])(?P<hours>\d{1,2})(?::?(?P<minutes>[0-5]\d))?", re.IGNORECASE
)
_LARGEST_OFFSET = 14  # hours
_MOST_HOURS_FROM_SUN = 3.5  # for a civil clock; western China's is 3 ahead
_MOST_HOURS_FROM_SUN_ON_UTC = 2  # Iceland's is 1.6 ahead


@cache
def time_zone(name: str) -> tzinfo:
    """A zone by its name, in any letter case, or a fixed offset such as UTC-05:00."""
    offset = _OFFSET.fullmatch(name)
    if offset and int(offset["hours"]) <= _LARGEST_OFFSET:
        span = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        return timezone(span if offset["sign"] == "+" else -span)
    if known := _zone_names().get(name.replace(" ", "_").casefold()):
        return ZoneInfo(known)
    raise ValueError(f"{name!r} is not a time zone, such as America/Vancouver or UTC-08:00.")


@cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


def on_clock(moment: datetime, zone: tzinfo) -> datetime:
    """A moment in a zone. A naive one is taken to be read off that zone's clock."""
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def clock_change(moment: datetime, zone: tzinfo) -> float:
    """Positive if the clock skipped this naive time, negative if it showed it twice, else 0."""
    if moment.tzinfo:
        return 0
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return first - second


def _seasons(zone: tzinfo, year: int) -> list[datetime]:
    return [datetime(year, month, 15, tzinfo=zone) for month in (1, 7)]


def standard_time(zone: tzinfo, year: int) -> timezone:
    """A zone's clock without daylight saving."""
    return timezone(min(moment.utcoffset() or timedelta() for moment in _seasons(zone, year)))


def abbreviations(zone: tzinfo, *years: int) -> dict[str, int]:
    """What a zone's clock was called in winter and in summer, with the seconds ahead of UTC."""
    return {
        str(moment.tzname()): int((moment.utcoffset() or timedelta()).total_seconds())
        for year in years
        for moment in _seasons(zone, year)
    }


@cache
def is_local(zone: tzinfo, longitude: float, year: int) -> bool:
    """Whether people at a longitude could live by this clock, as in Canada they do not by UTC."""
    hours_ahead = standard_time(zone, year).utcoffset(None) / timedelta(hours=1)
    hours_from_sun = (hours_ahead - longitude / 15 + 12) % 24 - 12
    return abs(hours_from_sun) <= (
        _MOST_HOURS_FROM_SUN if hours_ahead else _MOST_HOURS_FROM_SUN_ON_UTC
    )


def time_of_day(hour: float | str) -> time:
    """11, 11.5 or "11:30" as a time."""
    hours, _, minutes = str(hour).partition(":")
    try:
        total_minutes = round(60 * float(hours)) + int(minutes or 0)
        return time(*divmod(total_minutes, 60))
    except ValueError:
        raise ValueError(f"{hour!r} is not an hour of the day, such as 11 or 11:30.") from None
