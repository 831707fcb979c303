"""The nearest word of each point: a search in small integers, with close calls redone in floats.

A word's score is `point @ word - word @ word / 2`. Words go in groups of FOLD. A first pass finds
each group's best score, for a large codebook from the leading dimensions alone. The groups that
could still win are then scored in full, and floats decide between words that are still close.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._utils.jit import inlined, kernel
from .products import FOLD, Affine, as_rows, multiply, pack
from .simd import (
    COARSE,
    LANES,
    SUM,
    absolute,
    add_products,
    aligned,
    fold_total,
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

_PACKED = 4 // np.dtype(COARSE.value).itemsize  # values in a lane
_LEVELS = 127
_ROWS = 12
_WIDE = 64
_SPREAD = LANES // FOLD  # packs of each of a group's words that fill one vector
# A word stays in the running while it is within this many deviations of the best.
_ROUNDING_DEVIATIONS = 5.0
_TAIL_DEVIATIONS = 3.3
# With fewer words or dimensions, or a flatter spectrum, too many would stay to gain anything.
_PRUNED_FROM_WORDS = 2048
_PRUNED_FROM_SIZE = 64
_LEADING_SHARE = 0.58
_LEADING_VARIANCE = 0.6
# A near word's tail resembles the point's: their product is about this share of its squares.
_RESEMBLANCE = 0.35


class _Layout(NamedTuple):
    """Centred words in integers. Dimensions go in packs, each of which fills a lane."""

    centre: np.ndarray
    leading: np.ndarray  # the packs that the first pass reads; the rest are a word's tail
    first_pass: Affine
    members: np.ndarray  # (groups, FOLD): indices of words
    groups: np.ndarray  # (groups, packs * FOLD): their packs, interleaved
    bias: np.ndarray  # (groups, FOLD)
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
        levels = np.zeros(padded(points.shape[1], _PACKED * _SPREAD), COARSE.value)
        peaks = aligned((_ROWS, padded(len(self._layout.groups), _WIDE) + LANES), zero=False)
        peaks[:, len(self._layout.groups) :] = -np.inf
        _nearest(points, self.rows, self._layout, levels, peaks, found)
        return found


def _lay_out(rows: np.ndarray, size: int) -> _Layout:
    centre = rows.mean(axis=0)
    count = len(rows)
    centred = (rows - centre)[:, : padded(size, _PACKED)]
    step = float(np.abs(centred).max()) / _LEVELS or 1.0
    squares = np.square(centred)
    variances = squares.mean(axis=0, dtype=float)
    leading = _leading_packs(variances, count)
    in_tail = ~np.isin(np.arange(len(variances)) // _PACKED, leading)
    lengths = squares.sum(axis=1, dtype=float)
    tail_lengths = (squares * in_tail).sum(axis=1)
    # Adding 128 makes them unsigned, and moves all of a point's scores alike.
    levels = np.zeros((padded(count, _WIDE), padded(size, _PACKED * _SPREAD)), COARSE.value)
    levels[:count, : len(variances)] = np.rint(centred / np.float32(step)).astype(np.int16) + 128
    packs = levels.view(COARSE.lane)
    bias = np.full(len(levels), -1e30, np.float32)
    bias[:count] = -lengths / 2
    expected = _RESEMBLANCE * tail_lengths
    first_bias = bias + np.pad(expected, (0, len(bias) - count))
    members = np.arange(len(bias)).reshape(-1, FOLD, LANES).swapaxes(1, 2).reshape(-1, FOLD)
    groups = aligned((len(members), packs.shape[1] * FOLD), COARSE.lane)
    groups[:] = packs[members].swapaxes(1, 2).reshape(groups.shape)
    return _Layout(
        centre,
        leading,
        pack(packs[:, leading].T, step, first_bias),
        np.ascontiguousarray(members.clip(max=count - 1)),
        groups,
        np.ascontiguousarray(bias[members]),
        step,
        float(lengths.max()) ** 0.5,
        as_rows((variances * in_tail)[None])[0],
        float(expected.var(dtype=float)),
    )


def _leading_packs(variances: np.ndarray, n_words: int) -> np.ndarray:
    by_pack = variances.reshape(-1, _PACKED).sum(axis=1)
    leading = np.argsort(-by_pack)[: round(_LEADING_SHARE * len(by_pack))]
    is_large = n_words >= _PRUNED_FROM_WORDS and len(variances) >= _PRUNED_FROM_SIZE
    is_steep = by_pack[leading].sum() >= _LEADING_VARIANCE * by_pack.sum()
    return leading if is_large and is_steep else np.arange(len(by_pack))


@inlined
def _round(point: np.ndarray, layout: _Layout, levels: np.ndarray) -> tuple[Any, Any, Any]:
    """Write a centred point in integers; return their step, and the two stages' margins."""
    centre = layout.centre
    tail_variances = layout.tail_variances
    peak = squares = unseen = full(1e-30, LANES)
    for d in range(0, len(point), LANES):
        value = load(point, (d,), LANES) - load(centre, (d,), LANES)
        peak = maximum(peak, absolute(value))
        squares = squares + value * value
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
def _mark(peaks: np.ndarray, margin: float, masks: np.ndarray) -> int:
    """Write a row (bits, first group) for each run of groups in which some are near the best."""
    width = len(peaks) - LANES
    best = load(peaks, (0,), _WIDE)
    for first in range(_WIDE, width, _WIDE):
        best = maximum(best, load(peaks, (first,), _WIDE))
    bound = max(largest(best) - margin, -3e38)  # The padding must never reach it.
    count = 0
    for first in range(0, width, _WIDE):
        close = lanes_from(load(peaks, (first,), _WIDE), bound)
        masks[count, 0] = close
        masks[count, 1] = first
        count += close != 0  # A branch here would often be mispredicted.
    return count


