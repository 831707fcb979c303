"""Two encoders' features as one row."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ._utils.algebra import centred_gram
from ._utils.validation import check_choice, check_marks, check_targets, encode_classes
from .base import ImageEncoder, parameters
from .calibration import FOLD_COUNT
from .folds import held_out_folds, training_blocks
from .images import Frame, as_frames
from .ridge import held_out_errors, spectrum_of
from .store import StoreLike

_SHARES = (0.5, 0.25, 0.75, 0.1, 0.9, 0.02, 0.98)  # A tie goes to the earlier.
_MOST_JUDGED_ROWS = 1500


@parameters
class JoinedFeatures(ImageEncoder):
    """Two encoders' features side by side, with the balance that best predicts held-out folds.

    Each encoder's features are centred and scaled, so that rows have a mean squared length of 1.
    The balance is judged by a ridge on training folds that keep groups and look-alikes whole. An
    encoder that learns from the labels has seen those folds, and is favoured.

    Parameters
    ----------
    first, second : transformer
        Any transformer from images to rows of features.
    task : {"classify", "regress", "attributes"}
        What the labels are.
    share : float or None
        The first encoder's share of the variance. None chooses it.

    Attributes
    ----------
    first_, second_ : transformer
        The fitted encoders.
    share_ : float
    means_ : list of two ndarrays
    scales_ : ndarray of shape (2,)

    Examples
    --------
    >>> from subtlevision.controls import Pixels
    >>> images = np.random.default_rng(0).random((6, 8, 8))
    >>> JoinedFeatures(Pixels(1), Pixels(2)).fit_transform(images, [0, 1] * 3).shape
    (6, 15)
    """

    first: Any
    second: Any
    _: KW_ONLY
    task: str = "classify"
    share: float | None = None
    store: StoreLike = None

    @property
    def _n_features_out(self) -> int:
        return sum(len(mean) for mean in self.means_)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a copy of each encoder, and choose the balance.

        Returns
        -------
        self
        """
        self._fit(as_frames(X), y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and give the training images' rows with no second encoding.

        Returns
        -------
        float32 ndarray of shape (n_samples, n_features_out)
        """
        return self._join(self._fit(as_frames(X), y), np.empty)

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        """Encode each image with both encoders.

        Returns
        -------
        float32 ndarray of shape (n_samples, n_features_out)
            The first encoder's columns, and then the second's.
        """
        check_is_fitted(self)
        parts = [np.asarray(encoder.transform(X)) for encoder in (self.first_, self.second_)]
        return self._join(parts, allocate)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.share is None
        return tags

    def _fit(self, frames: list[Frame], y: Any) -> list[np.ndarray]:
        check_choice("task", self.task, ("classify", "regress", "attributes"))
        if self.share is not None and not 0 <= self.share <= 1:
            raise ValueError(f"share must lie in 0..1, or be None, not {self.share!r}.")
        self.first_ = clone(self.first)
        self.second_ = clone(self.second)
        encoders = self.first_, self.second_
        parts = [np.asarray(encoder.fit_transform(frames, y)) for encoder in encoders]
        self.means_ = [part.mean(axis=0, dtype=float).astype(np.float32) for part in parts]
        variances = np.array([_variance(part, mean) for part, mean in zip(parts, self.means_)])
        self.share_ = self.share
        if self.share_ is None:
            self.share_ = self._best_share(frames, y, parts, variances)
        self.scales_ = np.sqrt(np.array([self.share_, 1 - self.share_]) / variances)
        return parts

    def _best_share(
        self, frames: list[Frame], y: Any, parts: list[np.ndarray], variances: np.ndarray
    ) -> float:
        targets, strata = self._targets(frames, y)
        rows = np.sort(np.random.default_rng(0).permutation(len(frames))[:_MOST_JUDGED_ROWS])
        classes = strata if self.task == "classify" else None
        blocks = training_blocks(frames, self.store, classes=classes)
        folds = held_out_folds(blocks[rows], FOLD_COUNT, strata[rows])
        if not folds:
            return _SHARES[0]
        fold_of_row = np.empty(len(rows), int)
        for number, (_, held_out) in enumerate(folds):
            fold_of_row[held_out] = number
        samples = (part[rows] for part in parts)
        first, second = (centred_gram(part, part.mean(axis=0, dtype=float)) for part in samples)
        centred = targets[rows] - targets[rows].mean(axis=0)

        def error(share: float) -> float:
            gram = share / variances[0] * first + (1 - share) / variances[1] * second
            _, errors = held_out_errors(spectrum_of(gram), centred, fold_of_row, np.ones(len(rows)))
            return np.square(errors).sum(axis=(1, 2)).min()

        return min(_SHARES, key=error)

    def _targets(self, frames: list[Frame], y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Columns for the ridge to predict, and the labels to spread over the folds."""
        if self.task == "regress":
            numbers = check_targets(frames, y)
            return numbers[:, None], numbers
        if self.task == "attributes":
            marks = check_marks(frames, y)
            return np.ma.masked_invalid(marks).anom(axis=0).filled(0), marks
        classes, labels = encode_classes(frames, y)
        # At this scale every class has the same sum of squares, so a rare one counts too.
        return np.eye(len(classes))[labels] / np.sqrt(np.bincount(labels)), labels

    def _join(self, parts: list[np.ndarray], allocate: Any) -> np.ndarray:
        rows = allocate((len(parts[0]), self._n_features_out), np.float32)
        blocks = np.split(rows, [len(self.means_[0])], axis=1)
        for block, part, mean, scale in zip(blocks, parts, self.means_, self.scales_):
            np.subtract(part, mean, out=block)
            block *= scale
        return rows


def _variance(rows: np.ndarray, mean: np.ndarray) -> float:
    """The mean squared distance from the mean, or 1 for features that never change."""
    return float(np.mean([np.square(row - mean).sum() for row in rows])) or 1.0
