"""Improved Fisher vectors."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy.special import softmax

from ..base import parameters
from ._kernels.mixture import SMALLEST_POSTERIOR, Mixture, root_gradients
from .aggregation import encode_descriptors, root_slopes
from .codebooks import fit_mixture
from .encoder import Encoder
from .sources import PRECOMPUTED, as_matrix

# Under an exact fit to few images, a component that one class has to itself gives that class
# gradients of zero, like every other class. A wider component shows who uses it.
_MOST_WIDENING = 0.6


def fisher_vector(descriptors: Any, means: Any, variances: Any, weights: Any) -> np.ndarray:
    """Compute the Fisher vector of descriptors under a diagonal Gaussian mixture.

    Parameters
    ----------
    descriptors : array-like of shape (n, d)
    means, variances : array-like of shape (k, d)
    weights : array-like of shape (k,)

    Returns
    -------
    float32 ndarray of shape (2 * k * d,)
        The mean terms and then the variance terms, after a signed square root and L2.

    Examples
    --------
    >>> fisher_vector([[2.0]], [[0.0]], [[1.0]], [1.0]).astype(float).round(3).tolist()
    [0.697, 0.717]
    """
    return encode_descriptors(_Gradients(means, variances, weights), descriptors)


class _Gradients(Mixture):
    """With z = (x - mean) / deviation, sums of q z / √w and of q (z² - 1) / √2w."""

    def __init__(self, means: Any, variances: Any, weights: Any) -> None:
        means = as_matrix(means, "means")
        variances = as_matrix(variances, "variances")
        weights = np.asarray(weights, np.float32)
        _check_mixture(means, variances, weights)
        super().__init__(means, variances, weights)
        self.length = 2 * means.size
        self._inverse_deviations = 1 / np.sqrt(variances)
        # As in VLFeat, a component with next to no weight gives zeros.
        self._gains = (weights >= SMALLEST_POSTERIOR) / np.sqrt(weights + np.float32(1e-30))

    def finish(self, sums: Sequence[np.ndarray], out: np.ndarray) -> None:
        terms = out.reshape(2, self.count, self.size)
        root_gradients(*sums, self._inverse_deviations, self._gains, terms)

    def slopes(self, sums: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
        roots = np.empty(self.length, np.float32)
        self.finish(sums, roots)
        factors = (weights * root_slopes(roots**2)).reshape(2, self.count, self.size)
        on_z = factors[0] * self._gains[:, None]
        on_squares = factors[1] * self._gains[:, None] / np.sqrt(2)
        return self._polynomials(-on_squares.sum(axis=1), on_z, on_squares)

    def credits(self, points: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        x = points[:, : self.size].astype(float)
        powers = np.column_stack([np.ones(len(x)), x, x**2])
        posteriors = softmax(powers @ self._polynomials(self.peaks, 0.0, -0.5), axis=1)
        posteriors[posteriors < SMALLEST_POSTERIOR] = 0
        return np.einsum("nk,nk->n", posteriors, powers @ slopes)

    def _polynomials(self, constant: np.ndarray, on_z: Any, on_squares: Any) -> np.ndarray:
        """Each component's `constant + on_z @ z + on_squares @ z²`, as a column on 1, x and x²."""
        means = self.means[:, : self.size].astype(float)
        inverse = self._inverse_deviations.astype(float)
        linear = on_z * inverse
        square = on_squares * inverse**2
        constant = constant + (square * means**2 - linear * means).sum(axis=1)
        return np.column_stack([constant, linear - 2 * square * means, square]).T


def _check_mixture(means: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> None:
    if variances.shape != means.shape or weights.shape != means.shape[:1]:
        raise ValueError(
            f"For means of shape {means.shape}, variances must have that shape too and weights "
            f"{means.shape[:1]}, not {variances.shape} and {weights.shape}."
        )
    if not (variances.min() > 0 and weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError("variances must be positive, and weights finite and not negative.")


@parameters
class FisherVector(Encoder):
    """Fisher vectors of 2 * n_words * d values for each cell. The usual codebook has 256 words.

    Where the images have fewer descriptors than `samples_per_word` asks for, the mixture's
    variances are widened by up to 60%, since an exact fit to them hides the classes.

    Attributes
    ----------
    means_, variances_ : ndarray of shape (n_words, d)
        The Gaussian mixture. d is `n_components`, plus 2 with `augment_xy`.
    weights_ : ndarray of shape (n_words,)
    mean_, components_ : ndarray or None
        The PCA.
    extractor_ : object
        The extractor as it was at the fit.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((3, 40, 40))
    >>> FisherVector(n_words=2, n_components=8).fit_transform(images).shape
    (3, 32)
    """

    n_components: int | None = 80
    _: KW_ONLY
    whiten: bool = False
    augment_xy: bool = False

    in_sample_bias = 20  # as measured on 10 to 300 scenes, tiles and boards
    _codebook_names = ("means_", "variances_", "weights_")
    _least_descriptors_per_word = 250

    def _fit_codebook(
        self, points: np.ndarray, size: int, n_words: int, seed: int
    ) -> Sequence[np.ndarray]:
        means, variances, weights = fit_mixture(points, size, n_words, seed, self.n_jobs)
        shortfall = 1 - len(points) / (n_words * self.samples_per_word)
        if shortfall > 0 and self.extractor != PRECOMPUTED:
            variances *= np.float32(1 + _MOST_WIDENING * shortfall)
        return means, variances, weights

    def _aggregator(self) -> _Gradients:
        return _Gradients(self.means_, self.variances_, self.weights_)
