"""The task attributes."""

from collections.abc import Sized
from typing import Any

import numpy as np

from .._utils.validation import check_marks
from .task import Task


class Attributes(Task):
    name = "attributes"

    def check_labels(self, images: Sized, labels: Any, attributes: Sized | None) -> np.ndarray:
        return check_marks(images, labels, None if attributes is None else len(attributes))

    def count_labels(self, labels: np.ndarray) -> str:
        return f"{labels.shape[1]} attributes"
