"""A classifier for cameras that it was not trained on."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from ._utils.arrays import unit_rows
from ._utils.validation import encode_classes
from .base import ImageEstimator, parameters
from .images import Frame, as_frames, camera_names

_PENALTIES = (0.03, 0.003, 1.0)  # The first is taken when there is one camera.


@parameters
class CameraCentred(ClassifierMixin, ImageEstimator):
    """A ridge classifier on how an image's features differ from its camera's usual ones.

    A training camera's usual features are the mean of its frames, with the classes weighted
    alike. A new camera's come from `adapt`; until then it gets the training cameras' mean. The
    penalty is chosen by holding out each training camera.

    Parameters
    ----------
    encoder : any transformer over images
    """

    encoder: Any

    def fit(self, X: Any, y: Any) -> Self:
        frames = as_frames(X)
        self.classes_, labels = encode_classes(frames, y)
        self.encoder_ = clone(self.encoder)
        cameras, features = (
            camera_names(frames, "Centring by camera"),
            self.encoder_.fit_transform(frames),
        )
        self.centres_, weights = {}, np.empty(len(frames))
        for name in np.unique(cameras).tolist():
            rows = cameras == name
            shares = 1 / np.bincount(labels[rows])[labels[rows]]
            self.centres_[name] = np.average(features[rows], axis=0, weights=shares)
            # A camera with 100 times the frames counts 10 times as much.
            weights[rows] = shares / shares.sum() * rows.sum() ** 0.5
        self.usual_ = np.mean(list(self.centres_.values()), axis=0)
        centred, signs = self._centred(frames, features), 2 * np.eye(len(self.classes_))[labels] - 1
        hits = np.zeros(len(_PENALTIES))
        for name in list(self.centres_)[:20] if len(self.centres_) > 1 else []:
            out = cameras == name
            guesses = (centred[out] @ _solve(centred[~out], signs[~out], weights[~out])).argmax(2)
            hits += np.average(guesses == labels[out], axis=1, weights=weights[out])
        self.penalty_ = _PENALTIES[hits.argmax()]
        self.coef_ = _solve(centred, signs, weights)[hits.argmax()].T
        return self

    def adapt(self, X: Any) -> Self:
        """Learn cameras' usual features from unlabelled frames.

        Choose the frames without regard to their class, so that they hold a fair mix.
        """
        check_is_fitted(self)
        frames = as_frames(X)
        cameras, features = (
            camera_names(frames, "Centring by camera"),
            self.encoder_.transform(frames),
        )
        for name in np.unique(cameras).tolist():
            self.centres_[name] = features[cameras == name].mean(axis=0, dtype=float)
        return self

    def _centred(self, frames: list[Frame], features: np.ndarray) -> np.ndarray:
        centres = [self.centres_.get(str(frame.camera), self.usual_) for frame in frames]
        return unit_rows(features - np.array(centres))

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores of shape (n,) in favour of `classes_[1]`, or (n, n_classes)."""
        check_is_fitted(self)
        frames = as_frames(X)
        scores = self._centred(frames, self.encoder_.transform(frames)) @ self.coef_.T
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


def _solve(X: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weights (penalties, features, classes). Centred features need no intercept."""
    roots = np.sqrt(weights / weights.sum())[:, None]
    left, spectrum, right = np.linalg.svd(X * roots, full_matrices=False)
    gains = spectrum / (spectrum**2 + np.array(_PENALTIES)[:, None])
    return right.T @ (gains[..., None] * (left.T @ (signs * roots)))
