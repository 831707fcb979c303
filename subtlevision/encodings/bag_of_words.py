"""Bags of words: descriptors counted by nearest word."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ..base import parameters
from ._kernels.words import Words
from .aggregation import encode_descriptors
from .encoder import WordEncoder
from .sources import as_matrix


def word_histogram(descriptors: Any, words: Any) -> np.ndarray:
    """Count the descriptors by nearest word.

    Parameters
    ----------
    descriptors : array-like of shape (n, d)
    words : array-like of shape (k, d)

    Returns
    -------
    float32 ndarray of shape (k,)
        After a square root and L2.

    Examples
    --------
    >>> word_histogram([[4.0], [6.0]], [[0.0], [5.0]]).tolist()
    [0.0, 1.0]
    """
    return encode_descriptors(_Counts(words), descriptors)


class _Counts(Words):
    def __init__(self, words: Any) -> None:
        super().__init__(as_matrix(words, "words"))
        self.length = self.count

    def zeros(self, regions: int) -> Sequence[np.ndarray]:
        return [np.zeros((regions, self.count))]

    def add(self, points: np.ndarray, regions: np.ndarray, sums: Any) -> None:
        bins = regions * self.count + self.nearest(points)
        sums[0] += np.bincount(bins, minlength=sums[0].size).reshape(-1, self.count)

    def finish(self, sums: Sequence[np.ndarray], out: np.ndarray) -> None:
        out[:] = np.sqrt(sums[0])

    def slopes(self, sums: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
        return weights / np.sqrt(np.maximum(sums[0], 1))

    def credits(self, points: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return slopes[self.nearest(points)]


@parameters
class BagOfWords(WordEncoder):
    """Word histograms of n_words values for each cell. The usual codebook has 4,096 words.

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
    >>> BagOfWords(n_words=5, n_components=8).fit_transform(images).shape
    (3, 5)
    """

    _: KW_ONLY
    samples_per_word: int = 200

    _usual_words = 4096
    _least_descriptors_per_word = 10

    def for_distances(self, rows: np.ndarray) -> np.ndarray:
        """Give the root mean square of an image's words along each of their dimensions.

        A broad histogram lies near every other, so the rows themselves flag nothing.

        Parameters
        ----------
        rows : ndarray of shape (n_samples, n_features_out)
            From `transform`.

        Returns
        -------
        ndarray of shape (n_samples, d)
        """
        shares = np.square(rows).reshape(len(rows), -1, len(self.words_)).sum(axis=1)
        return np.sqrt(shares @ np.square(self.words_))

    def _aggregator(self) -> _Counts:
        return _Counts(self.words_)
