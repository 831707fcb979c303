"""Fitting PCA, k-means and a diagonal Gaussian mixture, on the encoders' own kernels.

Points are summed in fixed chunks and in order, so the result is the same on any number of threads.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._utils.parallel import in_threads, one_blas_thread, progress, thread_count
from ._kernels.mixture import Mixture, Moments
from ._kernels.simd import aligned
from ._kernels.words import Words, add_residuals

_CHUNK = 16384
_PCA_CHUNK = 4096
_ONE_REGION = np.zeros(_CHUNK, np.int64)
_WHITENING_FLOOR = 0.01  # of the largest variance
_VARIANCE_FLOOR = 1e-4  # likewise
# EM creeps, so between its first large steps and its last, each step is lengthened.
_OVERSHOOT = 0.8
_LARGE_STEPS = 3


class _Assignment(NamedTuple):
    counts: np.ndarray  # by word
    residuals: np.ndarray  # summed by word
    distances: np.ndarray  # squared, by point


class _Expectation(NamedTuple):
    mass: np.ndarray
    shifts: np.ndarray  # of each mean
    variances: np.ndarray
    likelihood: float  # the mean log-likelihood of the points


# A codebook magnifies the last bit of its points, which BLAS rounds by its number of threads.
@one_blas_thread()
def fit_pca(samples: np.ndarray, n_components: int, whiten: bool) -> tuple[np.ndarray, np.ndarray]:
    """The mean (d,) and the components (n_components, d), scaled if whitened."""
    if n_components > samples.shape[1]:
        raise ValueError(
            f"n_components={n_components} is more than the descriptors' {samples.shape[1]} "
            "values: lower it, or pass None to skip PCA."
        )
    mean = samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    covariance = np.zeros((len(mean), len(mean)))
    for chunk in _chunks(samples, _PCA_CHUNK):
        centred = chunk - mean
        covariance += centred.T @ centred
    variances, vectors = np.linalg.eigh(covariance / len(samples))
    variances = variances[::-1][:n_components]
    components = vectors.T[::-1][:n_components]
    # An eigenvector's sign is arbitrary, and differs between builds of LAPACK.
    largest = np.abs(components).argmax(axis=1, keepdims=True)
    components *= np.sign(np.take_along_axis(components, largest, axis=1))
    if whiten and variances[0] > 0:
        components /= np.sqrt(variances + _WHITENING_FLOOR * variances[0])[:, None]
    return mean, np.ascontiguousarray(components, np.float32)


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
    centres = points[rng.choice(len(points), n_words, replace=False)]
    previous_error = np.inf
    with progress("k-means", max_iter, "pass") as bar:
        for _ in range(max_iter):
            counts, residuals, distances = _assign(Words(centres[:, :size]), points, n_jobs)
            centres += residuals / np.maximum(counts, 1)[:, None]
            error = distances.sum()
            empty = np.flatnonzero(counts == 0)
            if len(empty) and error > 0:
                centres[empty] = points[rng.choice(len(points), len(empty), p=distances / error)]
            elif previous_error - error <= tol * error:
                break
            previous_error = error
            bar.update()
    return np.ascontiguousarray(centres[:, :size])


def _assign(words: Words, points: np.ndarray, n_jobs: int | None) -> _Assignment:
    def assign_chunk(chunk: np.ndarray) -> _Assignment:
        found = words.nearest(chunk)
        sums = aligned((1, *words.rows.shape))
        distances = add_residuals(chunk, words.rows, found, _ONE_REGION, sums)
        return _Assignment(np.bincount(found, minlength=words.count), sums[0], distances)

    counts = np.zeros(words.count)
    residuals = np.zeros(words.rows.shape)
    distances = []
    for part in in_threads(assign_chunk, _chunks(points), thread_count(n_jobs)):
        counts += part.counts
        residuals += part.residuals
        distances.append(part.distances)
    return _Assignment(counts, residuals, np.concatenate(distances, dtype=float))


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
    floor = max(_VARIANCE_FLOOR * spread.max(), 1e-12)
    # Narrow equal variances make the first pass a hard assignment to the k-means words.
    variances = np.full(means.shape, max(floor, 0.01 * spread.mean()))
    weights = np.full(n_words, 1 / n_words)
    previous_likelihood = -np.inf
    with progress("Gaussian mixture", max_iter, "pass") as bar:
        for number in range(max_iter):
            expected = _expect(Mixture(means, variances, weights), points, n_jobs)
            is_done = expected.likelihood - previous_likelihood < tol
            overshoot = 0 if is_done or number < _LARGE_STEPS else _OVERSHOOT
            means = (means + (1 + overshoot) * expected.shifts).astype(np.float32)
            updated = np.maximum(expected.variances, floor)
            growth = (updated / variances).clip(0.5, 2)
            variances = np.maximum(updated * growth**overshoot, floor)
            weights = expected.mass / expected.mass.sum()
            if is_done:
                break
            previous_likelihood = expected.likelihood
            bar.update()
    return means, variances.astype(np.float32), weights.astype(np.float32)


def _expect(mixture: Mixture, points: np.ndarray, n_jobs: int | None) -> _Expectation:
    def expect_chunk(chunk: np.ndarray) -> tuple[Moments, float]:
        moments = mixture.zeros(1)
        return moments, mixture.add(chunk, _ONE_REGION, moments)

    mass = np.full(mixture.count, 1e-6)
    sums = np.zeros((mixture.count, 2, mixture.size))
    likelihood = 0.0
    for moments, chunk_sum in in_threads(expect_chunk, _chunks(points), thread_count(n_jobs)):
        mass += moments.mass[0]
        sums += moments.sums[0, :, :, : mixture.size]
        likelihood += chunk_sum / len(points)
    shifts, squares = sums.swapaxes(0, 1) / mass[:, None]
    return _Expectation(mass, shifts, squares - shifts**2, likelihood)


def _chunks(points: np.ndarray, size: int = _CHUNK) -> Iterator[np.ndarray]:
    return (points[start : start + size] for start in range(0, len(points), size))
