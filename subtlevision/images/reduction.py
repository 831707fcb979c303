"""A JPEG can be decoded at a half, a quarter or an eighth of its size, and much faster."""

import math
from typing import NamedTuple

from PIL import ExifTags, Image

from .frame import Frame

_JPEG_ENDINGS = (".jpg", ".jpeg", ".jpe", ".jfif")
_FACTORS = (8, 4, 2)
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)


class Reduction(NamedTuple):
    factor: int
    crop: tuple[int, int, int, int]  # in the reduced image
    full_shape: tuple[int, int]  # the crop's height and width before reduction


def may_be_reduced(frame: Frame) -> bool:
    """A shift aligns whole pixels of the full image, and so rules reduction out."""
    return (frame.path or "").lower().endswith(_JPEG_ENDINGS) and not any(frame.shift or ())


def find_reduction(image: Image.Image, frame: Frame, least: tuple[int, int]) -> Reduction | None:
    """The largest that leaves the upright, cropped image at least (width, height)."""
    if image.format not in ("JPEG", "MPO"):
        return None
    is_transposed = image.getexif().get(ExifTags.Base.Orientation) in TRANSPOSING_ORIENTATIONS
    width, height = image.size[::-1] if is_transposed else image.size
    left, top, right, bottom = frame.crop or (None,) * 4
    full_shape = len(range(height)[top:bottom]), len(range(width)[left:right])
    for factor in _FACTORS:
        columns = _reduced_span(left, right, width, factor)
        rows = _reduced_span(top, bottom, height, factor)
        if len(columns) >= max(least[0], factor) and len(rows) >= max(least[1], factor):
            crop = columns.start, rows.start, columns.stop, rows.stop
            return Reduction(factor, crop, full_shape)
    return None


def _reduced_span(start: int | None, stop: int | None, length: int, factor: int) -> range:
    """Rounded inwards, so that nothing of a burnt-in clock comes back."""
    span = range(length)[start:stop]
    reduced = math.ceil(length / factor)
    return range(math.ceil(span.start * reduced / length), span.stop * reduced // length)
