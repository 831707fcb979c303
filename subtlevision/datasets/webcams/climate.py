"""Whether readings could be true on the clock and in the unit that had to be assumed."""

import numpy as np
import pandas as pd

_DAY = 86400
# A generous ceiling in °C for the air at each latitude, in midwinter and in midsummer.
_LATITUDES = (0, 20, 30, 40, 50, 60, 70, 90)
_WINTER_CEILING = (50, 50, 43, 36, 31, 24, 17, 10)
_SUMMER_CEILING = (50, 56, 58, 56, 52, 43, 38, 20)
_NORTHERN_MIDWINTER = 15  # day of the year
_MOST_ABOVE_CEILING = 0.05  # of the readings
USUAL_PEAK = 14.75  # solar hour at which the first harmonic of a day's temperature peaks
_MOST_HOURS_FROM_PEAK = 3.5
_FEWEST_DAYS = 3
_STANDARD_ERRORS = 4


def is_too_hot(celsius: pd.Series, latitude: float) -> bool:
    """Whether many readings, indexed by Unix time, pass anything known for the place and season."""
    day_of_year = celsius.index.to_numpy() / _DAY % 365.2425
    winter = 0.5 + 0.5 * np.cos(2 * np.pi * (day_of_year - _NORTHERN_MIDWINTER) / 365.2425)
    if latitude < 0:
        winter = 1 - winter
    in_winter = np.interp(abs(latitude), _LATITUDES, _WINTER_CEILING)
    in_summer = np.interp(abs(latitude), _LATITUDES, _SUMMER_CEILING)
    ceiling = winter * in_winter + (1 - winter) * in_summer
    return bool(np.mean(celsius.to_numpy() > ceiling) > _MOST_ABOVE_CEILING)


def odd_daily_peak(readings: pd.Series, longitude: float) -> float | None:
    """The solar hour at which the days are warmest, if that is clearly not in the afternoon."""
    solar_hours = readings.index.to_numpy() / 3600 + longitude / 15
    days = pd.DataFrame({"hour": solar_hours % 24, "value": readings.to_numpy()})
    waves = []
    for _, day in days.groupby(solar_hours // 24):
        is_round_the_clock = np.unique(day["hour"] // 3).size == 8
        if is_round_the_clock:
            anomalies = day["value"] - day["value"].mean()
            waves.append(np.mean(anomalies * np.exp(2j * np.pi * day["hour"] / 24)))
    if len(waves) < _FEWEST_DAYS:
        return None
    wave = np.mean(waves)
    is_clear = abs(wave) > _STANDARD_ERRORS * np.std(waves, ddof=1) / np.sqrt(len(waves)) + 0.1
    peak = float(np.angle(wave) / (2 * np.pi) * 24 % 24)
    is_odd = abs((peak - USUAL_PEAK + 12) % 24 - 12) > _MOST_HOURS_FROM_PEAK
    return peak if is_clear and is_odd else None
