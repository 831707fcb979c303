"""A classifier for cameras that it was not trained on."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.linear_model import ridge_regression
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._utils.arrays import best_classes, unit_rows
from ._utils.partitions import named_members
from ._utils.validation import encode_classes
from .base import Adaptable, ImageEstimator, parameters
from .calibration import FOLD_COUNT, fit_sharpness, probabilities
from .folds import held_out_folds, training_blocks
from .images import Frame, as_frames, camera_names

_PENALTIES = (0.03, 0.003, 1.0)  # The first is taken when there is one camera.
_MOST_HELD_OUT_CAMERAS = 20


class _Problem(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def solve(self, penalty: float, rows: Any = slice(None)) -> np.ndarray:
        """Weights of shape (classes, features). Centred features need no intercept."""
        signs = 2 * np.eye(self.labels.max() + 1)[self.labels[rows]] - 1
        shares = self.weights[rows] / self.weights[rows].sum()
        return ridge_regression(self.features[rows], signs, penalty, sample_weight=shares)

    def held_out_scores(self, penalty: float, parts: list[np.ndarray]) -> np.ndarray:
        """The scores of each part's rows from a fit on all other rows, and NaN elsewhere."""
        scores = np.full((len(self.labels), self.labels.max() + 1), np.nan)
        for rows in parts:
            others = np.setdiff1d(np.arange(len(self.labels)), rows)
            scores[rows] = self.features[rows] @ self.solve(penalty, others).T
        return scores

    def summed_accuracy(self, scores: np.ndarray, parts: list[np.ndarray]) -> float:
        is_right = scores.argmax(axis=1) == self.labels
        return sum(np.average(is_right[rows], weights=self.weights[rows]) for rows in parts)


@parameters
class CameraCentred(ClassifierMixin, Adaptable, ImageEstimator):
    """A ridge classifier on how an image's features differ from its camera's usual ones.

    A training camera's usual features are the mean of its frames, with the classes weighted
    alike. A new camera's come from `adapt`; until then it gets the training cameras' mean. The
    penalty and the probabilities are fitted by holding out each training camera.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    encoder_ : transformer
    centres_ : dict of str to ndarray of shape (n_features,)
        Each known camera's usual features.
    usual_ : ndarray of shape (n_features,)
        Those of any other camera.
    penalty_ : float
    coef_ : ndarray of shape (n_classes, n_features)
    sharpness_ : ndarray of shape (n_classes,)
        What turns scores into probabilities.

    Examples
    --------
    >>> from subtlevision.controls import Pixels
    >>> def shots(camera, *greys):
    ...     return [Frame(np.full((2, 2), grey, np.uint8), camera=camera) for grey in greys]
    >>> model = CameraCentred(Pixels(1)).fit(shots("a", 20, 40), ["dark", "light"])
    >>> new = shots("b", 200, 220)
    >>> model.adapt(new).predict(new).tolist()
    ['dark', 'light']
    """

    encoder: Any

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the encoder, the cameras' centres and the ridge. Each Frame needs a `camera`.

        Returns
        -------
        self
        """
        frames = as_frames(X)
        self.classes_, labels = encode_classes(frames, y)
        cameras = _rows_by_camera(frames)
        self.encoder_ = clone(self.encoder)
        features = np.asarray(self.encoder_.fit_transform(frames))
        self.centres_ = {}
        weights = np.empty(len(frames))
        for name, rows in cameras.items():
            shares = 1 / np.bincount(labels[rows])[labels[rows]]
            self.centres_[name] = np.average(features[rows], axis=0, weights=shares)
            # A camera with 100 times the frames counts 10 times as much.
            weights[rows] = shares / shares.sum() * len(rows) ** 0.5
        self.usual_ = np.mean(list(self.centres_.values()), axis=0)
        problem = _Problem(self._centred(frames, features), labels, weights)
        if len(cameras) > 1:
            parts = list(cameras.values())[:_MOST_HELD_OUT_CAMERAS]
            penalties = list(_PENALTIES)
        else:
            store = self.encoder_.get_params().get("store")
            blocks = training_blocks(frames, store, classes=labels)
            folds = held_out_folds(blocks, FOLD_COUNT, labels)
            parts = [held_out for _, held_out in folds]
            penalties = [_PENALTIES[0]]
        scores = {penalty: problem.held_out_scores(penalty, parts) for penalty in penalties}
        self.penalty_ = max(scores, key=lambda each: problem.summed_accuracy(scores[each], parts))
        self.coef_ = problem.solve(self.penalty_)
        self.sharpness_ = fit_sharpness(scores[self.penalty_], labels, weights)
        return self

    def adapt(self, X: Any) -> Self:
        """Learn cameras' usual features from unlabelled frames.

        Choose the frames without regard to their class, so that they hold a fair mix.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        frames = as_frames(X)
        cameras = _rows_by_camera(frames)
        features = np.asarray(self.encoder_.transform(frames))
        for name, rows in cameras.items():
            self.centres_[name] = features[rows].mean(axis=0, dtype=float)
        return self

    def _centred(self, frames: list[Frame], features: np.ndarray) -> np.ndarray:
        centres = [self.centres_.get(str(frame.camera), self.usual_) for frame in frames]
        return unit_rows(features - np.array(centres))

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, (n_samples,) in favour of `classes_[1]`.
        """
        check_is_fitted(self)
        frames = as_frames(X)
        features = np.asarray(self.encoder_.transform(frames))
        scores = self._centred(frames, features) @ self.coef_.T
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Give each image the class with the highest score.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scores = self.decision_function(X)
        return best_classes(self.classes_, scores)

    def _is_calibrated(self) -> bool:
        """A model from a file of format 1 is fitted, but has no probabilities."""
        return "sharpness_" in vars(self) or "coef_" not in vars(self)

    @available_if(_is_calibrated)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Give probabilities, calibrated for a camera that `fit` or `adapt` has seen.

        Parameters
        ----------
        X : sequence of n_samples images
            Frames, each with its `camera`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return probabilities(self.decision_function(X), self.sharpness_)


def _rows_by_camera(frames: list[Frame]) -> dict[str, np.ndarray]:
    return named_members(camera_names(frames, "Centring by camera"))
