"""The single-stream network and SiameseNet."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from .._utils.arrays import best_classes
from .._utils.validation import encode_classes
from ..base import parameters
from ..images import Frame
from ..linear import LinearSVM
from .network import Network, head_features, head_values
from .training.heads import DenseHead
from .training.objectives import Contrastive, Softmax


@parameters
class SoftmaxNetwork(ClassifierMixin, Network):
    """A network whose head's first values are the classes' logits."""

    class_weight: Any = None

    def _softmax(self, frames: list[Frame], y: Any) -> Softmax:
        """Learn `classes_`, and make the loss on each image."""
        self.classes_, labels = encode_classes(frames, y)
        names = self.classes_[labels]
        costs = compute_class_weight(self.class_weight, classes=self.classes_, y=names)
        return Softmax(labels, costs)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        values = self._run_head(self._fitted_frames(X), head_values)
        return softmax(values[:, : len(self.classes_)].astype(float), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Name each image's likeliest class.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        probabilities = self.predict_proba(X)
        return best_classes(self.classes_, probabilities)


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
        self._train(frames, self._softmax(frames, y))
        return self

    def _make_head(self) -> DenseHead:
        return DenseHead(len(self.classes_), hidden=False)


@parameters
class SiameseNet(ClassifierMixin, Network):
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
    class_weight: Any = None

    _head_layer: ClassVar[str | None] = "fc7"

    def fit(self, X: Any, y: Any) -> Self:
        """Train the features on pairs, and then the SVM on them.

        Returns
        -------
        self
        """
        frames = self._training_frames(X)
        self.classes_, labels = encode_classes(frames, y)
        self._train(frames, Contrastive(labels), tops=["fc6"])
        features = self._run_head(frames, head_features)
        order = np.lexsort((labels, features[:, 0].round(4)))  # The SVM's steps follow row order.
        self.svm_ = LinearSVM(self.C, self.class_weight)
        self.svm_.fit(features[order], self.classes_[labels[order]])
        return self

    def _make_head(self) -> DenseHead:
        return DenseHead(0, hidden=True, rectified=False)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each image by the SVM.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Two classes share one score, in favour of `classes_[1]`.
        """
        features = self._run_head(self._fitted_frames(X), head_features)
        return self.svm_.decision_function(features)

    def predict(self, X: Any) -> np.ndarray:
        """Name each image's likeliest class.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scores = self.decision_function(X)
        return best_classes(self.classes_, scores)
