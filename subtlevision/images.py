"""One image in: decoding, the context that travels with it, and its identity."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from typing import Any

import cv2
import numpy as np
import xxhash
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 150_000_000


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
        In pixels of the upright image. None reaches the edge.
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
    same_day: Sequence[tuple["Frame", float]] | None = field(default=None, repr=False)
    landmarks: Mapping[str, tuple[float, float]] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.source, Frame):
            raise TypeError("A Frame cannot wrap a Frame: use frame.with_(...) to add context.")
        if self.crop is not None and np.asarray(self.crop).shape != (4,):
            raise ValueError(f"crop must be (left, top, right, bottom), not {self.crop!r}.")
        if self.previous is not None and not isinstance(self.previous, list | tuple):
            object.__setattr__(self, "previous", (self.previous,))

    def with_(self, **context: Any) -> "Frame":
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


def as_frame(image: Any) -> Frame:
    return image if isinstance(image, Frame) else Frame(image)


def as_frames(X: Any) -> list[Frame]:
    """Any accepted sequence of images as a list of Frames."""
    if isinstance(X, str | os.PathLike | Frame | Image.Image):
        raise TypeError("X must be a sequence of images: put a single image in a list.")
    if getattr(X, "ndim", 1) == 2:
        if X.shape[1] != 1:
            raise ValueError(
                f"X has shape {X.shape}, but must be a sequence of images or an "
                "(n, h, w[, 3]) array: put a single image in a list."
            )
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


def load_image(source: Any) -> np.ndarray:
    """Read a path, PIL image, array or Frame as upright RGB uint8 of shape (h, w, 3).

    >>> load_image(np.ones((2, 4))).shape
    (2, 4, 3)
    """
    pixels = _to_bytes(read_pixels(source))
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def load_resized(source: Any, width: int, height: int) -> np.ndarray:
    """`load_image`, squashed to a size by averaging."""
    return cv2.resize(load_image(source), (width, height), interpolation=cv2.INTER_AREA)


def read_pixels(source: Any) -> np.ndarray:
    """Upright pixels with no precision lost: (h, w) or (h, w, 3); uint8, or float32 in 0..1."""
    frame = as_frame(source)
    if frame.path is not None:
        pixels = _read_file(frame.path)
    elif isinstance(frame.source, Image.Image):
        _check_size(*frame.source.size, "A PIL image")
        pixels = _from_pillow(ImageOps.exif_transpose(frame.source))
    elif hasattr(frame.source, "__array__"):
        pixels = np.asarray(frame.source)
    else:
        raise ImageError(f"{frame.source!r:.60} is not a path, a PIL image, an array or a Frame.")
    pixels = _standard_form(pixels, frame)
    if frame.crop is not None:
        left, top, right, bottom = frame.crop
        pixels = pixels[top:bottom, left:right]
        if not pixels.size:
            raise ImageError(f"{frame.name}: the crop {frame.crop} leaves no pixels.")
    if frame.shift is not None:
        move = np.array([[1, 0, frame.shift[0]], [0, 1, frame.shift[1]]], float)
        size = pixels.shape[1::-1]
        pixels = cv2.warpAffine(
            pixels, move, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
        )
    return np.ascontiguousarray(pixels)


def image_key(image: Any) -> str:
    """A digest of an image's content and geometry that needs no decoding."""
    frame = as_frame(image)
    if frame.path is None:
        return pixel_key(read_pixels(frame))
    try:
        with open(frame.path, "rb", buffering=0) as file:
            digest = xxhash.xxh3_128(repr((frame.crop, frame.shift)).encode())
            while block := file.read(1 << 18):
                digest.update(block)
    except OSError as error:
        raise _unreadable(frame.path, error) from error
    return digest.hexdigest()


def pixel_key(pixels: np.ndarray) -> str:
    """A digest of an array's values, shape and type."""
    digest = xxhash.xxh3_128(f"{pixels.shape}{pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def appearance_key(image: Any) -> str:
    """A digest that is the same for a file and for the array read from it."""
    return pixel_key(load_image(image))


def _read_file(path: str) -> np.ndarray:
    try:
        with Image.open(path) as image:
            _check_size(*image.size, path)
            _rescale_transparent_colour(image)
            ImageOps.exif_transpose(image, in_place=True)
            return _from_pillow(image)
    except ImageError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise _unreadable(path, error) from error


def _unreadable(path: str, error: Exception) -> ImageError:
    if isinstance(error, FileNotFoundError):
        return MissingImageError(f"{path}: no such file.")
    if isinstance(error, UnidentifiedImageError):
        return ImageError(f"{path}: not an image in a known format.")
    if isinstance(error, Image.DecompressionBombError):
        return ImageError(f"{path}: too large; the limit is {MAX_PIXELS:,} pixels.")
    return ImageError(f"{path}: cannot be read ({error}).")


def _check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{name}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels.")


def _rescale_transparent_colour(image: Any) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves its transparent colour as stored."""
    if image.format == "PNG" and "transparency" in image.info:
        colour, stored_as = image.info["transparency"], image.tile[0][3]
        if stored_as == "RGB;16B":
            image.info["transparency"] = tuple(value >> 8 for value in colour)
        elif stored_as in ("L;2", "L;4") and colour < 2 ** int(stored_as[-1]):
            image.info["transparency"] = colour * 255 // (2 ** int(stored_as[-1]) - 1)


def _from_pillow(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # convert() would clip 16-bit grey to white.
        pixels = np.asarray(image)
        if "transparency" in image.info:
            pixels = np.where(pixels == image.info["transparency"], 65535, pixels)
        return pixels.clip(0, 65535).astype(np.uint16)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB", "F") else image.convert("RGB"))


def _standard_form(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise ImageError(f"{frame.name}: an image must have shape (h, w) or (h, w, 3).")
    _check_size(pixels.shape[1], pixels.shape[0], "An array")
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        pixels = pixels / np.float32(65535)
    elif pixels.dtype.kind in "fb":
        low, high = pixels.min(), pixels.max()
        if not (low >= -1e-3 and high <= 1 + 1e-3):
            raise ImageError(
                f"{frame.name}: float pixels must be finite and in 0..1, but span {low} to "
                f"{high}. Divide by 255 or convert to uint8."
            )
        pixels = pixels.astype(np.float32, copy=False)
    elif pixels.dtype != np.uint8:
        raise ImageError(
            f"{frame.name}: pixels must be uint8, uint16 or floats in 0..1, not {pixels.dtype}."
        )
    return _over_white(pixels) if pixels.shape[2:] == (4,) else pixels


def _over_white(rgba: np.ndarray) -> np.ndarray:
    white = 255 if rgba.dtype == np.uint8 else 1
    darkness = cv2.multiply(white - rgba[..., :3], rgba[..., 3:].repeat(3, 2), scale=1 / white)
    return white - darkness


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels * 255).astype(np.uint8)
