"""The patch classifier and the patch regressor."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from ..._utils.arrays import best_classes
from ..._utils.validation import check_choice, check_lengths, check_targets, encode_classes
from ...base import parameters
from ...calibration import fit_offsets, fit_sharpness, probabilities
from ..base import mean_and_scale
from .goals import Classes, Numbers
from .network import PatchNetwork


@parameters
class PatchClassifier(ClassifierMixin, PatchNetwork):
    """Classes that differ in a few small places, or as a whole.

    It learns from image labels alone which patches carry the evidence, and weighs them against
    the whole image on held-out training folds. Groups and look-alikes stay whole in those folds,
    and every class counts the same, however rare. The backbone stays frozen.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    size_ : int
        The size of the finest view that is used.
    local_share_ : float
        From 0, where the whole image decides alone, to 1, where its patches do.

    Examples
    --------
    >>> from torch import nn
    >>> images = np.random.default_rng(0).integers(100, size=(20, 32, 32), dtype=np.uint8)
    >>> images[::2, 8:12, 20:24] = 255
    >>> model = PatchClassifier(nn.AvgPool2d(4), size=32).fit(images[4:], ["spot", "clean"] * 8)
    >>> model.predict(images[:2]).tolist()
    ['spot', 'clean']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the views, train their heads, and calibrate the sum of their scores.

        Returns
        -------
        self
        """
        frames = self._training_frames(X)
        self.classes_, labels = encode_classes(frames, y)
        held_out = self._fit(frames, labels, Classes)
        offsets = fit_offsets(held_out, labels)
        self.intercept_ = self.intercept_ + offsets
        self.sharpness_ = fit_sharpness(held_out + offsets, labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability, as calibrated on held-out training images.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return probabilities(self._scores(X), self.sharpness_)

    def predict(self, X: Any) -> np.ndarray:
        """Name each image's likeliest class.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scores = self._scores(X)
        return best_classes(self.classes_, scores)

    def evidence(self, X: Any, labels: Sequence[Any]) -> list[np.ndarray]:
        """Show where each image speaks for a class.

        Parameters
        ----------
        labels : sequence of n_samples classes
            The class to explain for each image.

        Returns
        -------
        list of ndarray of shape (h, w), float32
            A value for each patch, over the whole image. Higher is more evidence.
        """
        frames = self._fitted_frames(X)
        check_lengths(frames, labels)
        classes = self.classes_.tolist()
        for label in labels:
            check_choice("A label", label, classes)
        return [self._evidence(frame, classes.index(label)) for frame, label in zip(frames, labels)]


@parameters
class PatchRegressor(RegressorMixin, PatchNetwork):
    """A number that shows in a few small places, or in the image as a whole.

    It is `PatchClassifier` with a square loss, and a ridge on the whole image.

    Attributes
    ----------
    size_ : int
        The size of the finest view that is used.
    local_share_ : float
        From 0, where the whole image decides alone, to 1, where its patches do.
    target_mean_, target_scale_ : float
        The training targets' mean and standard deviation.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the views, and train their heads.

        Returns
        -------
        self
        """
        frames = self._training_frames(X)
        y = check_targets(frames, y)
        self.target_mean_, self.target_scale_ = mean_and_scale(y)
        targets = ((y - self.target_mean_) / self.target_scale_).astype(np.float32)
        self._fit(frames, targets, Numbers)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Estimate each image's target.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._scores(X)[:, 0] * self.target_scale_ + self.target_mean_

    def evidence(self, X: Any, labels: Sequence[Any] = ()) -> list[np.ndarray]:
        """Show where each image speaks for a larger target.

        Parameters
        ----------
        labels : sequence
            Ignored.

        Returns
        -------
        list of ndarray of shape (h, w), float32
            A value for each patch, over the whole image.
        """
        return [self._evidence(frame, 0) for frame in self._fitted_frames(X)]
