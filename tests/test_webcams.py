import shutil
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from PIL import ExifTags, Image

from subtlevision import load_image
from subtlevision.datasets import (
    Camera,
    load_data,
    load_sunrise_sunset,
    load_temperature,
    place_frames,
    read_images,
    sun_table,
)
from subtlevision.datasets.webcams.sun import sun_elevation, sun_events

from .helpers import texture, write_images

VANCOUVER = "camera,latitude,longitude,timezone,crop_top\nbay,49.28,-123.13,America/Vancouver,8\n"


def webcam(folder, names, cameras=VANCOUVER):
    write_images(
        folder / "cams" / "bay",
        [texture(seed=n) for n in range(len(names))],
        [f"{it}.png" for it in names],
    )
    (folder / "cams" / "cameras.csv").write_text(cameras)
    return folder / "cams"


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


def test_cameras_without_weather_are_named(cameras, tmp_path):
    shutil.copytree(cameras[1] / "camera001", tmp_path / "camera001")
    data = load_temperature(cameras[0], tmp_path)
    assert set(data.groups) == {"camera001"} and "Left out camera000" in data.notes[0]
    assert all(earlier.time < it.time for it in data.images for earlier in it.previous)


def test_frames_named_in_utc_keep_to_the_local_date(tmp_path):
    folder = webcam(tmp_path, ["20200621_121000", "20200622_042000"]) / "bay"
    data = load_data(folder, location="49.28, -123.13", timezone="UTC", crop=(1, 2, 3, 4))
    assert [frame.time.date() for frame in data.images] == [date(2020, 6, 21)] * 2
    assert data.images[1].time == datetime(2020, 6, 22, 4, 20, tzinfo=UTC)
    assert data.images[0].crop == (1, 2, -3, -4)
    with pytest.raises(ValueError, match="both --location LAT,LON and --timezone"):
        load_data(folder, location=(49.28, -123.13))


def test_all_four_margins(tmp_path):
    cameras = "camera,lat,lon,tz,crop_bottom,crop_left,crop_right\nbay,49,-123,UTC,6,2,\n"
    (frame,) = read_images([webcam(tmp_path, ["20200621_121000"], cameras)]).frames
    np.testing.assert_array_equal(load_image(frame), texture()[:-6, 2:])


def test_the_sun_table(tmp_path):
    folder = webcam(tmp_path, ["20200621_051000", "20200621_131500", "20200622_212000"]) / "bay"
    table = sun_table(folder, (49.28, -123.13), "America/Vancouver")
    assert table["event"].tolist() == ["sunrise", "", "sunset"]
    assert table["time"][0] == "2020-06-21T05:10:00-07:00"
    assert table["elevation"][1] == pytest.approx(90 - 49.28 + 23.44, abs=0.1)


def test_exif_with_an_offset_outranks_the_name(tmp_path):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal] = "2023:01:14 11:00:00"
    tags[ExifTags.Base.OffsetTimeOriginal] = "-08:00"
    Image.fromarray(texture()).save(tmp_path / "export_20240101_090000.jpg", exif=exif)
    Image.fromarray(texture()).save(tmp_path / "PXL_20230114_190000123.jpg")
    camera = Camera("bay", 49.28, -123.13, "America/Vancouver")
    frames = place_frames(list(tmp_path.iterdir()), [camera])
    assert [frame.time.isoformat() for frame in frames] == ["2023-01-14T11:00:00-08:00"] * 2


@pytest.mark.parametrize(("day", "message"), [("20210716", "not set"), ("20211221", "not rise")])
def test_polar_days_and_nights_are_named(tmp_path, day, message):
    folder = webcam(tmp_path, [f"{day}_120000"]) / "bay"
    with pytest.raises(ValueError, match=f"sunset. Dropped from bay: polar.*{message}: 1"):
        load_sunrise_sunset(folder, location=(69.66, 18.82), timezone="Europe/Oslo")


@pytest.fixture(scope="module")
def named_in_utc(tmp_path_factory):
    """Two days of a camera in Vancouver that goes dark at night."""
    folder = tmp_path_factory.mktemp("frames")
    for step in range(144):
        moment = datetime(2020, 3, 1, 8, tzinfo=UTC) + timedelta(minutes=20 * step)
        light = np.clip(1.5 + sun_elevation(moment, 49.28, -123.13) / 6, 0.1, 1)
        pixels = (light * texture(16, 16, step)).astype(np.uint8)
        write_images(folder, [pixels], [f"{moment:%Y%m%d_%H%M%S}.png"])
    return folder


@pytest.mark.parametrize("zone", ["America/Vancouver", "UTC+01:00"])
def test_a_wrong_clock_is_refused_with_the_one_that_fits(named_in_utc, zone):
    place = {"location": (49.28, -123.13)}
    with pytest.raises(ValueError, match="contradicts the sun.*fits UTC\\. "):
        load_sunrise_sunset(named_in_utc, timezone=zone, **place)
    assert len(load_sunrise_sunset(named_in_utc, timezone=zone, trust_clock=True, **place)) >= 2
    assert len(load_sunrise_sunset(named_in_utc, timezone="UTC", **place)) == 4


def test_one_camera_with_one_weather_file(named_in_utc, tmp_path):
    hours = [f"2020-03-0{day}T{hour:02}:00Z,{hour}" for day in (1, 2, 3) for hour in range(24)]
    (tmp_path / "log.csv").write_text("\n".join(["time,temperature", *hours]))
    options = {"location": "49.28,-123.13", "timezone": "UTC", "weather": tmp_path / "log.csv"}
    at_eleven = load_data(named_in_utc, **options)
    assert at_eleven.target.tolist() == [19, 19] and at_eleven.per_camera
    assert str(tmp_path / "log.csv") in at_eleven.files and len(at_eleven.files) == 145
    daylight = load_data(named_in_utc, hour=None, **options)
    assert {frame.time.hour for frame in daylight.images} == set(range(7, 18))


NUMBERED = [Camera(name, 49, 0, "UTC", crop_top=int(name)) for name in ("01", "02")]


@pytest.mark.parametrize(
    ("folder", "name"), [("w/01/2023/02", "01"), ("01/2023/01/02", "01"), ("new/02", "02")]
)
def test_a_month_folder_is_no_camera(folder, name):
    (frame,) = place_frames([f"{folder}/20230205_110000.png"], NUMBERED)
    assert (frame.camera, frame.crop) == (name, (0, int(name), None, None))
    assert frame.time == datetime(2023, 2, 5, 11, tzinfo=UTC)


@pytest.mark.parametrize("folder", ["2023/02", "01/02", "other"])
def test_an_unclear_camera_is_asked(folder):
    with pytest.raises(ValueError, match="--camera with one of 01, 02"):
        place_frames([f"{folder}/a.png"], NUMBERED)
    assert place_frames([f"{folder}/a.png"], NUMBERED, "01")[0].camera == "01"


@pytest.mark.parametrize("inner", ["", "camera001"])
def test_later_frames_get_the_context_of_training(cameras, inner):
    def context(frame):
        return frame.camera, frame.time, frame.crop, [other.path for other in frame.previous]

    data = load_temperature(*cameras)
    frames = read_images([cameras[0] / inner]).frames
    placed = {frame.path: frame for frame in place_frames(frames, data.cameras, with_previous=True)}
    for frame in data.images[data.groups == "camera001"]:
        assert context(placed[frame.path]) == context(frame)
