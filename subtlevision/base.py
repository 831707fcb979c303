"""What the estimators share: their constructors, their docstrings, and how they take images."""

import inspect
from abc import ABC, abstractmethod
from annotationlib import Format
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ._utils.docstrings import described_parameters, with_parameters
from .images import Frame, Levels, as_frames, learn_levels, with_levels

_COMMON = """
Parameters
----------
X : array-like of shape (n_samples, n_features)
    Rows of features.
y : array-like of shape (n_samples,)
    The labels. What learns without labels ignores them.
Y : array-like of shape (n_samples, n_attributes)
    1, 0, or NaN for unknown.
sample_weight : array-like of shape (n_samples,) or None
    How much each sample counts. None counts them alike.
allocate : callable
    Makes the output array from its shape and type, as `numpy.empty` does.
encoder : transformer
    Any transformer from images to rows of features.
class_weight : dict, "balanced" or None
    A factor on each class's loss. "balanced" gives every class the same total.
store : FeatureStore, path or None
    Where results are kept, so that nothing is computed twice. None keeps nothing.
n_jobs : int or None
    The number of threads. None takes every core that the process is allowed.
random_state : int, RandomState or None
    Seeds every random choice.
"""
_IMAGES = """sequence of n_samples images
    Paths, PIL images, arrays or Frames, of any sizes."""


class MethodUnavailableError(RuntimeError):
    """A method that cannot run here, for lack of a package or of weights."""


class ImageEstimator(BaseEstimator):
    """An estimator whose X is a sequence of images, not a matrix.

    Attributes
    ----------
    levels_ : (black, white) or None
        The range of the training images, if they have more than 8 bits: see `Frame.levels`.
    """

    levels_: Levels | None = None

    def facts(self) -> dict[str, str]:
        """Say what reports should of this fitted estimator.

        Returns
        -------
        dict of str to str
            Such as "weights" and "size". Empty by default.
        """
        return {}

    def _training_frames(self, X: Any) -> list[Frame]:
        """What `fit` was given, for an estimator that reads pixels. It learns `levels_`."""
        frames = as_frames(X)
        self.levels_ = learn_levels(frames)
        return with_levels(frames, self.levels_)

    def _frames(self, X: Any) -> list[Frame]:
        """Later images, to be read as the training images were."""
        return with_levels(as_frames(X), self.levels_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


class ImageEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ImageEstimator):
    """From images to float32 rows, by `transform(X, allocate=np.empty)`.

    A subclass gives the length of a row as `_n_features_out`, for `get_feature_names_out`.
    """

    # A fit to n images draws their rows together: new ones lie 1 + this / n times as far away.
    in_sample_bias: ClassVar[float] = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def for_distances(self, rows: np.ndarray) -> np.ndarray:
        """Put rows in a form in which an unfamiliar image lies far from the training images.

        Parameters
        ----------
        rows : ndarray of shape (n_samples, n_features_out)
            From `transform`.

        Returns
        -------
        ndarray of shape (n_samples, n_values)
        """
        return rows


class Adaptable(ABC):
    """A fitted estimator that can learn from a new camera's unlabelled frames."""

    @abstractmethod
    def adapt(self, X: Any) -> Self:
        """Learn from frames that were chosen without regard to their labels."""


class PairRanker(ABC):
    """An estimator with a score of its own for putting two images in order."""

    @abstractmethod
    def rank(self, X: Any) -> np.ndarray:
        """A score for each image that is higher for `classes_[1]`, or for a larger target."""


class Explainable(ABC):
    """An estimator that can say where in an image its evidence lies."""

    @abstractmethod
    def evidence(self, X: Any, labels: Sequence[Any]) -> list[np.ndarray]:
        """For each image and its label, a map of any resolution over the whole image."""


@dataclass_transform(eq_default=False)
def parameters[Class: type](cls: Class) -> Class:
    """Write the constructor that scikit-learn asks for from the fields, and complete the docs.

    A parameter is described once, in this class, a base or `_COMMON`. The docstrings of the class
    and of its own public methods then get all of theirs, each with its default.
    """
    cls = dataclass(repr=False, eq=False)(cls)  # type: ignore[assignment]
    common = described_parameters(_COMMON)
    if issubclass(cls, ImageEstimator):
        common["X"] = _IMAGES
    inherited = dict(common)
    for base in reversed(cls.__mro__):
        inherited |= described_parameters(base.__doc__)
    _complete(cls, inherited)
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            _complete(member, common)
    return cls


def _complete(documented: Any, known: dict[str, str]) -> None:
    if documented.__doc__:
        # An annotation may name the class that is still being made.
        own = inspect.signature(documented, annotation_format=Format.STRING).parameters.values()
        documented.__doc__ = with_parameters(documented.__doc__, own, known)


class AttributeMixin:
    """`predict` and `score` for an estimator whose `predict_proba` scores many attributes."""

    def predict(self: Any, X: Any) -> np.ndarray:
        """Say which attributes each sample has.

        Parameters
        ----------
        X : as for `predict_proba`

        Returns
        -------
        ndarray of shape (n_samples, n_attributes)
            1 where the probability is over a half, else 0.
        """
        return (self.predict_proba(X) > 0.5).astype(int)

    def score(self: Any, X: Any, Y: Any) -> float:
        """Measure the mean average precision over the attributes that have positives.

        Parameters
        ----------
        X, Y : as for `fit`

        Returns
        -------
        float
            From 0 to 1.
        """
        from sklearn.metrics import average_precision_score

        precisions = []
        for truth, scores in zip(np.asarray(Y, float).T, self.predict_proba(X).T):
            is_known = truth >= 0
            if (truth == 1).any():
                precisions.append(average_precision_score(truth[is_known], scores[is_known]))
        if not precisions:
            raise ValueError("No attribute has a positive label, so there is nothing to score.")
        return float(np.mean(precisions))
