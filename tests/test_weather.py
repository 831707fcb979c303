import gzip
from datetime import datetime, timedelta

import numpy as np
import pytest

from subtlevision.datasets import load_temperature

from .helpers import texture, write_images

CANADA = '"Station Name","X"\n\n"Date/Time","Temp (°C)","Visibility (km)","Weather"\n'
LCD = "STATION,DATE,REPORT_TYPE,HourlyDewPointTemperature,HourlyDryBulbTemperature,REPORT_TYPE\n"
SERIAL = "(LGR S/N: 1, SEN S/N: 1)"

# Each has 5 °C at 11:00 on Vancouver's clock on 15 January, and 20 °C on 15 July.
LAYOUTS = {
    "plain": "time,temperature\n2020-01-15 11:00,5\n2020-07-15 10:00,0\n2020-07-15 11:10,20\n",
    "offsets": "time,temperature\n2020-01-15T19:00Z,5\n2020-07-15 13:00 UTC-05:00,20\n",
    "abbreviations": "time,temperature\n2020-01-15 11:00 PST,5\n2020-07-15 10:00 PST,20\n",
    "titles": "Time (UTC),Temp (°F)\n2020-01-15 19:00,41\n2020-07-15 18:00,68\n",
    "cells": "date;time;temperature\n15.01.2020;11:00;41 °F\n15.07.2020;11:00;20,0 °C\n",
    "remarks": "# Time zone: UTC\n# Units: °F\ntime,temp\n2020-01-15 19:00,41\n2020-07-15 18:00,68",
    "idle remarks": "Export time 2020-08-01 09:00 UTC\ntime,temp\n2020-01-15 11:00,5\n"
    "2020-07-15 11:00,20",
    "columns": "time,temp,unit,timezone\n2020-01-15 19:00,41,F,UTC\n"
    "2020-07-15 14:00,20,Celsius,America/New_York\n",
    "a row of units": "TIMESTAMP,AirTemp\nTS,Deg F\n2020-01-15 11:00,41\n2020-07-15 11:00,68\n",
    "gaps": "time,temperature\n2020-01-15 11:00,M\n2020-01-15 11:20,5\n"
    "2020-07-15 11:00,-9999\n2020-07-15 11:05,\n2020-07-15 10:40,20\n",
    "Canada": f"{CANADA}2020-01-15 11:00,5,9,NA\n2020-07-15 10:00,20,9,Clear\n",
    "Canada, newer": "Date/Time (LST),Time (LST),Temp (°C)\n2020-01-15 11:00,11:00,5\n"
    "2020-07-15 10:00,10:00,20\n",
    "Open-Meteo": "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
    "49.3,-123.1,4.0,-25200,America/Vancouver,GMT-7\n\ntime,temperature_2m (°F)\n"
    "2020-01-15T12:00,41\n2020-07-15T11:00,68\n\ntime,temperature_2m_max (°F)\n2020-01-15,50\n",
    "HOBOware": f'"Plot Title: bay"\n"#","Date Time, GMT-08:00","Temp, °F {SERIAL}"\n'
    "1,01/15/20 11:00:00 AM,41.000\n2,07/15/20 10:00:00 AM,68.000\n",
    "HOBOconnect": "#,Date-Time (PDT),Ch: 1 - Temperature   (°C )\n"
    "1,01/15/2020 12:00:00,5\n2,07/15/2020 11:00:00,20\n",
    "LCD": f"{LCD}72,2020-01-15T10:53:00,FM-15,30,41,FM-15\n72,2020-01-15T11:00:00,FM-16,30,9s,\n"
    "72,2020-07-15T09:53:00,FM-15,30,68,FM-15\n72,2020-07-15T10:00:00,FM-16,*,*,FM-16\n",
    "LCD 2": f"{LCD}USW1,2020-01-15T10:53:00,FM-15,1,5,\nUSW1,2020-07-15T09:53:00,FM-15,1,20,\n",
    "Meteostat": "time,temp,dwpt,rhum\n2020-01-15 19:00:00,5,1,80\n2020-07-15 18:00:00,20,1,80\n",
    "Meteostat, bulk": "year,month,day,hour,temp,temp_source\n2020,1,15,19,5,a\n2020,7,15,18,20,a",
    "ASOS": "station,valid,tmpf,dwpf\nCYVR,2020-01-15 19:00,41,M\nCYVR,2020-07-15 18:00,68,M\n",
    "ASOS, local": "#DEBUG: Time Period   -> 2020-01-01 00:00:00+00:00\n"
    "#DEBUG: Time Zone     -> America/Chicago\nstation,valid,tmpc\n"
    "CYVR,2020-01-15 13:00,5\nCYVR,2020-07-15 13:00,20\n",
}


