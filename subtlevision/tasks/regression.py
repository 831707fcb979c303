"""The task regress."""

from collections.abc import Sized
from typing import Any

import numpy as np

from .._utils.validation import check_targets
from .task import Task


class Regression(Task):
    name = "regress"

    def check_labels(self, images: Sized, labels: Any, attributes: Sized | None) -> np.ndarray:
        return check_targets(images, labels)

    def count_labels(self, labels: np.ndarray) -> str:
        return f"numbers from {labels.min():.4g} to {labels.max():.4g}"
