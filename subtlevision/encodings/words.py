"""The nearest word of each point: a search in small integers, with close calls redone in floats."""

from typing import Any

import numpy as np

from ..jit import inlined, kernel
from .products import Affine, as_rows, multiply, pack
from .simd import (
    LANES,
    SMALL_INT,
    absolute,
    aligned,
    full,
    lanes_from,
    largest,
    load,
    lowest_lane,
    maximum,
    padded,
    store,
    total,
)

_PACKED = 4 // np.dtype(SMALL_INT).itemsize  # values in an int32
_LEVELS = 127
_ROWS = 12
_WIDE = 64
# A word is checked in floats if it is within this many deviations of rounding error of the best.
_DEVIATIONS = 5.0


class Words:
    """A codebook of shape (n_words, d), laid out for the search."""

    def __init__(self, words: np.ndarray) -> None:
        self.count, self.size = words.shape
        self.rows = as_rows(words)
        self._centre = self.rows.mean(axis=0)
        centred = (self.rows - self._centre)[:, : padded(self.size, _PACKED)].astype(float)
        self._step = float(np.abs(centred).max()) / _LEVELS or 1.0
        self._lengths = np.sqrt((centred**2).sum(axis=1))
        # Adding 128 makes them unsigned, and moves all of a point's scores alike.
        levels = np.zeros((padded(self.count, _WIDE), centred.shape[1]), np.int16)
        levels[: self.count] = np.rint(centred / self._step) + 128
        bias = np.full(len(levels), -1e30)
        bias[: self.count] = -0.5 * self._lengths**2
        self._affine = pack(levels.astype(SMALL_INT).view(np.int32).T, self._step, bias)

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For padded rows, the index of the nearest word and the squared distance to it."""
        found, distances = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
        levels = np.zeros((_ROWS, points.shape[1]), SMALL_INT)
        scores = aligned((_ROWS, len(self._affine.bias) + LANES), zero=False)
        rounding = self._centre, self._step, float(self._lengths.max())
        _nearest(points, self.rows, self._affine, *rounding, levels, scores, found, distances)
        return found, distances


@inlined
def _round(point: np.ndarray, centre: np.ndarray, levels: np.ndarray) -> tuple[Any, Any]:
    """Write a centred point in integers; return their step and the point's squared length."""
    peak = squares = full(1e-30, LANES)
    for d in range(0, len(point), LANES):
        value = load(point, (d,), LANES) - load(centre, (d,), LANES)
        peak, squares = maximum(peak, absolute(value)), squares + value * value
    inverse = np.float32(_LEVELS) / largest(peak)
    for d in range(0, len(point), LANES):
        store(levels, (d,), (load(point, (d,), LANES) - load(centre, (d,), LANES)) * inverse)
    return np.float32(1) / inverse, total(squares)


@inlined
def _recheck(
    point: np.ndarray, words: np.ndarray, scores: np.ndarray, margin: float
) -> tuple[int, Any]:
    best = load(scores, (0,), _WIDE)
    for first in range(_WIDE, len(words), _WIDE):
        best = maximum(best, load(scores, (first,), _WIDE))
    bound, found, least = largest(best) - margin, 0, np.float32(3e38)
    for first in range(0, len(words), _WIDE):
        close = lanes_from(load(scores, (first,), _WIDE), bound)
        while close:
            word, squares = min(first + lowest_lane(close), len(words) - 1), full(0.0, LANES)
            for d in range(0, len(point), LANES):
                gap = load(point, (d,), LANES) - load(words, (word, d), LANES)
                squares = squares + gap * gap
            if total(squares) < least:
                found, least = word, total(squares)
            close &= close - 1
    return found, least


@kernel
def _nearest(
    points: np.ndarray,
    words: np.ndarray,
    affine: Affine,
    centre: np.ndarray,
    word_step: float,
    longest: float,
    levels: np.ndarray,
    scores: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    factors, margins = np.empty(_ROWS, np.float32), np.empty(_ROWS, np.float32)
    packed = levels.view(np.int32)
    for start in range(0, len(points), _ROWS):
        count = min(_ROWS, len(points) - start)
        for n in range(count):
            step, squares = _round(points[start + n], centre, levels[n])
            factors[n] = step
            # Rounding errs uniformly, with a variance of step² / 12, in each of two scores.
            variance = (squares * word_step**2 + (longest * step) ** 2) / 6
            margins[n] = _DEVIATIONS * np.sqrt(variance)
        multiply(packed[:count], factors, affine, scores)
        for n in range(count):
            result = _recheck(points[start + n], words, scores[n], margins[n])
            found[start + n], distances[start + n] = result


@kernel
def add_residuals(
    points: np.ndarray, words: np.ndarray, found: np.ndarray, regions: np.ndarray, sums: np.ndarray
) -> None:
    """Add each point less its word to `sums[region, word]`."""
    for n in range(len(points)):
        for d in range(0, points.shape[1], LANES):
            at = regions[n], found[n], d
            residual = load(points, (n, d), LANES) - load(words, (found[n], d), LANES)
            store(sums, at, load(sums, at, LANES) + residual)
