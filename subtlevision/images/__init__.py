"""One image in: decoding, the context that travels with it, and its identity."""

from .decoding import MAX_PIXELS
from .frame import (
    Frame,
    ImageError,
    Levels,
    MissingImageError,
    as_frame,
    as_frames,
    camera_names,
    context,
)
from .keys import appearance_key, image_key, pixel_key
from .levels import learn_levels, with_learnt_levels, with_levels
from .pixels import load_image, load_resized, read_pixels
from .times import time_in_exif, time_in_name

__all__ = [
    "MAX_PIXELS",
    "Frame",
    "ImageError",
    "Levels",
    "MissingImageError",
    "appearance_key",
    "as_frame",
    "as_frames",
    "camera_names",
    "context",
    "image_key",
    "learn_levels",
    "load_image",
    "load_resized",
    "pixel_key",
    "read_pixels",
    "time_in_exif",
    "time_in_name",
    "with_learnt_levels",
    "with_levels",
]
