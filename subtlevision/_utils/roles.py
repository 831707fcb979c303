"""What the steps of a pipeline can declare, so that it need not guess from their attributes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np


class TakesGroups(ABC):
    """A head that holds out folds of its own, and keeps groups whole in them."""

    @property
    @abstractmethod
    def uses_groups(self) -> bool:
        """Whether `fit(X, y, groups=...)` would read them. Finding them has a cost."""


class LinearHead(ABC):
    """A head whose scores are linear in the features."""

    @abstractmethod
    def weights_for(self, labels: Sequence[Any]) -> Sequence[np.ndarray]:
        """For each label, the weights on the features of the score in its favour."""


class Traceable(ABC):
    """An encoder that can share a linear score out among the places of an image."""

    @abstractmethod
    def trace(self, X: Any, weights: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each image, a map that adds up to about its row's product with its weights."""