def load(folder, readings, days=("20200115", "20200715"), name="log.csv", **options):
    images = [texture(seed=seed) for seed in range(len(days))]
    write_images(folder / "bay", images, [f"{day}_110000.png" for day in days])
    (folder / name).write_bytes(readings.encode() if isinstance(readings, str) else readings)
    options = {"location": (49.28, -123.13), "timezone": "America/Vancouver"} | options
    return load_temperature(folder / "bay", folder / name, **options)


def january(hours_ahead=0, in_unit=lambda celsius: celsius, spelling="%Y-%m-%d %H:%M"):
    """Ten days that are warmest at 15:00, and have 5 °C at 11:00."""
    lines = ["time,temperature"]
    for hour in range(240):
        moment = datetime(2020, 1, 2) + timedelta(hours=hour + hours_ahead)
        celsius = 3 + 4 * np.cos(2 * np.pi * (hour - 15) / 24)
        lines.append(f"{moment:{spelling}},{in_unit(celsius):.3f}")
    return "\n".join(lines)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_readings_meet_the_right_hour(tmp_path, layout):
    np.testing.assert_allclose(load(tmp_path, LAYOUTS[layout]).target, [5, 20])


def test_a_gzipped_export(tmp_path):
    data = load(tmp_path, gzip.compress(LAYOUTS["Meteostat, bulk"].encode()), name="1.csv.gz")
    assert data.target.tolist() == [5, 20] and "UTC (as usual for Meteostat)" in data.notes[0]


def test_an_unbroken_log_tells_the_day_from_the_month(tmp_path):
    for spelling in ("%m/%d/%y %H:%M", "%d/%m/%y %H:%M"):
        assert load(tmp_path, january(spelling=spelling), ["20200105"]).target.tolist() == [5]


def test_a_loggers_own_clock(tmp_path):
    readings = "time,temperature\n2020-07-15 10:00,20\n2020-07-15 11:00,0\n"
    data = load(tmp_path, readings, weather_timezone="UTC-08:00")
    assert data.target.tolist() == [20] and "no reading within 30 minutes: 1" in data.notes[-1]


def test_what_a_file_says_outranks_the_options(tmp_path):
    data = load(tmp_path, LAYOUTS["titles"], weather_timezone="Asia/Tokyo", weather_unit="C")
    np.testing.assert_allclose(data.target, [5, 20])


def test_standard_time_needs_a_local_zone(tmp_path):
    with pytest.raises(ValueError, match="standard time.*--weather-timezone"):
        load(tmp_path, LAYOUTS["Canada"], timezone="UTC")


def test_an_assumed_clock_is_checked(tmp_path):
    assert "(assumed)" in load(tmp_path, january(), ["20200105"]).notes[0]
    with pytest.raises(ValueError, match="warmest at 23:00.*--weather-timezone"):
        load(tmp_path, january(hours_ahead=8), ["20200105"])
    data = load(tmp_path, january(hours_ahead=8), ["20200105"], weather_timezone="UTC")
    assert data.target.tolist() == [5]


def test_an_assumed_unit_is_checked(tmp_path):
    readings = january(in_unit=lambda celsius: 32 + 1.8 * celsius)
    with pytest.raises(ValueError, match="would fit °F.*--weather-unit"):
        load(tmp_path, readings, ["20200105"])
    np.testing.assert_allclose(load(tmp_path, readings, ["20200105"], weather_unit="F").target, [5])
    in_summer = load(tmp_path, readings, ["20200105"], location=(-33, -123.13))
    assert in_summer.target.tolist() == [41]


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ("time,temperature\n2020-03-08 02:00,5\n", "skipped.*weather_timezone"),
        ("time,temperature\n2020-07-15 11:00,75\n", "too hot"),
        ("time,temperature\n2020-01-15,5\n2020-07-15,20\n", "no time of day"),
        ("time,temperature\n2019-01-15 11:00,5\n", "No frame.*has a reading"),
        ("time (CST),temperature\n2020-01-15 11:00,5\n", "on CST.*--weather-timezone"),
        ("time (GMT 08:00),temperature\n2020-01-15 11:00,5\n", "on GMT 08:00"),
        ("station,valid,tmpf\nA,2020-01-15 19:00,41\nB,2020-01-15 19:05,9", "stations, A, B"),
    ],
)
def test_doubtful_readings_are_refused(tmp_path, readings, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, readings)


def test_an_unknown_sky_is_not_clear(tmp_path):
    data = load(tmp_path, CANADA + '2020-01-15 11:00,5,25,NA\n2020-07-15 10:00,20,5,"Rain,Fog"\n')
    assert np.isnan(data.images[0].scores["rain"]) and data.images[0].scores["visibility"] == 0.5
    assert data.images[1].scores == {"cloud": 1, "rain": 1, "fog": 1, "snow": 0, "visibility": 0.1}


def test_smoke_and_haze_are_not_cloud(tmp_path):
    data = load(tmp_path, CANADA + "2020-01-15 11:00,5,9,Haze\n2020-07-15 10:00,20,5,Smoke\n")
    assert all(np.isnan(frame.scores["cloud"]) for frame in data.images)
