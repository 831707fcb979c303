"""Bags of words: descriptors counted by nearest word."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import parameters
from ._kernels.words import Words
from .encoder import WordEncoder, encode_descriptors
from .sources import as_matrix


def word_histogram(descriptors: Any, words: Any) -> np.ndarray:
    """Counts by nearest word, after a square root and L2.

    >>> word_histogram([[4.0], [6.0]], [[0.0], [5.0]]).tolist()
    [0.0, 1.0]
    """
    return encode_descriptors(_Counts(as_matrix(words, "words")), descriptors)


class _Counts(Words):
    def __init__(self, words: np.ndarray) -> None:
        super().__init__(words)
        self.length = len(words)

    def zeros(self, regions: int) -> Sequence[np.ndarray]:
        return [np.zeros((regions, self.count))]

    def add(self, points: np.ndarray, regions: np.ndarray, sums: Any) -> None:
        bins = regions * self.count + self.nearest(points)
        sums[0] += np.bincount(bins, minlength=sums[0].size).reshape(-1, self.count)

    def finish(self, sums: Sequence[np.ndarray], out: np.ndarray) -> None:
        out[:] = np.sqrt(sums[0])


@parameters
class BagOfWords(WordEncoder):
    """Word histograms of n_words values per cell. `Encoder` has the parameters.

    Attributes
    ----------
    words_ : (n_words, d), where d is n_components, plus 2 with `augment_xy`

    Examples
    --------
    >>> images = np.random.default_rng(0).random((3, 40, 40))
    >>> BagOfWords(n_words=5, n_components=8).fit_transform(images).shape
    (3, 5)
    """

    n_words: int = 4096
    samples_per_word: int = 200

    def _aggregator(self) -> _Counts:
        return _Counts(self.words_)
