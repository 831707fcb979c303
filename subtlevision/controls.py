"""What a method has to beat: chance, and raw pixels."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._utils.arrays import unit_rows
from ._utils.parallel import map_each
from ._utils.validation import as_seed, check_count, check_marks, check_targets, encode_classes
from .base import AttributeMixin, ImageEstimator, parameters
from .images import appearance_key, as_frames, load_resized
from .store import StoreLike, as_store, make_key


@parameters
class Pixels(TransformerMixin, ImageEstimator):
    """An image averaged down to `size` x `size` RGB values in 0..1, or at unit length.

    Examples
    --------
    >>> Pixels(size=2).fit_transform(np.ones((1, 8, 8))).shape
    (1, 12)
    """

    size: int = 32
    normalise: bool = False
    store: StoreLike = None

    def fit(self, X: Any = None, y: Any = None) -> Self:
        check_count("size", self.size)
        self.n_values_ = 3 * self.size**2
        return self

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        check_is_fitted(self)
        key, shrink = make_key("Pixels", self.size), partial(_shrink, self.size)
        rows = as_store(self.store).rows(key, as_frames(X), shrink, "Reading", allocate=allocate)
        return unit_rows(rows) if self.normalise else rows


def _shrink(size: int, frames: Any) -> list[np.ndarray]:
    return [load_resized(frame, size, size).ravel() / np.float32(255) for frame in frames]


@parameters
class ChanceClassifier(ClassifierMixin, ImageEstimator):
    """A class drawn at random, the same one each time for the same image."""

    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, self.seed_ = encode_classes(X, y)[0], as_seed(self.random_state)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        looks, flat = map_each(appearance_key, as_frames(X), "Reading"), np.ones(len(self.classes_))
        return np.array(
            [np.random.default_rng([self.seed_, int(it, 16)]).dirichlet(flat) for it in looks]
        )

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


class ChanceRegressor(RegressorMixin, ImageEstimator):
    """The mean of the training targets."""

    def fit(self, X: Any, y: Any) -> Self:
        self.mean_ = float(check_targets(X, y).mean())
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.full(len(X), self.mean_)


class ChanceAttributes(AttributeMixin, ImageEstimator):
    """Each attribute's share of positives in training."""

    def fit(self, X: Any, Y: Any) -> Self:
        Y = check_marks(X, Y)
        self.shares_ = (Y == 1).sum(axis=0) / np.maximum((Y >= 0).sum(axis=0), 1)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.tile(self.shares_, (len(X), 1))
