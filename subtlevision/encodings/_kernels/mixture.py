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
        self.means, halves = as_rows(means), as_rows(-0.5 / variances)
        weights, variances = weights.astype(float), variances.astype(float)
        peaks = np.log(weights.clip(1e-300)) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        centre = np.average(means, axis=0, weights=weights).astype(np.float32)
        gaps = means - centre.astype(float)
        spread = np.sqrt(np.average(gaps**2 + variances, axis=0, weights=weights))
        rows = np.hstack(
            [as_rows(gaps * spread / variances), as_rows(-0.5 * spread**2 / variances)]
        )
        rough = pack_fine(rows, peaks - 0.5 * (gaps**2 / variances).sum(axis=1), padding=-1e30)
        centre, gains = as_rows(np.array([centre, 1 / spread]))
        steps = np.pad(rough.scales, (0, _WIDE))
        self._model = _Model(self.means, halves, peaks.astype("f4"), centre, gains, rough, steps)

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
    slack, peak, count = np.float32(factor * _SLACK), full(-3e38, _WIDE), 0
    for first in range(0, size, _WIDE):
        rough, error = load(logits, (first,), _WIDE), load(scales, (first,), _WIDE) * slack
        peak = maximum(peak, rough - error)
    least = largest(peak) + np.log(SMALLEST_POSTERIOR)
    for first in range(0, size, _WIDE):
        rough, error = load(logits, (first,), _WIDE), load(scales, (first,), _WIDE) * slack
        likely = lanes_from(rough + error, least)
        while likely:
            chosen[count] = min(first + lowest_lane(likely), size - 1)
            count += 1
            likely &= likely - 1
    return count


@kernel
def _add(
    points: np.ndarray, regions: np.ndarray, model: _Model, logits: np.ndarray, moments: Moments
) -> float:
    (mass, sums), means, width = moments, model.means, points.shape[1]
    powers, levels = np.empty(2 * width, np.float32), np.empty((BLOCK, 2 * width), np.int16)
    factors, counts = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.int64)
    chosen, odds = np.empty(logits.shape, np.uint32), np.empty(logits.shape, np.float32)
    bests, likelihood = np.empty(BLOCK, np.float32), 0.0
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        for n in range(len(block)):
            for d in range(0, width, LANES):
                gap = load(block, (n, d), LANES) - load(model.centre, (d,), LANES)
                z = gap * load(model.gains, (d,), LANES)
                store(powers, (d,), z)
                store(powers, (width + d,), z * z)
            factors[n] = round_fine(powers, levels[n])
        multiply(levels.view(np.uint32)[: len(block)], factors, model.rough, logits, fold=False)
        for n in range(len(block)):
            counts[n] = _shortlist(logits[n], factors[n], model.steps, len(means), chosen[n])
        for n in range(len(block)):
            point, best = block[n], np.float32(-3e38)
            for c in range(counts[n]):
                odds[n, c] = _density(point, model, chosen[n, c])
                best = max(best, odds[n, c])
            store(odds, (n, counts[n]), full(-3e38, LANES))
            bests[n] = best
        for n in range(len(block)):
            summed = full(0.0, LANES)
            for c in range(0, counts[n], LANES):
                store(odds, (n, c), _exp(maximum(load(odds, (n, c), LANES) - bests[n], -20.0)))
                summed = summed + load(odds, (n, c), LANES)
            likelihood += bests[n] + np.float64(np.log(total(summed)))
            inverse, region = np.float32(1) / total(summed), regions[start + n]
            for c in range(counts[n]):
                k, posterior = chosen[n, c], odds[n, c] * inverse
                if posterior < SMALLEST_POSTERIOR:
                    continue
                mass[region, k] += posterior
                for d in range(0, width, LANES):
                    gap = load(block, (n, d), LANES) - load(means, (k, d), LANES)
                    first, second = (region, k, 0, d), (region, k, 1, d)
                    store(sums, first, load(sums, first, LANES) + gap * posterior)
                    store(sums, second, load(sums, second, LANES) + gap * posterior * gap)
    return likelihood
