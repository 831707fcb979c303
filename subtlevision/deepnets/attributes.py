"""Estimators for part attributes: the Concept Sharing Network and its baselines."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._utils.validation import check_choice, check_marks, check_positive
from ..base import AttributeMixin, parameters
from ..drawing import overlay
from ..images import Frame, as_frames, context
from .concepts import Attribute, AverageHead, CamHead, ConceptHead, LandmarkHead, TransformerHead
from .network import Network
from .runtime import on_device

_BASELINES = {
    "multitask": AverageHead,
    "cam": CamHead,
    "stn": TransformerHead,
    "part-crops": LandmarkHead,
}


@parameters
class _Attributes:
    attributes: Sequence[Attribute] | None = None  # First among the parameters.


@parameters
class _AttributeNetwork(AttributeMixin, Network, _Attributes):
    backbone: Any = "resnext50"
    epochs: int = 12
    learning_rate: float = 1.5e-3
    final_rate: float = 5e-5
    weight_decay: float = 0.3
    augment: str | None = "flip"
    positive_weight: str | None = None

    _usual_tops: ClassVar[tuple[str, ...]] = ("conv4", "tokens", "conv5_3")

    def fit(self, X: Any, Y: Any) -> Self:
        """`Y` is (n, n_attributes): 1, 0, and NaN for unknown, which is left out of the loss."""
        check_choice("positive_weight", self.positive_weight, (None, "sqrt", "balanced"))
        frames, attributes = as_frames(X), _as_pairs(self.attributes)
        labels = check_marks(frames, Y, len(attributes))
        if len(set(attributes)) < len(attributes):
            raise ValueError(f"attributes lists {max(attributes, key=attributes.count)} twice.")
        # An attribute with no labels is dropped here, so nothing about it reaches training.
        is_labelled = ~np.isnan(labels).all(axis=0)
        self.attributes_ = attributes
        self.labelled_ = [it for it, known in zip(attributes, is_labelled) if known]
        labels = np.ascontiguousarray(labels[:, is_labelled])
        positives, negatives = ((labels == value).sum(axis=0) for value in (1, 0))
        if absent := [
            "::".join(self.labelled_[column]) for column in np.flatnonzero(positives == 0)
        ]:
            names = ", ".join(absent[:5]) + ", ..." * (len(absent) > 5)
            warnings.warn(
                f"{len(absent)} attributes have no positives to learn from: {names}", stacklevel=2
            )
        power = {None: 0, "sqrt": 0.5, "balanced": 1}[self.positive_weight]
        self.positive_weights_ = np.maximum(negatives / np.maximum(positives, 1), 1) ** power
        return self._fit(frames, self.labelled_, targets=labels)

    def _augmentation(self) -> str | None:
        """None where a mirror would make a label wrong."""
        is_sided = re.search("left|right", repr(self.labelled_).lower().replace("bright", ""))
        return None if is_sided else self.augment

    def _on_frozen_layer(self, frozen: str) -> None:
        """Any layer may be read, since the head alone is what is usually trained."""

    def _losses(self, outputs: Tensor, rows: np.ndarray, data: dict[str, np.ndarray]) -> Tensor:
        """Equation 5: the cross-entropy, summed over an image's known labels."""
        labels = on_device(data["targets"][rows[:, 0]], outputs.device).expand_as(outputs)
        losses = nn.functional.binary_cross_entropy_with_logits(
            outputs,
            labels.nan_to_num(),
            weight=1 - labels.isnan().float(),
            pos_weight=on_device(self.positive_weights_, outputs.device),
            reduction="none",
        )
        return losses.sum(-1).reshape(-1, len(rows)).mean(0)

    def _check_unseen(self, attribute: Attribute) -> None:
        raise ValueError(
            f"{'::'.join(attribute)} had no labels. Only a ConceptSharingNetwork with "
            'sharing="both" can score such a pair.'
        )

    def predict_proba(self, X: Any, attributes: Sequence[Attribute] | None = None) -> np.ndarray:
        """Probabilities (n, n_attributes), for the attributes of `fit` or for any others."""
        check_is_fitted(self, "head_")
        wanted = self.attributes_ if attributes is None else _as_pairs(attributes)
        unseen = [it for it in wanted if it not in self.labelled_]
        for attribute in unseen:
            self._check_unseen(attribute)
        columns = [(self.labelled_ + unseen).index(it) for it in wanted]

        def logits(head: Any, maps: Tensor, hints: Any) -> Tensor:
            known = head(maps, hints).reshape(-1, len(maps), len(self.labelled_)).mean(0)
            return (torch.cat([known, head.compose(maps, unseen)], 1) if unseen else known)[
                :, columns
            ]

        return torch.from_numpy(self._outputs(X, logits)).double().sigmoid().numpy()


