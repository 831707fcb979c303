"""VLAD: the residuals of descriptors, summed by nearest word."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._kernels.simd import aligned
from ._kernels.words import Words, add_residuals
from .encoder import WordEncoder, encode_descriptors
from .sources import as_matrix


def vlad_vector(descriptors: Any, words: Any) -> np.ndarray:
    """Residuals summed by nearest word, after a signed square root, L2 per word, and L2.

    >>> vlad_vector([[1.0, 0.0]], [[0.0, 0.0], [5.0, 5.0]]).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    return encode_descriptors(_Residuals(as_matrix(words, "words")), descriptors)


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


class VLAD(WordEncoder):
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
