"""The single-stream network and SiameseNet."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from torch import Tensor, nn

from .._utils.validation import encode_classes
from ..base import parameters
from ..images import as_frames
from ..linear import LinearSVM
from .heads import DenseHead
from .losses import contrastive_loss
from .network import Network
from .pairs import draw_any_pairs
from .runtime import on_device


@parameters
class SoftmaxNetwork(ClassifierMixin, Network):
    """A network whose head's first outputs are the classes' logits."""

    class_weight: Any = None

    def _class_data(self, frames: Any, y: Any) -> dict[str, np.ndarray]:
        self.classes_, labels = encode_classes(frames, y)
        costs = compute_sample_weight(self.class_weight, self.classes_[labels])
        return {"targets": labels, "costs": costs.astype(np.float32)}

    def _softmax_losses(self, logits: Tensor, images: np.ndarray, data: dict) -> Tensor:
        labels, costs = (
            on_device(data[name][images], logits.device) for name in ("targets", "costs")
        )
        return costs * nn.functional.cross_entropy(logits, labels, reduction="none")

    def _logits(self, X: Any) -> np.ndarray:
        return self._outputs(X, lambda head, *inputs: head(*inputs)[0][:, : len(self.classes_)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities (n, n_classes), in the order of `classes_`."""
        return torch.from_numpy(self._logits(X)).double().softmax(1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        best = self._logits(X).argmax(1)
        return self.classes_[best]


@parameters
class FineTunedClassifier(SoftmaxNetwork):
    """A backbone with a new softmax layer, for any number of classes.

    It takes `class_weight` as `LinearSVM` does. `Network` has the other parameters.
    """

    batch_size: int = 32

    def fit(self, X: Any, y: Any) -> Self:
        frames = as_frames(X)
        return self._fit(frames, **self._class_data(frames, y))

    def _make_head(self) -> DenseHead:
        return DenseHead(len(self.classes_), hidden=False)

    def _losses(self, outputs: Any, rows: np.ndarray, data: dict[str, np.ndarray]) -> Tensor:
        return self._softmax_losses(outputs[0], rows[:, 0], data)


@parameters
class SiameseNet(ClassifierMixin, Network):
    """256 features trained by the contrastive loss on random pairs, then a linear SVM.

    `C` and `class_weight` are the SVM's. `Network` has the other parameters.
    """

    learning_rate: float = 3e-4
    final_rate: float = 3e-5
    C: float = 10
    class_weight: Any = None

    _usual_tops: ClassVar[tuple[str, ...]] = ("fc6",)
    _head_layer: ClassVar[str | None] = "fc7"

    def fit(self, X: Any, y: Any) -> Self:
        frames = as_frames(X)
        self.classes_, labels = encode_classes(frames, y)
        features = self._fit(frames, targets=labels)._embed(frames)
        order = np.lexsort((labels, features[:, 0].round(4)))  # The SVM's steps follow row order.
        self.svm_ = LinearSVM(self.C, self.class_weight)
        self.svm_.fit(features[order], self.classes_[labels[order]])
        return self

    def _make_head(self) -> DenseHead:
        return DenseHead(0, hidden=True, rectified=False)

    def _draw(self, data: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return draw_any_pairs(data["targets"], rng)

    def _losses(self, outputs: Any, rows: np.ndarray, data: dict[str, np.ndarray]) -> Tensor:
        (first, second), labels = outputs[1].chunk(2), data["targets"][rows]
        return contrastive_loss(first, second, on_device(np.equal(*labels.T), first.device))

    def _embed(self, X: Any) -> np.ndarray:
        return self._outputs(X, lambda head, *inputs: head.features(*inputs))

    def decision_function(self, X: Any) -> np.ndarray:
        features = self._embed(X)
        return self.svm_.decision_function(features)

    def predict(self, X: Any) -> np.ndarray:
        features = self._embed(X)
        return self.svm_.predict(features)
