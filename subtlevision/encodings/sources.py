"""Where an encoder's descriptors come from: our SIFT, any other extractor, or given arrays."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..images import Frame, image_key, load_image, pixel_key, read_pixels
from ..store import make_key
from .sift import DenseSIFT

PRECOMPUTED = "precomputed"


class Tile(NamedTuple):
    descriptors: np.ndarray
    positions: np.ndarray  # (x, y) as shares of the image's sides


def as_matrix(values: Any, name: str) -> np.ndarray:
    """Finite float32 rows that kernels can read."""
    matrix = np.require(values, np.float32, ["C", "W"])
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(f"{name} must have shape (n, d), not {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be finite, but there is NaN or infinity.")
    return matrix


def extractor_key(extractor: Any) -> str | None:
    """What the store knows an extractor by, or None if it supplies nothing."""
    if extractor == PRECOMPUTED:
        return None
    return make_key(extractor.cache_key()) if hasattr(extractor, "cache_key") else None


def item_key(extractor: Any, frame: Frame) -> str:
    return pixel_key(np.asarray(frame.source)) if extractor == PRECOMPUTED else image_key(frame)


def read_tiles(extractor: Any, frame: Frame) -> Iterator[Tile]:
    """One image's descriptors in pieces. A piece is valid until the next is asked for."""
    if extractor == PRECOMPUTED:
        descriptors = as_matrix(frame.source, "Precomputed descriptors")
        yield Tile(descriptors, np.zeros((len(descriptors), 2), np.float32))
    elif getattr(type(extractor), "extract", None) is DenseSIFT.extract:
        pixels = read_pixels(frame)
        for xy, descriptors in extractor.tiles(pixels, frame):
            yield Tile(descriptors, _shares(xy, pixels))
    else:
        pixels = load_image(frame)
        xy, descriptors = extractor.extract(pixels)
        descriptors = as_matrix(descriptors, f"The descriptors of {frame.name}")
        if np.shape(xy) != (len(descriptors), 2):
            raise ValueError(
                f"{frame.name}: extract() gave {len(descriptors)} descriptors, but xy of shape "
                f"{np.shape(xy)}."
            )
        yield Tile(descriptors, _shares(np.array(xy, np.float32, order="C"), pixels))


def _shares(xy: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    for axis, side in enumerate(pixels.shape[1::-1]):
        xy[:, axis] /= side
    return xy


def sample(extractor: Any, frame: Frame, count: int, seed: int) -> tuple[str, Tile]:
    """Up to `count` random descriptors, and a digest of the image's first ones.

    The draw depends on the descriptors and the seed alone: not on the image's place in the
    training set, nor on whether it came as a file.
    """
    digest, draws, kept = "", [], []
    for tile in read_tiles(extractor, frame):
        if not digest:
            digest = pixel_key(tile.descriptors[:: len(tile.descriptors) // 64 + 1])
            rng = np.random.default_rng([seed, int(digest, 16)])
        tickets = rng.random(len(tile.descriptors))
        lowest = np.argpartition(tickets, count)[:count] if len(tickets) > count else slice(None)
        draws.append(tickets[lowest])
        kept.append([values[lowest].copy() for values in tile])
    winners = np.argsort(np.concatenate(draws))[:count]
    return digest, Tile(*(np.concatenate(values)[winners] for values in zip(*kept)))
