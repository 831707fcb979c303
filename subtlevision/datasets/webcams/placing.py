"""Giving later images the context that a model's training frames had."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...images import Frame, as_frames, time_in_name
from ..files import some
from .cameras import Camera
from .frames import Dropped, timed_frames

_YEAR = re.compile(r"(19|20)\d\d")
_CAMERAS_SHOWN = 10


def place_frames(
    images: Any,
    cameras: Sequence[Camera],
    camera: str | None = None,
    *,
    with_previous: bool = False,
) -> list[Frame]:
    """Give images their camera's name, crop and clock.

    Parameters
    ----------
    images : sequence of images
        A Frame keeps the camera, crop, time and previous frames that it has. One that names a
        camera which is not among `cameras` passes as it is.
    cameras : sequence of Camera
        Those that the model was trained on. With none, a file gets only the time in its name.
    camera : str, optional
        The camera of the images that name none. By default a file's folders tell.
    with_previous : bool, default=False
        Whether to look up each file's preceding frames in its camera's folder.

    Returns
    -------
    list of Frame
    """
    frames = as_frames(images)
    if not cameras:
        return [_without_cameras(frame, camera) for frame in frames]
    known = {each.name.casefold(): each for each in cameras}
    return [_placed(frame, known, camera, with_previous) for frame in frames]


def _without_cameras(frame: Frame, name: str | None) -> Frame:
    return frame.with_(
        camera=name if frame.camera is None else frame.camera,
        time=frame.time or time_in_name(frame.path or "", or_date=True),
    )


def _placed(frame: Frame, known: dict[str, Camera], name: str | None, with_previous: bool) -> Frame:
    if frame.camera is not None:
        if name is None and str(frame.camera).casefold() not in known:
            return frame
        if str(frame.camera).casefold() in known:
            name = str(frame.camera)
    home = _camera_folder(frame, [name.casefold()] if name else list(known))
    camera = _named_camera(frame, known, name or (home.name if home else None))
    placed = frame.with_(camera=camera.name, crop=frame.crop or camera.crop)
    if frame.path is None:
        return placed
    is_from_name = frame.time is None or (
        frame.camera is None and frame.time == time_in_name(frame.path, or_date=True)
    )
    placed = placed.with_(time=camera.frame(frame.path, None if is_from_name else frame.time).time)
    if with_previous and frame.previous is None:
        path = Path(os.path.abspath(frame.path))
        listing = _previous_frames(camera, home or path.parent, path.parent.stat().st_mtime_ns)
        placed = placed.with_(previous=listing.get(str(path), ()))
    return placed


def _named_camera(frame: Frame, known: dict[str, Camera], name: str | None) -> Camera:
    if name is None and len(known) == 1:
        return next(iter(known.values()))
    if name is None or name.casefold() not in known:
        names = some((camera.name for camera in known.values()), _CAMERAS_SHOWN)
        raise ValueError(
            f"{frame.name}: which camera is it from? Keep it in that camera's folder, or pass "
            f"--camera with one of {names}."
        )
    return known[name.casefold()]


def _camera_folder(frame: Frame, names: Sequence[str]) -> Path | None:
    """The folder above a file that is named for a camera, if that is clear."""
    if frame.path is None:
        return None
    folders = Path(os.path.abspath(frame.path)).parents
    named = [folder for folder in folders if folder.name.casefold() in names]
    if listed := [folder for folder in named if (folder.parent / "cameras.csv").is_file()]:
        return listed[0]
    named = [folder for folder in named if not _is_month_or_day(folder)]
    if len({folder.name for folder in named}) > 1 and named[0].name.isdigit():
        return None  # In 01/02/, either may be the month.
    return named[0] if named else None


def _is_month_or_day(folder: Path) -> bool:
    if not (folder.name.isdigit() and len(folder.name) <= 2):
        return False
    return bool(_YEAR.fullmatch(folder.parent.name)) or _is_month_or_day(folder.parent)


@lru_cache(maxsize=8)
def _previous_frames(camera: Camera, folder: Path, last_change: int) -> dict[str | None, Any]:
    """`last_change` is part of the key, so that a new frame has the folder listed again."""
    return {frame.path: frame.previous for frame in timed_frames(camera, folder, Dropped())}
