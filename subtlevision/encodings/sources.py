"""Where an encoder's descriptors come from: our SIFT, any other extractor, or given arrays."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from sklearn.base import BaseEstimator

from .._utils.parallel import map_each
from ..images import Frame, image_key, load_image, pixel_key
from ..store import make_key
from .sift import DenseSIFT

PRECOMPUTED = "precomputed"
_DIGESTED_DESCRIPTORS = 64


@runtime_checkable
class Extractor(Protocol):
    def extract(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places (n, 2) as x, y in pixels, and descriptors (n, d)."""


@runtime_checkable
class Keyed(Protocol):
    def cache_key(self) -> Any:
        """Plain data that changes whenever the descriptors would; None for "do not store"."""


@runtime_checkable
class Loadable(Protocol):
    def loaded(self) -> Any:
        """A copy that holds its weights."""


class Tile(NamedTuple):
    descriptors: np.ndarray
    positions: np.ndarray  # (x, y) as shares of the image's sides
    reach: tuple[float, float]  # likewise: the deviation of the pixels that one descriptor reads


class _Sample(NamedTuple):
    digest: str
    descriptors: np.ndarray
    positions: np.ndarray


def as_matrix(values: Any, name: str) -> np.ndarray:
    """Finite float32 rows that kernels can read."""
    matrix = np.require(values, np.float32, ["C", "W"])
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(f"{name} must have shape (n, d), not {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be finite, but there is NaN or infinity.")
    return matrix


def check_size(descriptors: np.ndarray, expected: int) -> None:
    if descriptors.shape[1] != expected:
        raise ValueError(
            f"The descriptors have {descriptors.shape[1]} values, but the codebook was made "
            f"for {expected}."
        )


def fixed_copy(extractor: Any) -> Any:
    """The extractor as it is now, safe from later changes to its parameters."""
    if isinstance(extractor, Loadable):
        return extractor.loaded()
    return copy.copy(extractor) if isinstance(extractor, BaseEstimator) else extractor


def extractor_key(extractor: Any) -> str | None:
    """What the store knows an extractor by, or None if it supplies nothing."""
    return make_key(extractor.cache_key()) if isinstance(extractor, Keyed) else None


def item_key(extractor: Any, frame: Frame) -> str:
    return pixel_key(np.asarray(frame.source)) if extractor == PRECOMPUTED else image_key(frame)


def read_tiles(extractor: Any, frame: Frame) -> Iterator[Tile]:
    """One image's descriptors in pieces. A piece is valid until the next is asked for."""
    if extractor == PRECOMPUTED:
        descriptors = as_matrix(frame.source, "Precomputed descriptors")
        yield Tile(descriptors, np.zeros((len(descriptors), 2), np.float32), reach=(1, 1))
    elif isinstance(extractor, DenseSIFT) and type(extractor).extract is DenseSIFT.extract:
        pixels = extractor._read(frame)
        for xy, descriptors, reach in extractor._tiles(pixels):
            yield Tile(descriptors, _shares(xy, pixels), reach)
    else:
        yield _foreign_tile(extractor, frame)


def _foreign_tile(extractor: Extractor, frame: Frame) -> Tile:
    pixels = load_image(frame)
    xy, descriptors = extractor.extract(pixels)
    descriptors = as_matrix(descriptors, f"The descriptors of {frame.name}")
    if np.shape(xy) != (len(descriptors), 2):
        raise ValueError(
            f"{frame.name}: extract() gave {len(descriptors)} descriptors, but xy of shape "
            f"{np.shape(xy)}."
        )
    half_step = 0.5 / math.sqrt(max(len(descriptors), 1))  # As if they lay on a grid.
    positions = _shares(np.array(xy, np.float32, order="C"), pixels)
    return Tile(descriptors, positions, reach=(half_step, half_step))


def _shares(xy: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    xy[:, 0] /= pixels.shape[1]
    xy[:, 1] /= pixels.shape[0]
    return xy


def sample_images(
    extractor: Any, frames: Sequence[Frame], count: int, seed: int, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Up to about `count` random descriptors and their positions, evenly from each image.

    The draw depends on the descriptors and the seed alone: not on an image's place in the
    training set, nor on whether it came as a file.
    """
    draw = partial(_sample, extractor, count=math.ceil(count / len(frames)), seed=seed)
    samples = sorted(map_each(draw, frames, "Sampling", n_jobs), key=lambda sample: sample.digest)
    _, descriptors, positions = zip(*samples)
    for drawn in descriptors:
        check_size(drawn, descriptors[0].shape[1])
    return np.concatenate(descriptors), np.concatenate(positions)


def _sample(extractor: Any, frame: Frame, count: int, seed: int) -> _Sample:
    """Every descriptor draws a ticket, and the lowest tickets win."""
    digest = ""
    kept = []
    for descriptors, positions, _ in read_tiles(extractor, frame):
        if not digest:
            digest = pixel_key(descriptors[:: len(descriptors) // _DIGESTED_DESCRIPTORS + 1])
            rng = np.random.default_rng([seed, int(digest, 16)])
        tickets = rng.random(len(descriptors))
        rows = (
            np.argpartition(tickets, count)[:count]
            if len(tickets) > count
            else np.arange(len(tickets))
        )
        kept.append((tickets[rows], descriptors[rows], positions[rows]))
    tickets, descriptors, positions = map(np.concatenate, zip(*kept))
    winners = np.argsort(tickets)[:count]
    return _Sample(digest, descriptors[winners], positions[winners])
