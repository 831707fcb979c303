"""Posteriors of a diagonal Gaussian mixture, and the sums that Fisher vectors and EM share.

A product in integers gives every component's log-density roughly. Only the few components that
can matter are then worked out, in floats.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._utils.jit import inlined, kernel
from .products import (
    BLOCK,
    FINE_ERROR,
    FINE_LENGTH,
    Affine,
    as_rows,
    multiply,
    pack_fine,
    round_fine,
)
from .simd import (
    FINE,
    LANES,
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

SMALLEST_POSTERIOR = 1e-6
_WIDE = 64
_SLACK = 5 * FINE_ERROR * FINE_LENGTH**2  # Five deviations of a product of integers.


class Moments(NamedTuple):
    """Sums over points, by region and component, weighted by the posterior q."""

    mass: np.ndarray  # q: (regions, components)
    sums: np.ndarray  # q (x - mean) and q (x - mean)²: (regions, components, 2, padded d)


class _Model(NamedTuple):
    means: np.ndarray  # (components, padded d)
    halves: np.ndarray  # -1 / (2 variance), likewise
    peaks: np.ndarray  # the weighted log-density at each mean
    centre: np.ndarray  # of the whole mixture: (padded d,)
    gains: np.ndarray  # its inverse deviations
    rough: Affine  # from z and z² of a standardised point, to log-densities
    steps: np.ndarray  # its scales, padded for `_shortlist`


class Mixture:
    """Means and variances of shape (k, d) and weights (k,), laid out for the kernel."""

    def __init__(self, means: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> None:
        self.count, self.size = means.shape
        self.means = as_rows(means)
        halves = as_rows(-0.5 / variances)
        weights = weights.astype(float)
        variances = variances.astype(float)
        self.peaks = np.log(weights.clip(1e-300)) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        centre = np.average(means, axis=0, weights=weights).astype(np.float32)
        gaps = means - centre.astype(float)
        spread = np.sqrt(np.average(gaps**2 + variances, axis=0, weights=weights))
        on_z = as_rows(gaps * spread / variances)
        on_squares = as_rows(-0.5 * spread**2 / variances)
        constants = self.peaks - 0.5 * (gaps**2 / variances).sum(axis=1)
        rough = pack_fine(np.hstack([on_z, on_squares]), constants, padding=-1e30)
        self._model = _Model(
            means=self.means,
            halves=halves,
            peaks=self.peaks.astype(np.float32),
            centre=as_rows(centre[None])[0],
            gains=as_rows(1 / spread[None])[0],
            rough=rough,
            steps=np.pad(rough.scales, (0, _WIDE)),
        )

    def zeros(self, regions: int) -> Moments:
        sums = aligned((regions, self.count, 2, self.means.shape[1]))
        return Moments(np.zeros((regions, self.count)), sums)

    def add(self, points: np.ndarray, regions: np.ndarray, moments: Moments) -> float:
        """Add padded rows to the moments of their regions; return their log-likelihood."""
        logits = aligned((BLOCK, padded(self.count, _WIDE) + LANES), zero=False)
        logits[:, self.count :] = -1e30
        return _add(points, regions, self._model, logits, moments)


@inlined
def _exp(x: Any) -> Any:
    """exp(x) for x from -14 to 0, as the 16th power of a short series."""
    t = x * (1 / 16)
    high = 1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * (1 / 40320)))
    root = 1.0 + t * (1.0 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * high))))
    for _ in range(4):
        root = root * root
    return root


@inlined
def _density(point: np.ndarray, model: _Model, k: int) -> Any:
    terms = full(0.0, LANES)
    for d in range(0, len(point), LANES):
        gap = load(point, (d,), LANES) - load(model.means, (k, d), LANES)
        terms = terms + gap * load(model.halves, (k, d), LANES) * gap
    return model.peaks[k] + total(terms)


@inlined
def _shortlist(logits: np.ndarray, factor: Any, scales: np.ndarray, size: int, chosen: Any) -> int:
    """List the components whose rough log-density may lie close enough to the best."""
    slack = np.float32(factor * _SLACK)
    peak = full(-3e38, _WIDE)
    count = 0
    for first in range(0, size, _WIDE):
        rough = load(logits, (first,), _WIDE)
        error = load(scales, (first,), _WIDE) * slack
        peak = maximum(peak, rough - error)
    least = largest(peak) + np.log(SMALLEST_POSTERIOR)
    for first in range(0, size, _WIDE):
        rough = load(logits, (first,), _WIDE)
        error = load(scales, (first,), _WIDE) * slack
        likely = lanes_from(rough + error, least)
        while likely:
            chosen[count] = min(first + lowest_lane(likely), size - 1)
            count += 1
            likely &= likely - 1
    return count


@inlined
def _write_powers(points: np.ndarray, n: int, model: _Model, powers: np.ndarray) -> None:
    """Write a standardised point z, and then z²."""
    width = points.shape[1]
    for d in range(0, width, LANES):
        gap = load(points, (n, d), LANES) - load(model.centre, (d,), LANES)
        z = gap * load(model.gains, (d,), LANES)
        store(powers, (d,), z)
        store(powers, (width + d,), z * z)


@inlined
def _exponentiate(odds: np.ndarray, n: int, count: int, best: Any) -> Any:
    """Turn a row of log-densities into odds against the best; return their sum."""
    summed = full(0.0, LANES)
    for c in range(0, count, LANES):
        store(odds, (n, c), _exp(maximum(load(odds, (n, c), LANES) - best, -20.0)))
        summed = summed + load(odds, (n, c), LANES)
    return total(summed)


@kernel
def _add(
    points: np.ndarray, regions: np.ndarray, model: _Model, logits: np.ndarray, moments: Moments
) -> float:
    mass, sums = moments
    means = model.means
    width = points.shape[1]
    powers = np.empty(2 * width, np.float32)
    levels = np.empty((BLOCK, 2 * width), FINE.value)
    factors = np.empty(BLOCK, np.float32)
    counts = np.empty(BLOCK, np.int64)
    chosen = np.empty(logits.shape, np.uint32)
    odds = np.empty(logits.shape, np.float32)
    bests = np.empty(BLOCK, np.float32)
    likelihood = 0.0
    # Each stage has a loop of its own over a block, so that its points' latencies overlap.
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        for n in range(len(block)):
            _write_powers(block, n, model, powers)
            factors[n] = round_fine(powers, levels[n])
        multiply(levels.view(FINE.lane)[: len(block)], factors, model.rough, logits, fold=False)
        for n in range(len(block)):
            counts[n] = _shortlist(logits[n], factors[n], model.steps, len(means), chosen[n])
        for n in range(len(block)):
            point = block[n]
            best = np.float32(-3e38)
            for c in range(counts[n]):
                odds[n, c] = _density(point, model, chosen[n, c])
                best = max(best, odds[n, c])
            store(odds, (n, counts[n]), full(-3e38, LANES))
            bests[n] = best
        for n in range(len(block)):
            summed = _exponentiate(odds, n, counts[n], bests[n])
            likelihood += bests[n] + np.float64(np.log(summed))
            inverse = np.float32(1) / summed
            region = regions[start + n]
            for c in range(counts[n]):
                k = chosen[n, c]
                posterior = odds[n, c] * inverse
                if posterior < SMALLEST_POSTERIOR:
                    continue
                mass[region, k] += posterior
                for d in range(0, width, LANES):
                    gap = load(block, (n, d), LANES) - load(means, (k, d), LANES)
                    first = region, k, 0, d
                    second = region, k, 1, d
                    store(sums, first, load(sums, first, LANES) + gap * posterior)
                    store(sums, second, load(sums, second, LANES) + gap * posterior * gap)
    return likelihood


@kernel
def root_gradients(
    mass: np.ndarray, sums: np.ndarray, inverse: np.ndarray, gains: np.ndarray, out: np.ndarray
) -> None:
    """Write the signed roots of a Fisher vector's terms, from one cell's moments."""
    # The division by the number of points is left out: the L2 normalisation cancels it.
    for k in range(len(mass)):
        gain = gains[k]
        share = np.float32(mass[k])
        for d in range(out.shape[2]):
            u = sums[k, 0, d] * inverse[k, d] * gain
            out[0, k, d] = np.copysign(np.sqrt(abs(u)), u)
        for d in range(out.shape[2]):
            squares = sums[k, 1, d] * inverse[k, d] * inverse[k, d]
            v = (squares - share) * gain * np.float32(0.5**0.5)
            out[1, k, d] = np.copysign(np.sqrt(abs(v)), v)
