"""The single-stream network and SiameseNet."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from .._utils.arrays import best_classes, score_columns
from .._utils.validation import encode_classes
from ..base import parameters
from ..calibration import fit_offsets, fit_sharpness, probabilities
from ..images import Frame
from ..linear import LinearSVM
from .network import Network, head_features, head_values
from .training.folds import NO_FOLD, fold_numbers
from .training.heads import DenseHead
from .training.objectives import Contrastive, Softmax
from .training.run import TrainingRun

_FOLDS = 3  # Each costs a training run.
# FC7's output is scaled down to the contrastive margin, which slows SGD on it, though not Adam.
_SGD_RATE_OF_FC7 = 100.0


@parameters
class _Classifier(ClassifierMixin, Network):
    """A network whose scores for the classes are calibrated.

    Parameters
    ----------
    calibrate : bool
        Whether thresholds and probabilities are fitted on held-out training images. That trains
        a head three more times on the same activations, or a backbone once more.
    """

    class_weight: Any = None
    _: KW_ONLY
    calibrate: bool = True

    def _calibrate(
        self, run: TrainingRun, scores_after: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """`scores_after(images)` scores all of the run's images, having learnt from those."""
        if not self.calibrate:
            return
        labels = run.objective.targets
        folds = fold_numbers(run.frames, labels, _FOLDS, self.store, run.trainer.seed)
        used = np.unique(folds[folds != NO_FOLD])
        if self.frozen_ != self.top_:
            used = used[:1]
        held_out = np.full((len(labels), len(self.classes_)), np.nan)
        for fold in used:
            held_out[folds == fold] = scores_after(np.flatnonzero(folds != fold))[folds == fold]
        importance = None
        if isinstance(self.class_weight, dict):
            importance = self._class_costs(labels)
        self.offsets_ = fit_offsets(held_out, labels, importance=importance)
        self.sharpness_ = fit_sharpness(held_out + self.offsets_, labels)

    def _class_costs(self, labels: np.ndarray) -> np.ndarray:
        names = self.classes_[labels]
        return compute_class_weight(self.class_weight, classes=self.classes_, y=names)

    def _with_offsets(self, scores: np.ndarray) -> np.ndarray:
        return scores + self.offsets_ if self.calibrate else scores


@parameters
class SoftmaxNetwork(_Classifier):
    """A network whose head's first values are the classes' logits."""

    def _softmax(self, frames: list[Frame], y: Any) -> Softmax:
        """Learn `classes_`, and make the loss on each image."""
        self.classes_, labels = encode_classes(frames, y)
        return Softmax(labels, self._class_costs(labels))

    def _calibrate_logits(self, run: TrainingRun) -> None:
        def logits_after(images: np.ndarray) -> np.ndarray:
            values, _ = run.outputs_after(images)
            return values[:, : len(self.classes_)]

        self._calibrate(run, logits_after)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability: with `calibrate=False`, by the plain softmax.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        values = self._run_head(self._fitted_frames(X), head_values)
        scores = self._with_offsets(values[:, : len(self.classes_)])
        sharpness = self.sharpness_ if self.calibrate else np.ones(len(self.classes_))
        return probabilities(scores, sharpness)

    def predict(self, X: Any) -> np.ndarray:
        """Name each image's likeliest class.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scores = self.predict_proba(X)
        return best_classes(self.classes_, scores)


@parameters
class FineTunedClassifier(SoftmaxNetwork):
    """A backbone with a new softmax layer, for any number of classes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    history_ : list of float
        Each epoch's mean loss.
    """

    batch_size: int = 32

    def fit(self, X: Any, y: Any) -> Self:
        """Train the softmax layer, and the layers above `freeze_below`.

        Returns
        -------
        self
        """
        frames = self._training_frames(X)
        self._calibrate_logits(self._train(frames, self._softmax(frames, y)))
        return self

    def _make_head(self) -> DenseHead:
        return DenseHead(len(self.classes_), hidden=False)


@parameters
class SiameseNet(_Classifier):
    """256 features trained by the contrastive loss on random pairs, then a linear SVM.

    Parameters
    ----------
    C : float
        The SVM's cost of a margin violation.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    svm_ : LinearSVM
    history_ : list of float
        Each epoch's mean loss.
    """

    learning_rate: float = 3e-4
    final_rate: float = 3e-5
    C: float = 10

    _head_layer: ClassVar[str | None] = "fc7"

    def fit(self, X: Any, y: Any) -> Self:
        """Train the features on pairs, and then the SVM on them.

        Returns
        -------
        self
        """
        frames = self._training_frames(X)
        self.classes_, labels = encode_classes(frames, y)
        run = self._train(frames, Contrastive(labels), tops=["fc6"])
        labels = run.objective.targets
        self.svm_ = self._fit_svm(self._run_head(run.frames, head_features), labels)

        def scores_after(images: np.ndarray) -> np.ndarray:
            _, features = run.outputs_after(images)
            svm = self._fit_svm(features[images], labels[images])
            return score_columns(svm.decision_function(features))

        self._calibrate(run, scores_after)
        return self

    def _fit_svm(self, features: np.ndarray, labels: np.ndarray) -> LinearSVM:
        # Its own calibration would hold out rows that the network has learnt from.
        svm = LinearSVM(self.C, self.class_weight, calibrate=False)
        return svm.fit(features, self.classes_[labels])

    def _make_head(self) -> DenseHead:
        rate = _SGD_RATE_OF_FC7 if self.optimizer == "sgd" else 1.0
        return DenseHead(0, hidden=True, rectified=False, rate=rate)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each image by the SVM.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Two classes share one score, in favour of `classes_[1]`.
        """
        features = self._run_head(self._fitted_frames(X), head_features)
        scores = self._with_offsets(score_columns(self.svm_.decision_function(features)))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    @available_if(lambda self: self.calibrate)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability.

        Parameters
        ----------
        X : sequence of n_samples images
            Paths, PIL images, arrays or Frames, of any sizes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return probabilities(self.decision_function(X), self.sharpness_)

    def predict(self, X: Any) -> np.ndarray:
        """Name each image's likeliest class.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scores = self.decision_function(X)
        return best_classes(self.classes_, scores)
