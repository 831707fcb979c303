"""Times in file names, time zones, and the sun."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from astral import Observer, sun


@cache
def time_zone(name: str) -> tzinfo:
    """A zone by its name, in any letter case, or a fixed offset such as UTC-05:00."""
    offset = re.fullmatch(r"(?:UTC|GMT)?\s*([+−-])(\d{1,2})(?::?([0-5]\d))?", name, re.IGNORECASE)
    if offset and int(offset[2]) <= 14:
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(span if offset[1] == "+" else -span)
    spelled = name.replace(" ", "_").casefold()
    for known in available_timezones():
        if known.casefold() == spelled:
            return ZoneInfo(known)
    raise ValueError(f"{name!r} is not a time zone, such as America/Vancouver or UTC-08:00.")


def on_clock(moment: datetime, zone: tzinfo) -> datetime:
    """A moment in a zone. A naive one is taken to be read off that zone's clock."""
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def clock_change(moment: datetime, zone: tzinfo) -> float:
    """Positive if the clock skipped this naive time, negative if it showed it twice, else 0."""
    if moment.tzinfo:
        return 0
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return first - second


def solar_day(moment: datetime, longitude: float) -> date:
    return (moment.astimezone(UTC) + timedelta(hours=longitude / 15)).date()


def sun_events(day: date, latitude: float, longitude: float) -> list[datetime]:
    """A solar day's sunrise and sunset; none in polar day or night."""
    # On mean solar time, both events lie within the date that astral is asked about.
    solar_time = timezone(timedelta(minutes=round(4 * longitude)))
    try:
        place = Observer(latitude, longitude)
        return [event(place, day, solar_time) for event in (sun.sunrise, sun.sunset)]
    except ValueError:
        return []


def sun_elevation(moment: datetime, latitude: float, longitude: float) -> float:
    """Degrees above the horizon."""
    return sun.elevation(Observer(latitude, longitude), moment.astimezone(UTC), False)


def time_of_day(hour: float | str) -> time:
    """11, 11.5 or "11:30" as a time."""
    try:
        hours, _, minutes = str(hour).partition(":")
        return time(*divmod(round(60 * float(hours)) + int(minutes or 0), 60))
    except ValueError:
        raise ValueError(f"{hour!r} is not an hour of the day, such as 11 or 11:30.") from None
