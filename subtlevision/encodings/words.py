"""The nearest word of each point: a search in small integers, with close calls redone in floats.

A word's score is `point @ word - word @ word / 2`. A large codebook is first scored on its leading
dimensions, and only the words that could still win are scored on the rest, their tail.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import inlined, kernel
from .products import Affine, as_rows, multiply, pack
from .simd import (
    LANES,
    SMALL_INT,
    absolute,
    add_products,
    aligned,
    full,
    lanes_from,
    largest,
    load,
    lowest_lane,
    maximum,
    padded,
    store,
    to_float,
    total,
)

_PACKED = 4 // np.dtype(SMALL_INT).itemsize  # values in an int32
_LEVELS = 127
_ROWS = 12
_WIDE = 64
_TAIL = 64 // _PACKED  # packs, at most: one vector
# A word stays in the running while it is within this many deviations of the best.
_ROUNDING_DEVIATIONS = 5.0
_TAIL_DEVIATIONS = 3.3
# With fewer words or dimensions, or a flatter spectrum, too many would stay to gain anything.
_PRUNED_FROM = 2048, 64
_LEADING_SHARE = 0.52
_LEADING_VARIANCE = 0.6
# A near word's tail resembles the point's: their product is about this share of its squares.
_RESEMBLANCE = 0.35


class _Layout(NamedTuple):
    """Centred words in integers. Dimensions go in packs, each of which fills an int32."""

    centre: np.ndarray
    order: np.ndarray  # of the packs, by falling variance
    leading: Affine
    tails: np.ndarray  # (n_words, _TAIL)
    tail_bias: np.ndarray
    step: float
    longest: float
    # The variance that tails add to a score: a factor on each of a point's squares, and the least.
    tail_variances: np.ndarray
    least_variance: float


class Words:
    """A codebook of shape (n_words, d), laid out for the search."""

    def __init__(self, words: np.ndarray) -> None:
        self.count, self.size = words.shape
        self.rows = as_rows(words)
        self._layout = _lay_out(self.rows, self.size)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """For padded rows, the index of the nearest word."""
        found = np.empty(len(points), np.int64)
        levels = np.zeros(points.shape[1], SMALL_INT)
        scores = aligned((_ROWS, len(self._layout.leading.bias) + LANES), zero=False)
        _nearest(points, self.rows, self._layout, levels, scores, found)
        return found


def _lay_out(rows: np.ndarray, size: int) -> _Layout:
    centre, count = rows.mean(axis=0), len(rows)
    centred = (rows - centre)[:, : padded(size, _PACKED)]
    step = float(np.abs(centred).max()) / _LEVELS or 1.0
    squares = np.square(centred)
    variances = squares.mean(axis=0, dtype=float)
    order, cut = _leading_packs(variances, count)
    in_tail = np.isin(np.arange(len(variances)) // _PACKED, order[cut:])
    lengths, tail_lengths = squares.sum(axis=1, dtype=float), (squares * in_tail).sum(axis=1)
    # Adding 128 makes them unsigned, and moves all of a point's scores alike.
    levels = np.zeros((padded(count, _WIDE), len(variances)), SMALL_INT)
    levels[:count] = np.rint(centred / np.float32(step)).astype(np.int16) + 128
    packs = levels.view(np.int32)[:, order]
    tails = aligned((len(packs), _TAIL), np.int32)
    tails[:, : len(order) - cut] = packs[:, cut:]
    bias, tail_bias = np.full(len(packs), -1e30), np.zeros(len(packs), np.float32)
    tail_bias[:count] = -_RESEMBLANCE * tail_lengths
    bias[:count] = -lengths / 2 - tail_bias[:count]
    return _Layout(
        centre,
        order,
        pack(packs[:, :cut].T, step, bias),
        tails,
        tail_bias,
        step,
        float(lengths.max()) ** 0.5,
        as_rows((variances * in_tail)[None])[0],
        float(tail_bias[:count].var(dtype=float)),
    )


def _leading_packs(variances: np.ndarray, n_words: int) -> tuple[np.ndarray, int]:
    """The packs in order, and how many of them every word is scored on."""
    by_pack = variances.reshape(-1, _PACKED).sum(axis=1)
    order, cut = (
        np.argsort(-by_pack),
        max(round(_LEADING_SHARE * len(by_pack)), len(by_pack) - _TAIL),
    )
    is_large = n_words >= _PRUNED_FROM[0] and len(variances) >= _PRUNED_FROM[1]
    is_steep = by_pack[order[:cut]].sum() >= _LEADING_VARIANCE * by_pack.sum()
    return order, cut if is_large and is_steep else len(order)


@inlined
def _round(point: np.ndarray, layout: _Layout, levels: np.ndarray) -> tuple[Any, Any, Any]:
    """Write a centred point in integers; return their step, and the two stages' margins."""
    centre, tail_variances = layout.centre, layout.tail_variances
    peak = squares = unseen = full(1e-30, LANES)
    for d in range(0, len(point), LANES):
        value = load(point, (d,), LANES) - load(centre, (d,), LANES)
        peak, squares = maximum(peak, absolute(value)), squares + value * value
        unseen = unseen + value * value * load(tail_variances, (d,), LANES)
    inverse = np.float32(_LEVELS) / largest(peak)
    for d in range(0, len(point), LANES):
        store(levels, (d,), (load(point, (d,), LANES) - load(centre, (d,), LANES)) * inverse)
    step = np.float32(1) / inverse
    # Rounding errs uniformly, with a variance of step² / 12, in each of two scores.
    rounding = (total(squares) * layout.step**2 + (layout.longest * step) ** 2) / 6
    fine = _ROUNDING_DEVIATIONS**2 * rounding
    coarse = fine + _TAIL_DEVIATIONS**2 * (total(unseen) + layout.least_variance)
    return step, np.sqrt(coarse), np.sqrt(fine)