def _as_pairs(attributes: Any) -> list[Attribute]:
    pairs = [
        it.split("::") if isinstance(it, str) else it
        for it in ([] if attributes is None else attributes)
    ]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise ValueError('attributes must list (part, pattern) pairs, such as [("wing", "red")].')
    return [(str(part), str(pattern)) for part, pattern in pairs]


@parameters
class ConceptSharingNetwork(_AttributeNetwork):
    """One attention vector for each part, and one classifier for each pattern.

    Parameters
    ----------
    attributes : (part, pattern) for each column of the labels
    sharing : "both" shares parts and patterns, and can score unseen pairs; "parts"; or "none"
    soft : None, or each attribute's first mixture of part maps: "one-hot" or "ones"
    attention_rate : the part vectors' learning rate, as a factor of the classifiers'
    positive_weight : None; "balanced" weighs an attribute's positives by negatives / positives,
        and "sqrt" by the root of that. `Network` has the other parameters.

    `transform` gives each part's pooled features, end to end.
    """

    sharing: str = "both"
    soft: str | None = None
    attention_rate: float = 0.2

    def _make_head(self) -> ConceptHead:
        return ConceptHead(self.labelled_, self.sharing, self.soft, self.attention_rate)

    def _check(self) -> None:
        super()._check()
        check_choice("sharing", self.sharing, ("none", "parts", "both"))
        check_choice(
            "soft", self.soft, (None,) if self.sharing == "none" else (None, "one-hot", "ones")
        )
        check_positive("attention_rate", self.attention_rate)

    def _check_unseen(self, attribute: Attribute) -> None:
        for side, kind in enumerate(("part", "pattern")):
            self._check_known(kind, attribute[side])
        if self.sharing != "both":
            super()._check_unseen(attribute)

    def _check_known(self, kind: str, name: str) -> int:
        known = list(dict.fromkeys(it[kind == "pattern"] for it in self.labelled_))
        if name not in known:
            raise ValueError(
                f"The {kind} {name!r} had no labels. Those that had: {', '.join(known)}."
            )
        return known.index(name)

    def attention(self, X: Any, part: str) -> np.ndarray:
        """Where a part is: (n, h, w) over the whole image, each adding up to 1."""
        check_is_fitted(self, "head_")
        index = self._check_known("part", part)
        return self._outputs(
            X,
            lambda head, maps, _: head.part_attention(maps)[:, index].unflatten(1, maps.shape[2:]),
        )

    def heat_maps(self, X: Any, part: str) -> list[np.ndarray]:
        """The images as RGB arrays, with a part's attention drawn over them."""
        return [overlay(*pair) for pair in zip(as_frames(X), self.attention(X, part))]


@parameters
class AttributeBaseline(_AttributeNetwork):
    """The CSN paper's baselines, each with a classifier for each attribute.

    Parameters
    ----------
    method : "multitask" pools the whole map; "cam" adds a crop at each attribute's peak; "stn"
        learns a crop for each part; "part-crops" crops at `Frame.landmarks`, and so stands in
        for methods that need part labels. `ConceptSharingNetwork` has the other parameters.
    """

    method: str = "multitask"

    def _make_head(self) -> AverageHead:
        check_choice("method", self.method, _BASELINES)
        return _BASELINES[self.method](self.labelled_)

    def _top_candidates(self) -> tuple[str, ...]:
        """Average pooling does best on the last layer; crops need a finer one."""
        return ("conv5",) * (self.method in ("multitask", "cam")) + self._usual_tops

    def _augmentation(self) -> str | None:
        return None if self.method == "part-crops" else super()._augmentation()

    def _hints(self, frames: Sequence[Frame]) -> np.ndarray | None:
        if self.method != "part-crops":
            return None
        parts, marks = self._make_head().parts, context(frames, "landmarks", "part-crops")
        return np.array([[it.get(part, (np.nan, np.nan)) for part in parts] for it in marks], "f4")
