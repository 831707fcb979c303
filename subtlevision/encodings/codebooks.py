"""Fitting codebooks: k-means and a diagonal Gaussian mixture, on the encoders' own kernels.

Points are summed in fixed chunks and in order, so the result is the same on any number of threads.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._utils.parallel import in_threads, progress, thread_count
from ._kernels.mixture import Mixture, Moments
from ._kernels.simd import aligned
from ._kernels.words import Words, add_residuals

_CHUNK = 16384
_OVERSHOOT = 0.8
_ONE_REGION = np.zeros(_CHUNK, np.int64)


def fit_kmeans(
    points: np.ndarray,
    size: int,
    n_words: int,
    seed: int = 0,
    n_jobs: int | None = None,
    max_iter: int = 25,
    tol: float = 3e-4,
) -> np.ndarray:
    """Lloyd's algorithm on the first `size` columns of padded rows; words of shape (n_words, size).

    It stops once a pass lowers the error by less than `tol` of it.
    """
    rng = np.random.default_rng(seed)
    centres, error = points[rng.choice(len(points), n_words, replace=False)], np.inf
    with progress("k-means", max_iter, "pass") as bar:
        for _ in range(max_iter):
            counts, residuals, distances = _assign(Words(centres[:, :size]), points, n_jobs)
            centres += residuals / np.maximum(counts, 1)[:, None]
            previous, error = error, distances.sum(dtype=float)
            empty = np.flatnonzero(counts == 0)
            if len(empty) and error > 0:
                centres[empty] = points[rng.choice(len(points), len(empty), p=distances / error)]
            elif previous - error <= tol * error:
                break
            bar.update()
    return np.ascontiguousarray(centres[:, :size])


def _chunks(points: np.ndarray) -> Iterator[np.ndarray]:
    return (points[start : start + _CHUNK] for start in range(0, len(points), _CHUNK))


def _assign(words: Words, points: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, ...]:
    """Each word's count and summed residuals, and each point's squared distance."""

    def assign_chunk(chunk: np.ndarray) -> tuple[np.ndarray, ...]:
        found, sums = words.nearest(chunk), aligned((1, *words.rows.shape))
        distances = add_residuals(chunk, words.rows, found, _ONE_REGION, sums)
        return np.bincount(found, minlength=words.count), sums[0], distances

    counts, residuals, distances = np.zeros(words.count), np.zeros(words.rows.shape), []
    for chunk in in_threads(assign_chunk, _chunks(points), thread_count(n_jobs)):
        counts += chunk[0]
        residuals += chunk[1]
        distances.append(chunk[2])
    return counts, residuals, np.concatenate(distances, dtype=float)


def fit_mixture(
    points: np.ndarray,
    size: int,
    n_words: int,
    seed: int = 0,
    n_jobs: int | None = None,
    max_iter: int = 100,
    tol: float = 4e-3,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """EM from a k-means start; means, variances and weights.

    It stops once a pass raises the mean log-likelihood by less than `tol`.
    """
    means = fit_kmeans(points, size, n_words, seed, n_jobs, max_iter=10)
    spread = points[:, :size].var(axis=0, dtype=float)
    floor = max(1e-4 * spread.max(), 1e-12)
    # Narrow equal variances make the first pass a hard assignment to the k-means words.
    variances = np.full(means.shape, max(floor, 0.01 * spread.mean()))
    weights, likelihood = np.full(n_words, 1 / n_words), -np.inf
    with progress("Gaussian mixture", max_iter, "pass") as bar:
        for number in range(max_iter):
            expect = partial(_expect, Mixture(means, variances, weights))
            mass, sums = np.full(n_words, 1e-6), np.zeros((n_words, 2, size))
            previous, likelihood = likelihood, 0.0
            for moments, chunk_sum in in_threads(expect, _chunks(points), thread_count(n_jobs)):
                mass += moments.mass[0]
                sums += moments.sums[0, :, :, :size]
                likelihood += chunk_sum / len(points)
            shift, squares = sums.swapaxes(0, 1) / mass[:, None]
            is_done, updated = likelihood - previous < tol, np.maximum(squares - shift**2, floor)
            # EM creeps, so between its first large steps and its last, each step is lengthened.
            extra = 0 if is_done or number < 3 else _OVERSHOOT
            means = (means + (1 + extra) * shift).astype(np.float32)
            variances = np.maximum(updated * (updated / variances).clip(0.5, 2) ** extra, floor)
            weights = mass / mass.sum()
            if is_done:
                break
            bar.update()
    return means, variances.astype(np.float32), weights.astype(np.float32)


def _expect(mixture: Mixture, chunk: np.ndarray) -> tuple[Moments, float]:
    moments = mixture.zeros(1)
    return moments, mixture.add(chunk, _ONE_REGION, moments)
