"""SoSNet: one loss on each image, and one on pairs that differ in little but the label."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from .._utils.partitions import number_groups
from .._utils.validation import check_choice, check_targets
from ..base import PairRanker, parameters
from ..images import Frame, context
from .base import mean_and_scale
from .classifiers import SoftmaxNetwork
from .network import Network, head_values
from .training.heads import DenseHead
from .training.objectives import Objective, Paired, SquareError


@parameters
class _SoSNet(PairRanker, Network):
    """The head's last value is the ranking score.

    Parameters
    ----------
    pairing : {"selective", "scene", "random"}
        "selective" pairs frames that share a `pair_id`, "scene" those that share a `camera` or
        have none, and "random" any.
    pair_loss : {"ranking", "contrastive"} or None
        The loss on each pair. A regression has no "contrastive".
    pair_weight : float
        λ, the factor on the pair loss.
    """

    pairing: str = "selective"
    pair_loss: str | None = "ranking"
    pair_weight: float = 1.0

    _head_layer: ClassVar[str | None] = "fc7"

    def _paired(self, frames: list[Frame], each_image: Objective) -> Paired:
        targets = each_image.targets
        groups = None
        if not (self.pairing == "random" and self.pair_loss == "contrastive"):
            groups = self._pairable(frames, targets)
        return Paired(targets, each_image, groups, self.pair_loss, self.pair_weight)

    def _pairable(self, frames: list[Frame], targets: np.ndarray) -> np.ndarray:
        """Numbers that are equal for frames that may be paired."""
        check_choice("pairing", self.pairing, ("selective", "scene", "random"))
        if self.pairing == "random":
            return np.zeros(len(frames), int)
        if self.pairing == "selective":
            field = "pair_id"
            groups = number_groups(context(frames, field, "Selective pairing"))
        else:
            field = "camera"
            groups = number_groups(str(frame.camera) for frame in frames)
        has_pairs = len(set(zip(groups, targets))) > len(set(groups))
        if not has_pairs and len(set(targets)) > 1:
            raise ValueError(
                f"No two images with one {field} differ in their labels, so there are no pairs: "
                'check the ids, or pass pairing="random".'
            )
        return groups

    def rank(self, X: Any) -> np.ndarray:
        """Score images so as to put them in order.

        The score is the ranking head's, or without a ranking loss the prediction's own.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher for `classes_[1]`, or for a larger target.
        """
        values = self._run_head(self._fitted_frames(X), head_values)
        if self.pair_loss == "ranking":
            return values[:, -1]
        is_regression = values.shape[1] == 2
        return values[:, 0] if is_regression else values[:, 1] - values[:, 0]


@parameters
class SoSNetClassifier(_SoSNet, SoftmaxNetwork):
    """Two classes, by a softmax loss on each image and a loss on each pair.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    history_ : list of float
        Each epoch's mean loss.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on pairs that are drawn anew in each epoch.

        Returns
        -------
        self
        """
        check_choice("pair_loss", self.pair_loss, ("ranking", "contrastive", "none", None))
        frames = self._training_frames(X)
        each_image = self._softmax(frames, y)
        if len(self.classes_) != 2:
            raise ValueError(
                f"SoSNet tells two classes apart, and there are {len(self.classes_)}: use "
                "FineTunedClassifier or SiameseNet."
            )
        run = self._train(frames, self._paired(frames, each_image), tops=["fc6"])
        self._calibrate_logits(run)
        return self

    def _make_head(self) -> DenseHead:
        return DenseHead(3, hidden=True)


@parameters
class SoSNetRegressor(RegressorMixin, _SoSNet):
    """A number, by a square loss on standardised targets and a ranking loss within a scene.

    Attributes
    ----------
    target_mean_, target_scale_ : float
        The training targets' mean and standard deviation.
    history_ : list of float
        Each epoch's mean loss.
    """

    epochs: int = 10
    learning_rate: float = 3e-4
    final_rate: float = 3e-5
    pairing: str = "scene"

    def fit(self, X: Any, y: Any) -> Self:
        """Train on pairs that are drawn anew in each epoch.

        Returns
        -------
        self
        """
        check_choice("pair_loss", self.pair_loss, ("ranking", "none", None))
        frames = self._training_frames(X)
        y = check_targets(frames, y)
        self.target_mean_, self.target_scale_ = mean_and_scale(y)
        targets = ((y - self.target_mean_) / self.target_scale_).astype(np.float32)
        self._train(frames, self._paired(frames, SquareError(targets)), tops=["fc6"])
        return self

    def _make_head(self) -> DenseHead:
        return DenseHead(2, hidden=True)

    def predict(self, X: Any) -> np.ndarray:
        """Estimate each image's target.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        values = self._run_head(self._fitted_frames(X), head_values)
        return values[:, 0].astype(float) * self.target_scale_ + self.target_mean_
