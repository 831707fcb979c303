"""Checks of parameters and labels, with messages that name the value."""

from collections.abc import Iterable, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets


def check_count(name: str, value: Any, minimum: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_lengths(images: Sized, y: Any) -> None:
    if y is None or len(y) != len(images):
        raise ValueError(f"There are {len(images)} images but {0 if y is None else len(y)} labels.")


def check_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"The training data has only one class, {classes.tolist()[0]!r}: add images of "
            "another class, or split so that each class is on the training side."
        )


def encode_classes(images: Sized, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each image's place among them."""
    check_lengths(images, y)
    y = column_or_1d(y)
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    check_classes(classes)
    return classes, labels


def check_targets(images: Sized, y: Any) -> np.ndarray:
    """One finite number for each image."""
    check_lengths(images, y)
    y = column_or_1d(y, dtype=float)
    if not np.isfinite(y).all():
        raise ValueError(f"Target number {np.isfinite(y).argmin()} is missing or infinite.")
    return y


def check_marks(images: Sized, Y: Any, n_attributes: int | None = None) -> np.ndarray:
    """Attribute labels as (n, n_attributes) of 1, 0 and NaN."""
    check_lengths(images, Y)
    Y = np.asarray(Y, np.float32)
    if Y.ndim != 2 or Y.shape[1] != (n_attributes or Y.shape[1]):
        raise ValueError(f"Labels of shape {Y.shape} need one column for each attribute.")
    known = Y[~np.isnan(Y)]
    if not known.size:
        raise ValueError("Every attribute label is unknown.")
    if (other := known[(known != 0) & (known != 1)]).size:
        raise ValueError(f"Attribute labels must be 1, 0 or NaN for unknown, not {other[0]:g}.")
    return Y


def as_seed(random_state: Any) -> int:
    """An integer seed, which unlike a generator can be part of a store key."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def check_weights(rows: Sized, sample_weight: Any) -> np.ndarray:
    """A weight for each row: all 1 for None, else finite, not negative and not all zero."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, float)
    if weights.shape not in ((), (len(rows),)):
        raise ValueError(f"sample_weight must have shape ({len(rows)},), not {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite and not negative, and not all zero.")
    return np.broadcast_to(weights, len(rows)).copy()