@inlined
def _score(
    spread: np.ndarray,
    step: float,
    layout: _Layout,
    masks: np.ndarray,
    listed: np.ndarray,
    scores: np.ndarray,
) -> tuple[int, Any]:
    """List the marked groups' words with their full scores; return their number and the best."""
    members = layout.members
    groups = layout.groups
    bias = layout.bias
    factor = step * layout.step
    at = 0
    count = 0
    best = full(-3e38, FOLD)
    while at < len(masks):
        close = masks[at, 0]
        sums = full(SUM(0), LANES)
        group = np.uint64(masks[at, 1] + lowest_lane(close))
        masks[at, 0] = rest = close & (close - 1)
        for k in range(0, groups.shape[1], LANES):
            sums = add_products(sums, load(groups, (group, k), LANES), load(spread, (k,), LANES))
        own = fold_total(to_float(sums), FOLD) * factor + load(bias, (group, 0), FOLD)
        store(scores, (count,), own)
        store(listed, (count,), load(members, (group, 0), FOLD))
        at += rest == 0
        count += FOLD
        best = maximum(best, own)
    return count, largest(best)


@inlined
def _choose(
    point: np.ndarray, words: np.ndarray, listed: np.ndarray, scores: np.ndarray, bound: float
) -> int:
    """Of the listed words whose scores reach a bound, the nearest in floats."""
    store(scores, (len(listed),), full(-np.inf, LANES))
    count = 0
    for first in range(0, len(listed), LANES):
        close = lanes_from(load(scores, (first,), LANES), bound)
        while close:
            listed[count] = listed[first + lowest_lane(close)]
            count += 1
            close &= close - 1
    found = listed[0]
    least = np.float32(3e38)
    for word in listed[: count if count > 1 else 0]:
        squares = full(0.0, LANES)
        for d in range(0, len(point), LANES):
            gap = load(point, (d,), LANES) - load(words, (word, d), LANES)
            squares = squares + gap * gap
        if total(squares) < least or (total(squares) == least and word < found):
            found = word
            least = total(squares)
    return found


@kernel
def _nearest(
    points: np.ndarray,
    words: np.ndarray,
    layout: _Layout,
    levels: np.ndarray,
    peaks: np.ndarray,
    found: np.ndarray,
) -> None:
    leading = layout.leading
    packs = levels.view(COARSE.lane)
    room = layout.members.size + LANES
    firsts = np.empty((_ROWS, len(leading)), COARSE.lane)
    spread = np.empty((_ROWS, layout.groups.shape[1]), COARSE.lane)
    steps = np.empty(_ROWS, np.float32)
    margins = np.empty((_ROWS, 2), np.float32)
    masks = np.empty((peaks.shape[1] // _WIDE + 1, 2), np.int64)
    listed = np.zeros(room, np.int64)
    scores = np.empty(room, np.float32)
    for start in range(0, len(points), _ROWS):
        count = min(_ROWS, len(points) - start)
        for n in range(count):
            steps[n], margins[n, 0], margins[n, 1] = _round(points[start + n], layout, levels)
            for k in range(len(leading)):
                firsts[n, k] = packs[leading[k]]
            for k in range(spread.shape[1] // FOLD):
                store(spread, (n, k * FOLD), full(packs[k], FOLD))
        multiply(firsts[:count], steps, layout.first_pass, peaks, fold=True)
        for n in range(count):
            marked = masks[: _mark(peaks[n], margins[n, 0], masks)]
            kept, best = _score(spread[n], steps[n], layout, marked, listed, scores)
            bound = best - margins[n, 1]
            found[start + n] = _choose(points[start + n], words, listed[:kept], scores, bound)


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
