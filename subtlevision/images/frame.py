"""An image with the context that travels with it."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
from PIL import Image

type Levels = tuple[float, float] | tuple[tuple[float, ...], tuple[float, ...]]


class ImageError(ValueError):
    """An image that cannot be used. The message names it."""


class MissingImageError(ImageError, FileNotFoundError):
    """An image file that does not exist."""


@dataclass(frozen=True, eq=False)
class Frame:
    """An image with its context. It is accepted wherever an image is.

    Parameters
    ----------
    source : path, PIL image or array
        The image. A Frame of a file can itself be opened as a path.
    pair_id : hashable, optional
        Frames that share one may be paired, such as a camera's two frames of one day.
    group : hashable, optional
        Frames that share one stay on one side of any split that a fit makes of its images.
    camera : hashable, optional
        The name of the camera or scene.
    time : datetime, optional
        When the image was taken.
    crop : (left, top, right, bottom), optional
        In pixels of the upright image. None reaches the edge, and a negative number counts from it.
    previous : sequence of images, optional
        The camera's preceding frames, the latest first.
    shift : (dx, dy), optional
        Whole pixels by which the cropped image is moved to align it.
    scores : mapping of str to float, optional
        Attribute scores, for methods that learn them. Only `fit` reads them.
    same_day : sequence of (Frame, float), optional
        Other frames of that day, each with its target less this frame's. Only `fit` reads them.
    landmarks : mapping of str to (x, y), optional
        Where each part is, as shares of the image's sides.
    levels : (black, white), optional
        The stored values that are read as black and as white, in an image of more than 8 bits.
        Each is a number, or one for each of three channels. By default an estimator learns them
        from its training images.
    """

    source: Any
    _: KW_ONLY
    pair_id: Hashable | None = None
    group: Hashable | None = None
    camera: Hashable | None = None
    time: datetime | None = None
    crop: tuple[int | None, int | None, int | None, int | None] | None = None
    previous: Sequence[Any] | None = field(default=None, repr=False)
    shift: tuple[int, int] | None = None
    scores: Mapping[str, float] | None = field(default=None, repr=False)
    same_day: Sequence[tuple[Frame, float]] | None = field(default=None, repr=False)
    landmarks: Mapping[str, tuple[float, float]] | None = field(default=None, repr=False)
    levels: Levels | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.source, Frame):
            raise TypeError("A Frame cannot wrap a Frame: use frame.with_(...) to add context.")
        if self.crop is not None and np.asarray(self.crop).shape != (4,):
            raise ValueError(f"crop must be (left, top, right, bottom), not {self.crop!r}.")
        if self.levels is not None and not _are_levels(self.levels):
            raise ValueError(f"levels must be (black, white) in rising order, not {self.levels!r}.")
        if self.previous is not None and not isinstance(self.previous, list | tuple):
            object.__setattr__(self, "previous", (self.previous,))

    def with_(self, **context: Any) -> Frame:
        """A copy with some fields changed."""
        return replace(self, **context)

    def __fspath__(self) -> str:
        if self.path is None:
            raise TypeError(f"{self.name} is not a file: read it with load_image.")
        return self.path

    @property
    def path(self) -> str | None:
        """The image's file, if it is one."""
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def name(self) -> str:
        """What messages call this image."""
        return self.path or f"<{type(self.source).__name__} of shape {np.shape(self.source)}>"


def _are_levels(levels: Any) -> bool:
    return np.shape(levels) in ((2,), (2, 3)) and bool(np.less(*levels).all())


def as_frame(image: Any) -> Frame:
    """The image itself if it is a Frame, else a Frame of it with no context."""
    return image if isinstance(image, Frame) else Frame(image)


def as_frames(X: Any) -> list[Frame]:
    """Any accepted sequence of images as a list of Frames."""
    if isinstance(X, str | os.PathLike | Frame | Image.Image):
        raise TypeError("X must be a sequence of images: put a single image in a list.")
    shape: tuple[int, ...] = getattr(X, "shape", ())
    is_one_grey_image = len(shape) == 2 and shape[1] != 1
    is_one_colour_image = len(shape) == 3 and shape[2] in (1, 3, 4)
    if is_one_grey_image or is_one_colour_image:
        raise ValueError(
            f"X has shape {tuple(shape)}, but must be a sequence of images or an "
            "(n, h, w[, 3]) array: put a single image in a list."
        )
    if len(shape) == 2:  # A table's one column.
        X = np.asarray(X)[:, 0]
    frames = [as_frame(image) for image in X]
    if not frames:
        raise ValueError("X holds no images.")
    return frames


def context(frames: Sequence[Frame], name: str, needed_by: str) -> list[Any]:
    """One field of every frame, or an error that says who needs it."""
    for frame in frames:
        if getattr(frame, name) is None:
            raise ValueError(
                f"{needed_by} needs each image's {name}, and {frame.name} has none: "
                f"pass Frame(image, {name}=...)."
            )
    return [getattr(frame, name) for frame in frames]


def camera_names(frames: Sequence[Frame], needed_by: str) -> np.ndarray:
    """Every frame's camera as text, which is how fitted models know cameras."""
    return np.array([str(camera) for camera in context(frames, "camera", needed_by)])