@inlined
def _mark(scores: np.ndarray, bound: float, masks: np.ndarray) -> int:
    """Write a row (bits, first word) for each run of words in which some reach a bound."""
    count = 0
    for first in range(0, len(scores) - LANES, _WIDE):
        close = lanes_from(load(scores, (first,), _WIDE), bound)
        masks[count, 0], masks[count, 1] = close, first
        count += close != 0  # A branch here would often be mispredicted.
    return count


@inlined
def _add_tails(
    tail: np.ndarray,
    step: float,
    layout: _Layout,
    masks: np.ndarray,
    scores: np.ndarray,
    listed: np.ndarray,
) -> tuple[int, Any]:
    """List the marked words and complete their scores; return their number and the best score."""
    tails, bias, factor = layout.tails, layout.tail_bias, np.float32(step * layout.step)
    own, at, count, best = load(tail, (0,), _TAIL), 0, 0, np.float32(-3e38)
    while at < len(masks):
        close = masks[at, 0]
        listed[count] = word = np.uint64(masks[at, 1] + lowest_lane(close))
        masks[at, 0] = rest = close & (close - 1)
        at, count = at + (rest == 0), count + 1
        sums = add_products(full(np.int32(0), _TAIL), load(tails, (word, 0), _TAIL), own)
        scores[word] += total(to_float(sums)) * factor + bias[word]
        best = max(best, scores[word])
    return count, best


@inlined
def _choose(
    point: np.ndarray, words: np.ndarray, listed: np.ndarray, scores: np.ndarray, bound: float
) -> int:
    """Of the listed words whose scores reach a bound, the nearest in floats."""
    count = 0
    for word in listed:
        listed[count] = min(word, len(words) - 1)  # A huge margin takes in the padding.
        count += scores[word] >= bound
    found, least = listed[0], np.float32(3e38)
    for word in listed[: count if count > 1 else 0]:
        squares = full(0.0, LANES)
        for d in range(0, len(point), LANES):
            gap = load(point, (d,), LANES) - load(words, (word, d), LANES)
            squares = squares + gap * gap
        if total(squares) < least:
            found, least = word, total(squares)
    return found


@kernel
def _nearest(
    points: np.ndarray,
    words: np.ndarray,
    layout: _Layout,
    levels: np.ndarray,
    scores: np.ndarray,
    found: np.ndarray,
) -> None:
    order, cut, packs = layout.order, layout.leading.panels.shape[1], levels.view(np.int32)
    ordered = np.zeros((_ROWS, cut + _TAIL), np.int32)
    steps, margins = np.empty(_ROWS, np.float32), np.empty((_ROWS, 2), np.float32)
    masks = np.empty((scores.shape[1] // _WIDE + 1, 2), np.int64)
    peaks = np.empty((_ROWS, LANES), np.float32)
    listed = np.empty(scores.shape[1], np.uint32)
    for start in range(0, len(points), _ROWS):
        count = min(_ROWS, len(points) - start)
        for n in range(count):
            steps[n], margins[n, 0], margins[n, 1] = _round(points[start + n], layout, levels)
            for k in range(len(order)):
                ordered[n, k] = packs[order[k]]
            store(peaks, (n, 0), full(-3e38, LANES))
        multiply(ordered[:count], steps, layout.leading, scores, peaks)
        for n in range(count):
            bound = largest(load(peaks, (n, 0), LANES)) - margins[n, 0]
            marked = masks[: _mark(scores[n], bound, masks)]
            kept, best = _add_tails(ordered[n, cut:], steps[n], layout, marked, scores[n], listed)
            bound = best - margins[n, 1]
            found[start + n] = _choose(points[start + n], words, listed[:kept], scores[n], bound)


@kernel
def add_residuals(
    points: np.ndarray, words: np.ndarray, found: np.ndarray, regions: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    """Add each point less its word to `sums[region, word]`; return their squared distances."""
    distances = np.empty(len(points), np.float32)
    for n in range(len(points)):
        squares = full(0.0, LANES)
        for d in range(0, points.shape[1], LANES):
            at = regions[n], found[n], d
            residual = load(points, (n, d), LANES) - load(words, (found[n], d), LANES)
            store(sums, at, load(sums, at, LANES) + residual)
            squares = squares + residual * residual
        distances[n] = total(squares)
    return distances
