"""The pair losses of the SoSNet paper, one value for each pair."""

import torch
from torch import Tensor


def ranking_loss(higher: Tensor, lower: Tensor) -> Tensor:
    """Equation 2, for the scores that should be the higher and the lower of each pair."""
    return torch.sigmoid(lower - higher)


def contrastive_loss(first: Tensor, second: Tensor, same: Tensor) -> Tensor:
    """Equation 3, for embeddings (n, d). The margin of 1 is on the squared distance."""
    squared = (first - second).square().sum(1)
    return torch.where(same.bool(), squared, (1 - squared).clamp(min=0))
