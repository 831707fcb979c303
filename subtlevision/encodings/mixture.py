"""Posteriors of a diagonal Gaussian mixture, and the sums that Fisher vectors and EM share."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import inlined, kernel
from .products import BLOCK, Affine, as_rows, multiply, pack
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


class Moments(NamedTuple):
    """Sums over points, by region and component, weighted by the posterior q."""

    mass: np.ndarray  # q: (regions, components)
    sums: np.ndarray  # q (x - mean) and q (x - mean)²: (regions, components, 2, padded d)


class Mixture:
    """Means and variances of shape (k, d) and weights (k,), laid out for the kernel."""

    def __init__(self, means: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> None:
        self.count, self.size = means.shape
        self.means = as_rows(means)
        # Expanding the square about the data's centre keeps float32 from cancelling.
        self._centre = np.average(self.means, axis=0, weights=weights).astype(np.float32)
        centred = (self.means - self._centre)[:, : self.size].astype(float)
        precisions = 1 / variances.astype(float)
        constants = centred**2 * precisions + np.log(2 * np.pi / precisions)
        bias = np.log(np.maximum(weights.astype(float), 1e-300)) - 0.5 * constants.sum(axis=1)
        matrix = np.vstack([(centred * precisions).T, -0.5 * precisions.T])
        self._affine = pack(matrix, bias, padding=-1e30)

    def zeros(self, regions: int) -> Moments:
        sums = aligned((regions, self.count, 2, self.means.shape[1]))
        return Moments(np.zeros((regions, self.count)), sums)

    def add(self, points: np.ndarray, regions: np.ndarray, moments: Moments) -> float:
        """Add padded rows to the moments of their regions; return their log-likelihood."""
        powers = aligned((BLOCK, 2 * self.means.shape[1] + LANES), zero=False)
        logits = aligned((BLOCK, padded(self.count, _WIDE) + LANES), zero=False)
        logits[:, self.count :] = -1e30
        model = self._affine, self._centre, self.size, self.means
        return _add(points, regions, *model, powers, logits, moments)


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
def _shortlist(logits: np.ndarray, size: int, chosen: np.ndarray, odds: np.ndarray) -> Any:
    """The components that can matter, with their odds against the best; their count; its logit."""
    peak = load(logits, (0,), _WIDE)
    for first in range(_WIDE, size, _WIDE):
        peak = maximum(peak, load(logits, (first,), _WIDE))
    best, count = largest(peak), 0
    for first in range(0, size, _WIDE):
        likely = lanes_from(load(logits, (first,), _WIDE), best + np.log(SMALLEST_POSTERIOR))
        while likely:
            component = min(first + lowest_lane(likely), size - 1)
            chosen[count], odds[count] = component, logits[component] - best
            count += 1
            likely &= likely - 1
    return count, best


@kernel
def _add(
    points: np.ndarray,
    regions: np.ndarray,
    affine: Affine,
    centre: np.ndarray,
    size: int,
    means: np.ndarray,
    powers: np.ndarray,
    logits: np.ndarray,
    moments: Moments,
) -> float:
    mass, sums = moments
    chosen = np.empty((BLOCK, logits.shape[1]), np.int32)
    odds = np.empty((BLOCK, logits.shape[1]), np.float32)
    counts, likelihood = np.empty(BLOCK, np.int64), 0.0
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        for n in range(len(block)):
            for d in range(0, size, LANES):
                store(powers, (n, d), load(block, (n, d), LANES) - load(centre, (d,), LANES))
            for d in range(0, size, LANES):
                centred = load(block, (n, d), LANES) - load(centre, (d,), LANES)
                store(powers, (n, size + d), centred * centred)
        multiply(powers[: len(block)], None, affine, logits)
        for n in range(len(block)):
            counts[n], best = _shortlist(logits[n], len(means), chosen[n], odds[n])
            store(odds, (n, counts[n]), full(-20.0, LANES))
            likelihood += best
        for n in range(len(block)):
            summed = full(0.0, LANES)
            for c in range(0, counts[n], LANES):
                store(odds, (n, c), _exp(load(odds, (n, c), LANES)))
                summed = summed + load(odds, (n, c), LANES)
            likelihood += np.log(total(summed))
            inverse, region = np.float32(1) / total(summed), regions[start + n]
            for c in range(counts[n]):
                k, posterior = np.uint32(chosen[n, c]), odds[n, c] * inverse
                if posterior < SMALLEST_POSTERIOR:
                    continue
                mass[region, k] += posterior
                for d in range(0, size, LANES):
                    gap = load(block, (n, d), LANES) - load(means, (k, d), LANES)
                    first, second = (region, k, 0, d), (region, k, 1, d)
                    store(sums, first, load(sums, first, LANES) + gap * posterior)
                    store(sums, second, load(sums, second, LANES) + gap * posterior * gap)
    return likelihood
