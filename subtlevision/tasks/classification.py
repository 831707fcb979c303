"""The task classify."""

from collections.abc import Sized
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from .._utils.validation import check_lengths
from .task import Task


class Classification(Task):
    name = "classify"

    def check_labels(self, images: Sized, labels: Any, attributes: Sized | None) -> np.ndarray:
        check_lengths(images, labels)
        return column_or_1d(labels)

    def count_labels(self, labels: np.ndarray) -> str:
        return f"{len(np.unique(labels))} classes"

    def describe_labels(self, labels: np.ndarray) -> str:
        counts = [
            f"{name} {count:,}" for name, count in zip(*np.unique(labels, return_counts=True))
        ]
        return f"Classes: {', '.join(counts[:20])}."
