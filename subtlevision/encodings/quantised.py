"""The encodings that give each descriptor to its nearest word: VLAD and bags of words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import parameters
from .codebooks import fit_kmeans
from .encoder import Encoder, encode_descriptors
from .simd import aligned
from .sources import as_matrix
from .words import Words, add_residuals


def vlad_vector(descriptors: Any, words: Any) -> np.ndarray:
    """Residuals summed by nearest word, after a signed square root, L2 per word, and L2.

    >>> vlad_vector([[1.0, 0.0]], [[0.0, 0.0], [5.0, 5.0]]).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    return encode_descriptors(_Residuals(as_matrix(words, "words")), descriptors)


def word_histogram(descriptors: Any, words: Any) -> np.ndarray:
    """Counts by nearest word, after a square root and L2.

    >>> word_histogram([[4.0], [6.0]], [[0.0], [5.0]]).tolist()
    [0.0, 1.0]
    """
    return encode_descriptors(_Counts(as_matrix(words, "words")), descriptors)


class _Residuals(Words):
    def __init__(self, words: np.ndarray) -> None:
        super().__init__(words)
        self.length = words.size

    def zeros(self, regions: int) -> Sequence[np.ndarray]:
        return [aligned((regions, *self.rows.shape))]

    def add(self, points: np.ndarray, regions: np.ndarray, sums: Any) -> None:
        add_residuals(points, self.rows, self.nearest(points), regions, sums[0])

    def finish(self, sums: Sequence[np.ndarray], out: np.ndarray) -> None:
        residuals = sums[0][:, : self.size]
        sizes = np.abs(residuals)
        sizes /= sizes.sum(axis=1, keepdims=True) + np.float32(1e-30)
        np.copysign(np.sqrt(sizes), residuals, out=out.reshape(residuals.shape))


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


class _WordEncoder(Encoder):
    _codebook_names = ("words_",)

    def _fit_codebook(self, points: np.ndarray, size: int, seed: int) -> Sequence[np.ndarray]:
        return [fit_kmeans(points, size, self.n_words, seed, self.n_jobs)]


class VLAD(_WordEncoder):
    """VLAD vectors of n_words * d values per cell. `Encoder` has the parameters.

    Attributes
    ----------
    words_ : (n_words, d), where d is n_components, plus 2 with `augment_xy`

    Examples
    --------
    >>> images = np.random.default_rng(0).random((3, 40, 40))
    >>> VLAD(n_words=2, n_components=8).fit_transform(images).shape
    (3, 20)
    """

    def _aggregator(self) -> _Residuals:
        return _Residuals(self.words_)


@parameters
class BagOfWords(_WordEncoder):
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
