"""Where the sun stands, and when it rises and sets."""

from datetime import UTC, date, datetime, timedelta, timezone

from astral import Observer, sun


def solar_day(moment: datetime, longitude: float) -> date:
    """The date by mean solar time, on which a sunrise and the next sunset agree."""
    return (moment.astimezone(UTC) + timedelta(hours=longitude / 15)).date()


def sun_events(day: date, latitude: float, longitude: float) -> list[datetime]:
    """A solar day's sunrise and sunset; none in polar day or night."""
    # On mean solar time, both events lie within the date that astral is asked about.
    solar_time = timezone(timedelta(minutes=round(4 * longitude)))
    place = Observer(latitude, longitude)
    try:
        return [event(place, day, solar_time) for event in (sun.sunrise, sun.sunset)]
    except ValueError:
        return []


def is_polar_day(day: date, latitude: float, longitude: float) -> bool:
    """On a day with no sunrise, whether that is because the sun stays up."""
    noon = sun.noon(Observer(latitude, longitude), day)
    return sun_elevation(noon, latitude, longitude) > 10


def sun_elevation(moment: datetime, latitude: float, longitude: float) -> float:
    """Degrees above the horizon."""
    place = Observer(latitude, longitude)
    return sun.elevation(place, moment.astimezone(UTC), with_refraction=False)
