"""VLAD: the residuals of descriptors, summed by nearest word."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import parameters
from ._kernels.simd import aligned
from ._kernels.words import Words, add_residuals
from .aggregation import encode_descriptors, root_slopes
from .encoder import WordEncoder
from .sources import as_matrix


def vlad_vector(descriptors: Any, words: Any) -> np.ndarray:
    """Sum the descriptors' residuals by nearest word.

    Parameters
    ----------
    descriptors : array-like of shape (n, d)
    words : array-like of shape (k, d)

    Returns
    -------
    float32 ndarray of shape (k * d,)
        After a signed square root, L2 for each word, and L2.

    Examples
    --------
    >>> vlad_vector([[1.0, 0.0]], [[0.0, 0.0], [5.0, 5.0]]).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    return encode_descriptors(_Residuals(words), descriptors)


class _Residuals(Words):
    def __init__(self, words: Any) -> None:
        super().__init__(as_matrix(words, "words"))
        self.length = self.count * self.size

    def zeros(self, regions: int) -> Sequence[np.ndarray]:
        return [aligned((regions, *self.rows.shape))]

    def add(self, points: np.ndarray, regions: np.ndarray, sums: Any) -> None:
        add_residuals(points, self.rows, self.nearest(points), regions, sums[0])

    def finish(self, sums: Sequence[np.ndarray], out: np.ndarray) -> None:
        residuals = sums[0][:, : self.size]
        sizes = np.abs(residuals)
        sizes /= _totals(sizes)
        np.copysign(np.sqrt(sizes), residuals, out=out.reshape(residuals.shape))

    def slopes(self, sums: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
        sizes = np.abs(sums[0][:, : self.size])
        totals = _totals(sizes)
        return weights.reshape(sizes.shape) * root_slopes(sizes / totals) / totals

    def credits(self, points: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        found = self.nearest(points)
        residuals = (points - self.rows[found])[:, : self.size]
        return np.einsum("nd,nd->n", residuals, slopes[found])


def _totals(sizes: np.ndarray) -> np.ndarray:
    return sizes.sum(axis=1, keepdims=True) + np.float32(1e-30)


@parameters
class VLAD(WordEncoder):
    """VLAD vectors of n_words * d values for each cell. The usual codebook has 256 words.

    Attributes
    ----------
    words_ : ndarray of shape (n_words, d)
        d is `n_components`, plus 2 with `augment_xy`.
    mean_, components_ : ndarray or None
        The PCA.
    extractor_ : object
        The extractor as it was at the fit.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((3, 40, 40))
    >>> VLAD(n_words=2, n_components=8).fit_transform(images).shape
    (3, 20)
    """

    in_sample_bias = 5  # as measured on 10 to 300 scenes, tiles and boards
    _least_descriptors_per_word = 100

    def _aggregator(self) -> _Residuals:
        return _Residuals(self.words_)
