"""What a method has to beat: chance, and raw pixels."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ._utils.arrays import best_classes, unit_rows
from ._utils.parallel import map_each
from ._utils.validation import (
    as_seed,
    check_count,
    check_lengths,
    check_marks,
    check_targets,
    encode_classes,
)
from .base import AttributeMixin, ImageEncoder, ImageEstimator, parameters
from .images import Frame, appearance_key, load_resized
from .store import StoreLike, as_store, make_key


@parameters
class Pixels(ImageEncoder):
    """An image averaged down to a small square of RGB values.

    Parameters
    ----------
    size : int
        The side of the square.
    normalise : bool
        Whether rows have unit length. Otherwise values lie in 0..1.

    Attributes
    ----------
    n_values_ : int
        The length of a row, 3 * size².

    Examples
    --------
    >>> Pixels(size=2).fit_transform(np.ones((1, 8, 8))).shape
    (1, 12)
    """

    size: int = 32
    normalise: bool = False
    store: StoreLike = None

    @property
    def _n_features_out(self) -> int:
        return self.n_values_

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Learn how to read the images, if any are given.

        Returns
        -------
        self
        """
        check_count("size", self.size)
        if X is not None:
            self._training_frames(X)
        self.n_values_ = 3 * self.size**2
        return self

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        """Shrink each image.

        Returns
        -------
        float32 ndarray of shape (n_samples, 3 * size²)
        """
        check_is_fitted(self)
        rows = pixel_rows(self._frames(X), self.size, self.store, allocate)
        return unit_rows(rows) if self.normalise else rows

    def facts(self) -> dict[str, str]:
        """Say what size the method sees.

        Returns
        -------
        dict of str to str
        """
        return {"size": f"{self.size} x {self.size}"}


def pixel_rows(
    frames: Sequence[Frame], size: int, store: StoreLike, allocate: Any = np.empty
) -> np.ndarray:
    """Each frame averaged down to `size` x `size` RGB values in 0..1, as a row."""
    key = make_key("pixel_rows", size)
    return as_store(store).rows(key, frames, partial(_shrink, size), "Reading", allocate=allocate)


def _shrink(size: int, frames: Sequence[Frame]) -> list[np.ndarray]:
    return [load_resized(frame, size, size).ravel() / np.float32(255) for frame in frames]


@parameters
class ChanceClassifier(ClassifierMixin, ImageEstimator):
    """A class drawn at random, the same one each time for the same image.

    Parameters
    ----------
    shares : mapping of class to float, or None
        If given, nothing is drawn and no image is read: these are the probabilities, and the
        commonest class is the prediction.
    drawn_share : float
        How much of the probability is drawn. The rest is spread evenly.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> model = ChanceClassifier(shares={"day": 0.75, "night": 0.25}).fit(["a.png"], ["night"])
    >>> model.predict(["b.png"]).tolist()
    ['day']
    """

    random_state: Any = 0
    shares: Mapping[Any, float] | None = None
    drawn_share: float = 1e-3

    def fit(self, X: Any, y: Any) -> Self:
        """Note the classes.

        Returns
        -------
        self
        """
        if self.shares is None:
            self.classes_, _ = encode_classes(self._training_frames(X), y)
        else:
            check_lengths(X, y)
            self.classes_ = np.array(sorted(self.shares))
        self.seed_ = as_seed(self.random_state)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give `shares`, or else nearly even probabilities that favour the class drawn.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        check_is_fitted(self)
        if self.shares is not None:
            shares = np.array([self.shares[name] for name in self.classes_.tolist()], float)
            return np.tile(shares / shares.sum(), (len(X), 1))
        keys = map_each(appearance_key, self._frames(X), "Reading")
        generators = (np.random.default_rng([self.seed_, int(key, 16)]) for key in keys)
        draws = np.array([rng.dirichlet(np.ones(len(self.classes_))) for rng in generators])
        return self.drawn_share * draws + (1 - self.drawn_share) / len(self.classes_)

    def predict(self, X: Any) -> np.ndarray:
        """Guess a class for each image.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        probabilities = self.predict_proba(X)
        return best_classes(self.classes_, probabilities)


@parameters
class ChanceRegressor(RegressorMixin, ImageEstimator):
    """The mean of the training targets. It opens no image.

    Attributes
    ----------
    mean_ : float
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Take the mean of the labels.

        Returns
        -------
        self
        """
        self.mean_ = float(check_targets(X, y).mean())
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Give every image the mean.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        return np.full(len(X), self.mean_)


@parameters
class ChanceAttributes(AttributeMixin, ImageEstimator):
    """Each attribute's share of positives in training. It opens no image.

    Attributes
    ----------
    shares_ : ndarray of shape (n_attributes,)
    """

    def fit(self, X: Any, Y: Any) -> Self:
        """Count the positives among each attribute's known labels.

        Returns
        -------
        self
        """
        Y = check_marks(X, Y)
        self.shares_ = (Y == 1).sum(axis=0) / np.maximum((Y >= 0).sum(axis=0), 1)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give every image the shares.

        Returns
        -------
        ndarray of shape (n_samples, n_attributes)
        """
        check_is_fitted(self)
        return np.tile(self.shares_, (len(X), 1))
