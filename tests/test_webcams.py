import shutil
from datetime import UTC, date, datetime

import numpy as np
import pytest
from PIL import Image

from subtlevision.datasets import load_sunrise_sunset, load_temperature
from subtlevision.datasets.webcams.sun import sun_events

from .helpers import texture, write_images

VANCOUVER = "camera,latitude,longitude,timezone,crop_top\nbay,49.28,-123.13,America/Vancouver,8\n"
CANADA = '"Station Name","X"\n\n"Date/Time","Temp (°C)","Visibility (km)","Weather"\n'


def webcam(folder, names, cameras=VANCOUVER):
    write_images(
        folder / "cams" / "bay",
        [texture(seed=n) for n in range(len(names))],
        [f"{it}.png" for it in names],
    )
    (folder / "cams" / "cameras.csv").write_text(cameras)
    return folder / "cams"


def temperatures(folder, readings, names=("20200115_110000", "20200715_110000"), cameras=VANCOUVER):
    (folder / "weather" / "bay").mkdir(parents=True)
    (folder / "weather" / "bay" / "log.csv").write_text(readings, encoding="utf-8")
    return load_temperature(webcam(folder, names, cameras), folder / "weather")


def test_the_sun_rises_and_sets_when_almanacs_say():
    sunrise, sunset = sun_events(date(2020, 6, 21), 51.48, 0.0)
    for event, clock in ((sunrise, (3, 43)), (sunset, (20, 21))):
        assert abs(event - datetime(2020, 6, 21, *clock, tzinfo=UTC)).total_seconds() < 120
    assert sun_events(date(2020, 6, 21), 80, 0) == []


def test_nearest_frames_of_days_with_both(tmp_path):
    names = [
        "20200621_045000",
        "20200621_051000",
        "20200621_212000",
        "20200622_051000",
        "20200622_220000",
    ]
    data = load_sunrise_sunset(webcam(tmp_path, names))
    assert [it.path[-19:-4] for it in data.images] == names[1:3]
    assert data.target.tolist() == ["sunrise", "sunset"] and data.groups.tolist() == ["bay"] * 2
    assert {(it.pair_id, it.crop) for it in data.images} == {("bay/2020-06-21", (0, 8, None, None))}
    assert len(load_sunrise_sunset(tmp_path / "cams", tolerance=45).images) == 4


def test_a_day_is_solar_when_the_clock_is_utc(tmp_path):
    cameras = "Camera;Lat;Lon;Time Zone\nBay;49,28;-123,13;utc\n"
    data = load_sunrise_sunset(webcam(tmp_path, ["20200621_121000", "20200622_042000"], cameras))
    assert [it.pair_id for it in data.images] == ["bay/2020-06-21"] * 2


def test_bad_frames_are_dropped_with_reasons(tmp_path):
    names = [f"site_2020_06_{day}_{time}" for day in (21, 22, 23) for time in ("051000", "212000")]
    root = webcam(tmp_path, [*names, "site_IR_2020_06_21_050700", "logo"])
    Image.new("RGB", (56, 48)).save(root / "bay" / f"{names[2]}.png")
    shutil.copyfile(root / "bay" / f"{names[4]}.png", root / "bay" / f"{names[5]}.png")
    data = load_sunrise_sunset(root)
    assert [it.path for it in data.images] == [str(root / "bay" / f"{it}.png") for it in names[:2]]
    for reason in (
        "infrared twins: 1",
        "blank: 1",
        "frozen camera: 1",
        "no time in the name or EXIF: 1",
    ):
        assert reason in data.notes[0]


def test_time_from_exif(tmp_path):
    root = webcam(tmp_path, ["20200621_212000"])
    exif = Image.Exif()
    exif[0x0132] = "2020:06:21 05:10:00"
    Image.fromarray(texture(seed=9)).save(root / "bay" / "photo.jpg", exif=exif)
    assert load_sunrise_sunset(root).images[0].path.endswith("photo.jpg")


@pytest.mark.parametrize(
    "readings",
    [
        "time,temperature\n2020-01-15 11:00,5\n2020-07-15 10:00,0\n2020-07-15 11:10,20\n",
        CANADA
        + "2020-01-15 11:00,5,9,NA\n2020-07-15 10:00,20,9,Clear\n2020-07-15 11:00,0,9,Clear\n",
        "Date/Time (LST),Temp (°C)\n2020-01-15 11:00,5\n2020-07-15 10:00,20\n2020-07-15 11:00,0\n",
        "time,temperature\n2020-01-15T19:00Z,5\n2020-07-15 13:00 UTC-05:00,20\n",
        "Time (UTC),Temp (°F)\n2020-01-15 19:00,41\n2020-07-15 18:00,68\n",
        "date;time;temperature\n15.01.2020;11:00;41 °F\n15.07.2020;11:00;20,0 °C\n",
        "time,temperature\n2020-01-15 11:00,M\n2020-01-15 11:20,5\n"
        "2020-07-15 11:00,-9999\n2020-07-15 11:05,\n2020-07-15 10:40,20\n",
    ],
)
def test_readings_meet_the_right_hour(tmp_path, readings):
    np.testing.assert_allclose(temperatures(tmp_path, readings).target, [5, 20])


def test_a_loggers_own_clock(tmp_path):
    cameras = VANCOUVER.replace("crop_top", "weather_timezone").replace(",8", ",UTC-08:00")
    data = temperatures(
        tmp_path, "time,temperature\n2020-07-15 10:00,20\n2020-07-15 11:00,0\n", cameras=cameras
    )
    assert data.target.tolist() == [20]
    assert "no reading within 30 minutes: 1" in data.notes[-1]


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ("time,temperature\n2020-03-08 02:00,5\n", "skipped.*weather_timezone"),
        ("time,temperature\n2020-07-15 11:00,75\n", "too hot"),
        ("time,temperature\n2020-01-15,5\n2020-07-15,20\n", "no time of day"),
        ("time,temperature\n2019-01-15 11:00,5\n", "No frame.*has a reading"),
    ],
)
def test_doubtful_readings_are_refused(tmp_path, readings, message):
    with pytest.raises(ValueError, match=message):
        temperatures(tmp_path, readings)


def test_an_unknown_sky_is_not_clear(tmp_path):
    data = temperatures(
        tmp_path, CANADA + '2020-01-15 11:00,5,25,NA\n2020-07-15 10:00,20,5,"Rain,Fog"\n'
    )
    assert np.isnan(data.images[0].scores["rain"]) and data.images[0].scores["visibility"] == 0.5
    assert data.images[1].scores == {"cloud": 1, "rain": 1, "fog": 1, "snow": 0, "visibility": 0.1}


def test_cameras_without_weather_are_named(cameras, tmp_path):
    shutil.copytree(cameras[1] / "camera001", tmp_path / "camera001")
    data = load_temperature(cameras[0], tmp_path)
    assert set(data.groups) == {"camera001"} and "Left out camera000" in data.notes[0]
    assert all(earlier.time < it.time for it in data.images for earlier in it.previous)
