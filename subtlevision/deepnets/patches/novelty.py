"""How unusual a patch is: within its image, and among the training images' patches.

Neither takes labels. Few patches are left to learn from, and a small mark is among them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..device import Runtime

# What is added to each variance, as a factor of their mean.
_RIDGE_WITHIN_IMAGE = 3.0
_RIDGE = 0.03
_SAMPLED_PATCHES = 16_384
_BAG_SHARE = 4  # One in so many of an image's stored patches goes to the head.
_TINY = 1e-6


def leverage(cells: Tensor) -> Tensor:
    """Each centred row's squared Mahalanobis distance among the rows, up to a factor."""
    count, channels = cells.shape
    ridge = _RIDGE_WITHIN_IMAGE * cells.square().sum() / channels + _TINY
    if count < channels:  # The same, by the smaller inverse.
        return 1 - ridge * _regularised_inverse(cells @ cells.T, ridge).diagonal()
    return (cells @ _regularised_inverse(cells.T @ cells, ridge) * cells).sum(1)


def _regularised_inverse(matrix: Tensor, ridge: Tensor) -> Tensor:
    return torch.linalg.inv(matrix + ridge * torch.eye(len(matrix), device=matrix.device))


class Bags(NamedTuple):
    """Each image's most unusual patches."""

    features: np.ndarray  # (images, patches, channels + 1): the last is the log of the novelty
    kept: np.ndarray  # (images, patches): which of the stored patches these are


def fit_whitening(images: Sequence[np.ndarray]) -> np.ndarray:
    """A matrix under which the length of a patch's features is its Mahalanobis distance."""
    count = min(len(images), _SAMPLED_PATCHES // len(images[0]))
    chosen = np.linspace(0, len(images) - 1, count).astype(int)
    sample = torch.from_numpy(np.concatenate([images[row] for row in chosen])).float()
    covariance = sample.T @ sample / len(sample)
    covariance.diagonal().add_(_RIDGE * covariance.diagonal().mean() + _TINY)
    factor = torch.linalg.cholesky(covariance.double())
    return torch.linalg.inv(factor).T.float().contiguous().numpy()


def fill_bags(images: Sequence[np.ndarray], whitening: np.ndarray, runtime: Runtime) -> Bags:
    """Keep the patches that lie farthest from those of the training images."""
    stored, channels = images[0].shape
    size = stored // _BAG_SHARE
    features = np.empty((len(images), size, channels + 1), np.float16)
    kept = np.empty((len(images), size), int)
    matrix = runtime.tensor(whitening).to(runtime.dtype)
    for row, patches in enumerate(images):
        whitened = runtime.tensor(patches).to(runtime.dtype) @ matrix
        novelty = whitened.float().square().mean(1).cpu().numpy()
        kept[row] = np.argsort(-novelty, kind="stable")[:size]
        features[row, :, :-1] = patches[kept[row]]
        features[row, :, -1] = np.log(novelty[kept[row]] + _TINY)
    return Bags(features, kept)
