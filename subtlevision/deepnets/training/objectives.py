"""What each network minimises: its labels, the rows of an epoch, and a loss for each row.

A row holds the index of one image, or those of a pair. The head's outputs for a batch of rows
come in the order of `rows.T.ravel()`: every first image, then every second one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from ..._utils.partitions import number_groups
from ..device import on_device
from .heads import DenseOutputs
from .losses import contrastive_loss, ranking_loss
from .pairs import draw_any_pairs, draw_pairs


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    """`targets` has a row for each image."""

    targets: np.ndarray

    def take(self, images: np.ndarray) -> Self:
        """The same objective for some of the images, in this order."""
        return replace(self, targets=self.targets[images])

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """An epoch's rows."""
        return rng.permutation(len(self.targets))[:, None]

    @abstractmethod
    def losses(self, outputs: Any, rows: np.ndarray) -> Tensor:
        """One loss for each row."""


@dataclass(frozen=True, eq=False)
class Softmax(Objective):
    """The cross-entropy of class numbers, times the cost of each image's class."""

    class_costs: np.ndarray

    def losses(self, outputs: DenseOutputs, rows: np.ndarray) -> Tensor:
        device = outputs.values.device
        labels = self.targets[rows[:, 0]]
        losses = nn.functional.cross_entropy(
            outputs.values, on_device(labels, device), reduction="none"
        )
        return on_device(self.class_costs[labels], device) * losses


class SquareError(Objective):
    """For standardised targets."""

    def losses(self, outputs: DenseOutputs, rows: np.ndarray) -> Tensor:
        targets = on_device(self.targets[rows[:, 0]], outputs.values.device)
        return (outputs.values[:, 0] - targets).square()


class Contrastive(Objective):
    """SiameseNet's: the contrastive loss on random pairs."""

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return draw_any_pairs(self.targets, rng)

    def losses(self, outputs: DenseOutputs, rows: np.ndarray) -> Tensor:
        first, second = outputs.features.chunk(2)
        is_same = self.targets[rows[:, 0]] == self.targets[rows[:, 1]]
        return contrastive_loss(first, second, on_device(is_same, first.device))


@dataclass(frozen=True, eq=False)
class Paired(Objective):
    """SoSNet's Equation 1: a loss on each image, and one on the pair.

    Images that share a number in `groups` may be paired. With None, any two may, alike ones too.
    The head's last value is the ranking score.
    """

    each_image: Objective
    groups: np.ndarray | None
    pair_loss: str | None
    pair_weight: float

    def take(self, images: np.ndarray) -> Self:
        return replace(
            super().take(images),
            each_image=self.each_image.take(images),
            groups=None if self.groups is None else number_groups(self.groups[images]),
        )

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        if self.groups is None:
            return draw_any_pairs(self.targets, rng)
        return draw_pairs(self.targets, self.groups, rng)

    def losses(self, outputs: DenseOutputs, rows: np.ndarray) -> Tensor:
        predictions = outputs._replace(values=outputs.values[:, :-1])
        first, second = self.each_image.losses(predictions, rows.T.reshape(-1, 1)).chunk(2)
        if self.pair_loss == "ranking":
            second = second + self.pair_weight * ranking_loss(*outputs.values[:, -1].chunk(2))
        elif self.pair_loss == "contrastive":
            second = second + self.pair_weight * Contrastive(self.targets).losses(outputs, rows)
        # An image with no partner fills both places, and counts once.
        has_partner = on_device(rows[:, 0] != rows[:, 1], second.device)
        return first + second * has_partner


@dataclass(frozen=True, eq=False)
class KnownAttributes(Objective):
    """CSN's Equation 5: the cross-entropy, summed over an image's known labels."""

    positive_weights: np.ndarray
    attributes: list[tuple[str, str]]  # which the columns are, and so part of a fit's key

    def losses(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        labels = on_device(self.targets[rows[:, 0]], outputs.device).expand_as(outputs)
        losses = nn.functional.binary_cross_entropy_with_logits(
            outputs,
            labels.nan_to_num(),
            weight=1 - labels.isnan().float(),
            pos_weight=on_device(self.positive_weights, outputs.device),
            reduction="none",
        )
        # A head may give several sets of logits, which count alike.
        return losses.sum(-1).reshape(-1, len(rows)).mean(0)
