"""SoSNet: one loss on each image, and one on pairs that differ in little but the label."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from torch import Tensor

from .._utils.partitions import number_groups
from .._utils.validation import check_choice, check_targets
from ..base import parameters
from ..images import Frame, as_frames, context
from .classifiers import SoftmaxNetwork
from .heads import DenseHead
from .losses import contrastive_loss, ranking_loss
from .network import Network
from .pairs import draw_any_pairs, draw_pairs
from .runtime import on_device


@parameters
class _Paired(Network):
    """The head's last output is the ranking score."""

    pairing: str = "selective"
    pair_loss: str | None = "ranking"
    pair_weight: float = 1.0

    _usual_tops: ClassVar[tuple[str, ...]] = ("fc6",)
    _head_layer: ClassVar[str | None] = "fc7"

    def _image_losses(self, outputs: Tensor, images: np.ndarray, data: dict) -> Tensor:
        raise NotImplementedError

    def _groups(self, frames: list[Frame], targets: np.ndarray) -> np.ndarray:
        """Numbers that are equal for frames that may be paired."""
        check_choice("pairing", self.pairing, ("selective", "scene", "random"))
        if self.pairing == "selective":
            groups = number_groups(context(frames, "pair_id", "Selective pairing"))
        else:
            groups = number_groups([self.pairing == "scene" and _scene(frame) for frame in frames])
        if len(set(zip(groups, targets))) == len(set(groups)) and len(set(targets)) > 1:
            raise ValueError(
                "No two images with one pair_id differ in their labels, so there are no pairs: "
                'check the ids, or pass pairing="random".'
            )
        return groups

    def _draw(self, data: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        if self.pairing == "random" and self.pair_loss == "contrastive":
            return draw_any_pairs(data["targets"], rng)
        return draw_pairs(data["targets"], data["groups"], rng)

    def _losses(self, outputs: Any, rows: np.ndarray, data: dict[str, np.ndarray]) -> Tensor:
        """Equation 1. An image with no partner fills both places, and counts once."""
        values, features = outputs
        first, second = self._image_losses(values[:, :-1], rows.T.ravel(), data).chunk(2)
        if self.pair_loss == "ranking":
            second = second + self.pair_weight * ranking_loss(*values[:, -1].chunk(2))
        elif self.pair_loss == "contrastive":
            same = on_device(np.equal(*data["targets"][rows.T]), features.device)
            left, right = features.chunk(2)
            second = second + self.pair_weight * contrastive_loss(left, right, same)
        return first + second * on_device(rows[:, 0] != rows[:, 1], second.device)

    def rank(self, X: Any) -> np.ndarray:
        """A score that is higher for `classes_[1]`, or for the larger target.

        It is the ranking head's, or without a ranking loss the prediction's own.
        """
        values = self._outputs(X, lambda head, *inputs: head(*inputs)[0])
        if self.pair_loss == "ranking":
            return values[:, -1]
        return values[:, 0] if values.shape[1] == 2 else values[:, 1] - values[:, 0]


def _scene(frame: Frame) -> Any:
    return str(frame.camera) if frame.pair_id is None else frame.pair_id


@parameters
class SoSNetClassifier(_Paired, SoftmaxNetwork):
    """Two classes, by a softmax loss on each image and a loss on each pair.

    Parameters
    ----------
    pairing : "selective" pairs frames that share a `pair_id`; "scene" falls back on their
        camera, and then on all images; "random" pairs any
    pair_loss : "ranking", "contrastive" or None
    pair_weight : λ, the factor on the pair loss
    class_weight : as for `LinearSVM`. `Network` has the other parameters.
    """

    def fit(self, X: Any, y: Any) -> Self:
        check_choice("pair_loss", self.pair_loss, ("ranking", "contrastive", "none", None))
        frames = as_frames(X)
        data = self._class_data(frames, y)
        if len(self.classes_) != 2:
            raise ValueError(
                f"SoSNet tells two classes apart, and there are {len(self.classes_)}: use "
                "FineTunedClassifier or SiameseNet."
            )
        return self._fit(frames, groups=self._groups(frames, data["targets"]), **data)

    def _make_head(self) -> DenseHead:
        return DenseHead(3, hidden=True)

    def _image_losses(self, outputs: Tensor, images: np.ndarray, data: dict) -> Tensor:
        return self._softmax_losses(outputs, images, data)


@parameters
class SoSNetRegressor(RegressorMixin, _Paired):
    """A number, by a square loss on standardised targets and a ranking loss within a scene.

    The parameters are those of `SoSNetClassifier`; `pair_loss` is "ranking" or None.
    """

    epochs: int = 10
    learning_rate: float = 3e-4
    final_rate: float = 3e-5
    pairing: str = "scene"

    def fit(self, X: Any, y: Any) -> Self:
        check_choice("pair_loss", self.pair_loss, ("ranking", "none", None))
        frames = as_frames(X)
        y = check_targets(frames, y)
        # Sorted, so that rounding does not depend on the order of the rows.
        self.target_mean_, self.target_scale_ = np.sort(y).mean(), np.sort(y).std() or 1.0
        targets = ((y - self.target_mean_) / self.target_scale_).astype(np.float32)
        return self._fit(frames, targets=targets, groups=self._groups(frames, y))

    def _make_head(self) -> DenseHead:
        return DenseHead(2, hidden=True)

    def _image_losses(self, outputs: Tensor, images: np.ndarray, data: dict) -> Tensor:
        return (outputs[:, 0] - on_device(data["targets"][images], outputs.device)).square()

    def predict(self, X: Any) -> np.ndarray:
        values = self._outputs(X, lambda head, *inputs: head(*inputs)[0][:, 0])
        return values.astype(float) * self.target_scale_ + self.target_mean_
