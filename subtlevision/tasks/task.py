"""What a task has to say about its labels."""

from abc import ABC, abstractmethod
from collections.abc import Sized
from typing import Any

import numpy as np


class Task(ABC):
    name: str

    @abstractmethod
    def check_labels(self, images: Sized, labels: Any, attributes: Sized | None) -> np.ndarray:
        """The labels as an array, or an error that says what is wrong with them."""

    @abstractmethod
    def count_labels(self, labels: np.ndarray) -> str:
        """A few words, such as "3 classes"."""

    def describe_labels(self, labels: np.ndarray) -> str:
        """A line that shows more of them, if there is more to show."""
        return ""
