"""A camera's frames in order of time, and which of them are unusable."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from ..._utils.parallel import map_each
from ...images import Frame, ImageError, load_resized, with_learnt_levels
from ...lookalikes import is_repeat
from ..files import child, find_files
from .cameras import Camera, time_of_file
from .clocks import clock_change, time_zone

PREVIOUS_FRAMES = 3
_CANDIDATES = 3  # frames looked at for one moment, in case the nearest is unusable
_THUMBNAIL = 32  # pixels
_BLANK_BELOW = 1.5  # grey levels of standard deviation


class Dropped(Counter[tuple[str, str]]):
    """Counts by camera and reason."""

    def add(self, camera: Camera, reason: str, count: int = 1) -> None:
        if count:
            self[camera.name, reason] += count

    def notes(self) -> list[str]:
        reasons: dict[str, list[str]] = {}
        for (camera, reason), count in self.items():
            reasons.setdefault(camera, []).append(f"{reason}: {count}")
        return [f"Dropped from {camera}: {'; '.join(each)}." for camera, each in reasons.items()]


def moment_of(frame: Frame) -> datetime:
    """The time of a frame that is known to have one."""
    assert frame.time is not None
    return frame.time


def unix_times(frames: Sequence[Frame]) -> np.ndarray:
    """Each frame's time in seconds."""
    return np.array([moment_of(frame).timestamp() for frame in frames])


def source_files(root: Path, cameras: dict[Camera, Path]) -> list[str]:
    """Every frame of the cameras, and the cameras.csv that lists them."""
    files = [path for folder in cameras.values() for path in find_files(folder)]
    listing = child(root, "cameras.csv")
    return [*files, str(listing)] if listing else files


def timed_frames(camera: Camera, folder: Path, dropped: Dropped) -> list[Frame]:
    """A camera's frames in order of time, each with those before it. No image is decoded."""
    zone = time_zone(camera.timezone)
    frames = []
    for path in find_files(folder):
        if "ir" in Path(path).stem.lower().replace("-", "_").split("_"):
            dropped.add(camera, "infrared twins")
        elif (moment := time_of_file(path)) is None:
            dropped.add(camera, "no time in the name or EXIF")
        elif clock_change(moment, zone):
            dropped.add(camera, "unclear hour, at a change of the clocks")
        else:
            frames.append(camera.frame(path, moment))
    frames.sort(key=lambda frame: moment_of(frame).timestamp())
    times = unix_times(frames)
    earlier_counts = np.searchsorted(times, times)
    return [
        frame.with_(previous=tuple(reversed(frames[max(0, count - PREVIOUS_FRAMES) : count])))
        for frame, count in zip(frames, earlier_counts)
    ]


def within(times: np.ndarray, moment: float, minutes: float) -> list[int]:
    """Indices into sorted Unix times that lie near a moment, the nearest first."""
    start = np.searchsorted(times, moment - 60 * minutes)
    stop = np.searchsorted(times, moment + 60 * minutes, side="right")
    distances = np.abs(times[start:stop] - moment)
    return (start + np.argsort(distances, kind="stable")).tolist()


def nearest_usable(
    camera: Camera, frames: list[Frame], moments: list[datetime], minutes: float, dropped: Dropped
) -> list[Frame | None]:
    """For each moment, the nearest usable frame within some minutes of it."""
    times = unix_times(frames)
    candidates = [within(times, moment.timestamp(), minutes)[:_CANDIDATES] for moment in moments]
    looked_at = sorted({index for near in candidates for index in near})
    good = set(usable(camera, [frames[index] for index in looked_at], dropped))
    return [
        next((frames[index] for index in near if frames[index] in good), None)
        for near in candidates
    ]


def usable(camera: Camera, frames: Sequence[Frame], dropped: Dropped) -> list[Frame]:
    """Frames in order of time, less the unreadable, the blank and a frozen camera's repeats."""
    involved = {other.path: other for frame in frames for other in (*_just_before(frame), frame)}
    small = dict(zip(involved, thumbnails(list(involved.values()), camera.name)))
    kept: list[Frame] = []
    seen = set()
    for frame in frames:
        pixels = small[frame.path]
        earlier = [small[other.path] for other in (*_just_before(frame), *kept[-1:])]
        readable = [other for other in earlier if other is not None]
        if pixels is None:
            dropped.add(camera, "unreadable")
        elif pixels.std(axis=(0, 1)).max() < _BLANK_BELOW:
            dropped.add(camera, "blank")
        elif pixels.tobytes() in seen or any(is_repeat(pixels, other) for other in readable):
            dropped.add(camera, "repeats of a frozen camera")
        else:
            kept.append(frame)
            seen.add(pixels.tobytes())
    return kept


def _just_before(frame: Frame) -> Sequence[Frame]:
    return (frame.previous or ())[:1]


def thumbnails(frames: Sequence[Frame], label: str) -> list[np.ndarray | None]:
    """A small RGB image of each frame; None if it is unreadable."""
    return map_each(_thumbnail, with_learnt_levels(frames), label) if frames else []


def _thumbnail(frame: Frame) -> np.ndarray | None:
    try:
        return load_resized(frame, _THUMBNAIL, _THUMBNAIL)
    except ImageError:
        return None
