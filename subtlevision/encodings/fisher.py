"""Improved Fisher vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.jit import kernel
from ..base import parameters
from ._kernels.mixture import SMALLEST_POSTERIOR, Mixture
from .codebooks import fit_mixture
from .encoder import Encoder, encode_descriptors
from .sources import as_matrix


def fisher_vector(descriptors: Any, means: Any, variances: Any, weights: Any) -> np.ndarray:
    """The Fisher vector of descriptors (n, d) under a diagonal mixture of k components.

    It holds the k * d mean terms, then the variance terms, after a signed square root and L2.

    >>> fisher_vector([[2.0]], [[0.0]], [[1.0]], [1.0]).astype(float).round(3).tolist()
    [0.697, 0.717]
    """
    means, variances = as_matrix(means, "means"), as_matrix(variances, "variances")
    weights = np.asarray(weights, np.float32)
    if variances.shape != means.shape or weights.shape != means.shape[:1]:
        raise ValueError(
            f"For means of shape {means.shape}, variances must have that shape too and weights "
            f"{means.shape[:1]}, not {variances.shape} and {weights.shape}."
        )
    if not (variances.min() > 0 and weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError("variances must be positive, and weights finite and not negative.")
    return encode_descriptors(_Gradients(means, variances, weights), descriptors)


class _Gradients(Mixture):
    def __init__(self, means: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(means, variances, weights)
        self.length = 2 * means.size
        self._inverse_deviations = np.ascontiguousarray(1 / np.sqrt(variances))
        # As in VLFeat, a component with next to no weight gives zeros.
        self._gains = (weights >= SMALLEST_POSTERIOR) / np.sqrt(weights + np.float32(1e-30))

    def finish(self, sums: Sequence[np.ndarray], out: np.ndarray) -> None:
        _gradients(*sums, self._inverse_deviations, self._gains, out.reshape(2, self.count, -1))


@kernel
def _gradients(
    mass: np.ndarray, sums: np.ndarray, inverse: np.ndarray, gains: np.ndarray, out: np.ndarray
) -> None:
    # The division by the number of points is left out: the L2 normalisation cancels it.
    for k in range(len(mass)):
        gain, share = gains[k], np.float32(mass[k])
        for d in range(out.shape[2]):
            u = sums[k, 0, d] * inverse[k, d] * gain
            out[0, k, d] = np.copysign(np.sqrt(abs(u)), u)
        for d in range(out.shape[2]):
            v = (
                (sums[k, 1, d] * inverse[k, d] * inverse[k, d] - share)
                * gain
                * np.float32(0.5**0.5)
            )
            out[1, k, d] = np.copysign(np.sqrt(abs(v)), v)


@parameters
class FisherVector(Encoder):
    """Fisher vectors of 2 * n_words * n_components values per cell. `Encoder` has the parameters.

    Attributes
    ----------
    means_, variances_ : (n_words, d)
    weights_ : (n_words,)

    Examples
    --------
    >>> images = np.random.default_rng(0).random((3, 40, 40))
    >>> FisherVector(n_words=2, n_components=8).fit_transform(images).shape
    (3, 32)
    """

    n_components: int | None = 80
    whiten: bool = False
    augment_xy: bool = False

    _codebook_names = ("means_", "variances_", "weights_")

    def _fit_codebook(self, points: np.ndarray, size: int, seed: int) -> Sequence[np.ndarray]:
        return fit_mixture(points, size, self.n_words, seed, self.n_jobs)

    def _aggregator(self) -> _Gradients:
        return _Gradients(self.means_, self.variances_, self.weights_)
