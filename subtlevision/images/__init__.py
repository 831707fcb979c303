"""One image in: decoding, the context that travels with it, and its identity."""

from .decoding import MAX_PIXELS, shape_before_reduction
from .folders import IMAGE_FOLDERS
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
from .pixels import DRAFT_HEADROOM, load_image, load_resized, load_to_shrink, read_pixels
from .sharing import shared_decodes
from .times import time_in_exif, time_in_name

__all__ = [
    "DRAFT_HEADROOM",
    "IMAGE_FOLDERS",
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
    "load_to_shrink",
    "pixel_key",
    "read_pixels",
    "shape_before_reduction",
    "shared_decodes",
    "time_in_exif",
    "time_in_name",
    "with_learnt_levels",
    "with_levels",
]
