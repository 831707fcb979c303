"""What every estimator over images shares."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False)
def parameters(cls: Class) -> Class:
    """Write the constructor that scikit-learn asks for, one that only stores, from the fields."""
    return dataclass(repr=False, eq=False)(cls)  # type: ignore[return-value]


class ImageEstimator(BaseEstimator):
    """An estimator whose X is a sequence of images, not a matrix."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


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


def as_seed(random_state: Any) -> int:
    """An integer seed, which unlike a generator can be part of a store key."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
