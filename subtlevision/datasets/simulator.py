"""Simulated webcams and creatures, for the demo and the tests. Scores on them mean nothing."""

import os
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from .._utils.parallel import map_each
from ..images import Frame
from .dataset import Dataset
from .webcams.clocks import on_clock, time_zone
from .webcams.sun import sun_events

_COLOURS = {
    "red": (210, 40, 40),
    "green": (40, 170, 60),
    "blue": (50, 80, 220),
    "yellow": (235, 215, 50),
}
_PARTS = ("head", "wing", "tail")


def simulate_webcams(
    folder: str | os.PathLike,
    n_cameras: int = 6,
    n_days: int = 20,
    size: tuple[int, int] = (160, 120),
    every: int = 7,
    n_test_cameras: int = 0,
    hours: tuple[int, ...] = (11,),
    seed: int = 0,
) -> tuple[Path, Path]:
    """Write a webcam folder and a weather folder under `folder`.

    On one day in `every`, each camera has a frame at sunrise, at sunset and at each of `hours`.
    Sunsets are a little warmer and hazier than sunrises, and the ground greens with the warmth.

    Parameters
    ----------
    folder : path
    n_cameras, n_days : int, default=6 and 20
    size : (width, height), default=(160, 120)
    every : int, default=7
        Days from one simulated day to the next.
    n_test_cameras : int, default=0
        How many of the cameras are on the test side.
    hours : tuple of int, default=(11,)
    seed : int, default=0

    Returns
    -------
    webcams, weather : Path
    """
    webcams = Path(folder) / "webcams"
    weather = Path(folder) / "weather"
    days = [date(2020, 1, 1) + timedelta(days=every * index) for index in range(n_days)]

    def write_camera(index: int) -> str:
        rng = np.random.default_rng([seed, index])
        name = f"camera{index:03}"
        latitude = rng.uniform(25, 55)
        longitude = rng.uniform(-170, 170)
        zone_name = f"UTC{round(longitude / 15):+03}:00"
        zone = time_zone(zone_name)
        scene = _Scene(rng, *size)
        readings = ["time,temperature,weather"]
        for parent in (webcams, weather):
            (parent / name).mkdir(parents=True, exist_ok=True)
        for day in days:
            season = -np.cos(2 * np.pi * (day.timetuple().tm_yday - 15) / 365)
            degrees = 10 + 10 * season + rng.normal(0, 3)
            cloud = rng.random()
            sky = "Cloudy" if cloud > 0.5 else "Clear"
            moments = dict(zip(sun_events(day, latitude, longitude), (-1, 1)))
            for hour in hours:
                moments[datetime.combine(day, time(hour), zone).astimezone(UTC)] = 0
            for moment, evening in moments.items():
                local = on_clock(moment, zone)
                image = Image.fromarray(scene.render(rng, evening, degrees, cloud))
                image.save(webcams / name / f"{local:%Y%m%d_%H%M%S}.jpg", quality=90)
                readings.append(f"{local:%Y-%m-%d %H:%M},{degrees:.1f},{sky}")
        (weather / name / "readings.csv").write_text("\n".join(readings) + "\n")
        side = "test" if index >= n_cameras - n_test_cameras else "train"
        return f"{name},{latitude:.4f},{longitude:.4f},{zone_name},{side}\n"

    rows = map_each(write_camera, range(n_cameras), "Simulating")
    header = "camera,latitude,longitude,timezone,split\n"
    (webcams / "cameras.csv").write_text(header + "".join(rows))
    return webcams, weather


def _clouds(rng: np.random.Generator, width: int, height: int, cells: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]


class _Scene:
    """A skyline under a sky, with a colour cast of the camera's own."""

    def __init__(self, rng: np.random.Generator, width: int, height: int) -> None:
        self.size = width, height
        rows = np.linspace(0, 1, height, dtype=np.float32)[:, None, None]
        roofs = rng.uniform(0.35, 0.65, 12)[np.arange(width) * 12 // width]
        self.is_sky = rows < roofs[:, None]
        self.glow = np.exp(-((rows - 0.5) ** 2) / 0.05)
        self.plants = (_clouds(rng, width, height, 6) > 0) * np.array([-0.4, 1, -0.5], "f4")
        texture = sum(_clouds(rng, width, height, cells) for cells in (8, 24, 60))
        self.ground = 90 + 14 * texture + rng.normal(0, 8, 3).astype(np.float32)
        self.cast = rng.normal(1, 0.04, 3).astype(np.float32)

    def render(
        self, rng: np.random.Generator, evening: int, degrees: float, cloud: float
    ) -> np.ndarray:
        """`evening` is -1 at sunrise, 1 at sunset and 0 by day."""
        warmth = abs(evening) * (45 + 12 * evening + rng.normal(0, 8))
        sky = np.array([130, 160, 205], "f4") + self.glow * np.array([warmth, 0, -warmth], "f4")
        sky = sky + np.float32(5 + 15 * cloud) * _clouds(rng, *self.size, 7)
        ground = self.ground + self.plants * np.float32(1.5 * degrees)
        pixels = np.where(self.is_sky, sky, ground) * self.cast
        haze = max(0.3, 0.9 + 0.3 * evening + rng.normal(0, 0.15))
        pixels = cv2.GaussianBlur(pixels, (0, 0), haze) * np.float32(rng.normal(0.85, 0.05))
        pixels += 2 * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
        return pixels.clip(0, 255).astype(np.uint8)


def simulate_creatures(n_images: int = 400, size: int = 96, seed: int = 0) -> Dataset:
    """Creatures with a round head, a square wing and a pointed tail, each in one of four colours.

    Parameters
    ----------
    n_images : int, default=400
    size : int, default=96
        The side of an image, in pixels.
    seed : int, default=0

    Returns
    -------
    Dataset
        Like `load_cub`'s.
    """
    rng = np.random.default_rng(seed)
    radius = size // 8
    attributes = [(part, colour) for part in _PARTS for colour in _COLOURS]
    images = []
    marks = []
    labels = np.zeros((n_images, len(attributes)), np.float32)
    for row in range(n_images):
        pixels = (120 + 10 * _clouds(rng, size, size, 8)).repeat(3, 2).astype(np.uint8)
        angles = rng.uniform(0, 2 * np.pi) + 2 * np.pi * rng.permutation(3) / 3
        centres = (size * (0.5 + 0.3 * np.c_[np.cos(angles), np.sin(angles)])).astype(int)
        for part, centre in zip(_PARTS, centres):
            colour = str(rng.choice(list(_COLOURS)))
            corners = {"head": 24, "wing": 4, "tail": 3}[part]
            turns = 2 * np.pi * (np.arange(corners) + 0.5) / corners
            outline = centre + radius * (1 + 1 / corners) * np.c_[np.sin(turns), np.cos(turns)]
            cv2.fillConvexPoly(pixels, outline.astype(np.int32), _COLOURS[colour])
            labels[row, attributes.index((part, colour))] = 1
        images.append(Frame(pixels))
        marks.append({part: [tuple(centre / size)] for part, centre in zip(_PARTS, centres)})
    is_train = np.arange(n_images) < 0.6 * n_images
    return Dataset(
        images=images, target=labels, attributes=attributes, is_train=is_train, marks=marks
    )
