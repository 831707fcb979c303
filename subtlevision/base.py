"""What every estimator over images shares."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False)
def parameters(cls: Class) -> Class:
    """Write the constructor that scikit-learn asks for, one that only stores, from the fields."""
    return dataclass(repr=False, eq=False)(cls)  # type: ignore[return-value]


class MethodUnavailableError(RuntimeError):
    """A method that cannot run here, for lack of a package or of weights."""


class ImageEstimator(BaseEstimator):
    """An estimator whose X is a sequence of images, not a matrix."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


class AttributeMixin:
    """`predict` and `score` for an estimator whose `predict_proba` scores many attributes."""

    def predict(self: Any, X: Any) -> np.ndarray:
        return (self.predict_proba(X) > 0.5).astype(int)

    def score(self: Any, X: Any, Y: Any) -> float:
        """The mean average precision, from 0 to 1, over the attributes that have positives."""
        from sklearn.metrics import average_precision_score

        columns = zip(np.asarray(Y, float).T, self.predict_proba(X).T)
        scored = [(y[y >= 0], scores[y >= 0]) for y, scores in columns if (y == 1).any()]
        if not scored:
            raise ValueError("No attribute has a positive label, so there is nothing to score.")
        return float(np.mean([average_precision_score(*pair) for pair in scored]))


def check_count(name: str, value: Any, minimum: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")


def check_choice(name: str, value: Any, choices: Any) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_lengths(images: Any, y: Any) -> None:
    if y is None or len(y) != len(images):
        raise ValueError(f"There are {len(images)} images but {0 if y is None else len(y)} labels.")


def check_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"The training data has only one class, {classes.tolist()[0]!r}: add images of "
            "another class, or split so that each class is on the training side."
        )


def encode_classes(images: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each image's place among them."""
    check_lengths(images, y)
    y = column_or_1d(y)
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    check_classes(classes)
    return classes, labels


def check_targets(images: Any, y: Any) -> np.ndarray:
    """One finite number for each image."""
    check_lengths(images, y)
    y = column_or_1d(y, dtype=float)
    if not np.isfinite(y).all():
        raise ValueError(f"Target number {np.isfinite(y).argmin()} is missing or infinite.")
    return y


def check_marks(images: Any, Y: Any, n_attributes: int | None = None) -> np.ndarray:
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


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Set each row to unit length, in place. A row of zeros stays so."""
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-30)[:, None]
    return rows


def as_seed(random_state: Any) -> int:
    """An integer seed, which unlike a generator can be part of a store key."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def number_groups(ids: Iterable[Hashable]) -> np.ndarray:
    """Ids of any type as numbers, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in ids])
