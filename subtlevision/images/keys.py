"""Digests by which images and arrays are known."""

from typing import Any

import numpy as np
import xxhash

from .decoding import reading
from .frame import as_frame
from .pixels import load_to_shrink, read_pixels

_BLOCK_BYTES = 1 << 18


def image_key(image: Any) -> str:
    """A digest of an image's content and of how it is read. A file is not decoded."""
    frame = as_frame(image)
    if frame.path is None:
        return pixel_key(read_pixels(frame))
    digest = xxhash.xxh3_128(repr((frame.crop, frame.shift, frame.levels)).encode())
    with reading(frame.path), open(frame.path, "rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def pixel_key(pixels: np.ndarray) -> str:
    """A digest of an array's values, shape and type."""
    digest = xxhash.xxh3_128(f"{pixels.shape}{pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def appearance_key(image: Any) -> str:
    """A digest that is the same for a file and for the array read from it, but for large JPEGs."""
    return pixel_key(load_to_shrink(image))
