"""Estimators for part attributes: the Concept Sharing Network and its baselines."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from .._utils.partitions import members, number_groups
from .._utils.validation import check_choice, check_lengths, check_marks, check_positive
from ..base import AttributeMixin, Explainable, parameters
from ..drawing import overlay
from ..images import Frame
from .network import Network
from .training.attribute_heads import Attribute, ConceptHead
from .training.baseline_heads import AverageHead, CamHead, LandmarkHead, TransformerHead
from .training.objectives import KnownAttributes

_BASELINES = {
    "multitask": AverageHead,
    "cam": CamHead,
    "stn": TransformerHead,
    "part-crops": LandmarkHead,
}
_FINE_LAYERS = ("conv4", "tokens", "conv5_3")
_POSITIVE_POWERS = {None: 0, "sqrt": 0.5, "balanced": 1}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SIDE = re.compile("(top|bottom|upper|lower|front|back|rear|far)?(left|right)", re.IGNORECASE)
_LISTED = 5  # attributes in a warning


@parameters
class _Attributes:
    """Puts `attributes` first among the parameters.

    Parameters
    ----------
    attributes : sequence of (part, pattern) or "part::pattern"
        A name for each column of the labels. If one says left or right, nothing is mirrored.
    """

    attributes: Sequence[tuple[str, str] | str] | None = None


@parameters
class _AttributeNetwork(AttributeMixin, Network, _Attributes):
    """A network that scores many attributes at once.

    Parameters
    ----------
    positive_weight : {"balanced", "sqrt"} or None
        "balanced" weighs an attribute's positives by negatives / positives, and "sqrt" by the
        root of that.
    """

    backbone: Any = "resnext50"
    epochs: int = 12
    learning_rate: float = 1.5e-3
    final_rate: float = 5e-5
    weight_decay: float = 0.3
    augment: str | None = "flip"
    positive_weight: str | None = None

    def _fit(self, X: Any, Y: Any, tops: Sequence[str], may_mirror: bool = True) -> Self:
        check_choice("positive_weight", self.positive_weight, _POSITIVE_POWERS)
        frames = self._training_frames(X)
        attributes = _as_attributes(self.attributes)
        labels = check_marks(frames, Y, len(attributes))
        if len(set(attributes)) < len(attributes):
            raise ValueError(f"attributes lists {max(attributes, key=attributes.count)} twice.")
        # An attribute with no labels is dropped here, so nothing about it reaches training.
        is_labelled = ~np.isnan(labels).all(axis=0)
        labels = np.ascontiguousarray(labels[:, is_labelled])
        self.attributes_ = [(part, pattern) for part, pattern in attributes]
        self.labelled_ = [self.attributes_[column] for column in np.flatnonzero(is_labelled)]
        self.positive_weights_ = self._weigh_positives(labels)
        objective = KnownAttributes(labels, self.positive_weights_, self.labelled_)
        may_mirror = may_mirror and not any(map(_names_a_side, self.labelled_))
        self._train(frames, objective, tops, may_mirror, may_read_frozen=True)
        return self

    def _weigh_positives(self, labels: np.ndarray) -> np.ndarray:
        positives = (labels == 1).sum(axis=0)
        negatives = (labels == 0).sum(axis=0)
        absent = ["::".join(self.labelled_[column]) for column in np.flatnonzero(positives == 0)]
        if absent:
            names = ", ".join(absent[:_LISTED]) + (", ..." if len(absent) > _LISTED else "")
            message = f"{len(absent)} attributes have no positives to learn from: {names}"
            warnings.warn(message, stacklevel=4)
        ratios = np.maximum(negatives / np.maximum(positives, 1), 1)
        return ratios ** _POSITIVE_POWERS[self.positive_weight]

    def _check_unseen(self, attribute: Attribute) -> None:
        raise ValueError(
            f"{attribute} had no labels. Only a ConceptSharingNetwork with "
            'sharing="both" can score such a pair.'
        )

    def predict_proba(self, X: Any, attributes: Any = None) -> np.ndarray:
        """Estimate the probability of each attribute.

        Parameters
        ----------
        attributes : sequence of (part, pattern), or None
            None takes those of `fit`. With `sharing="both"`, any labelled part may go with any
            labelled pattern.

        Returns
        -------
        ndarray of shape (n_samples, n_attributes)
        """
        frames = self._fitted_frames(X)
        wanted = _as_attributes(self.attributes_ if attributes is None else attributes)
        unseen = [attribute for attribute in wanted if attribute not in self.labelled_]
        for attribute in unseen:
            self._check_unseen(attribute)
        columns = [[*self.labelled_, *unseen].index(attribute) for attribute in wanted]

        def logits(head: Any, maps: Tensor, *context: Tensor) -> Tensor:
            scores = head(maps, *context).reshape(-1, len(maps), len(self.labelled_)).mean(0)
            if unseen:
                scores = torch.cat([scores, head.compose(maps, unseen)], dim=1)
            return scores

        return expit(self._run_head(frames, logits)[:, columns].astype(float))


def _as_attributes(attributes: Any) -> list[Attribute]:
    given = [] if attributes is None else attributes
    pairs = [each.split("::") if isinstance(each, str) else each for each in given]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise ValueError('attributes must list (part, pattern) pairs, such as [("wing", "red")].')
    return [Attribute(str(part), str(pattern)) for part, pattern in pairs]


def _names_a_side(attribute: tuple[str, str]) -> bool:
    """Whether a mirror would make its label wrong, as for "left_eye" but not for "upright"."""
    return any(_SIDE.match(word) for word in _WORD.findall(" ".join(attribute)))


@parameters
class ConceptSharingNetwork(Explainable, _AttributeNetwork):
    """One attention vector for each part, and one classifier for each pattern.

    `transform` gives each part's pooled features, end to end.

    Parameters
    ----------
    sharing : {"both", "parts", "none"}
        "both" shares parts and patterns, and can score pairs that had no labels.
    soft : {"one-hot", "ones"} or None
        Lets each attribute learn its own mixture of the parts' maps, from this start.
    attention_rate : float
        The part vectors' learning rate, as a factor of the classifiers'.

    Attributes
    ----------
    attributes_ : list of (part, pattern)
        The columns of `predict_proba`. `labelled_` lists those that had labels.
    history_ : list of float
        Each epoch's mean loss.
    """

    sharing: str = "both"
    soft: str | None = None
    attention_rate: float = 0.2

    def fit(self, X: Any, Y: Any) -> Self:
        """Learn where the parts are and what the patterns look like, from the known labels.

        Returns
        -------
        self
        """
        check_choice("sharing", self.sharing, ("none", "parts", "both"))
        mixtures = () if self.sharing == "none" else ("one-hot", "ones")
        check_choice("soft", self.soft, (None, *mixtures))
        check_positive("attention_rate", self.attention_rate)
        return self._fit(X, Y, _FINE_LAYERS)

    def _make_head(self) -> ConceptHead:
        return ConceptHead(self.labelled_, self.sharing, self.soft, self.attention_rate)

    def _check_unseen(self, attribute: Attribute) -> None:
        head = self._make_head()
        _check_labelled("part", attribute.part, head.parts)
        _check_labelled("pattern", attribute.pattern, head.patterns)
        if self.sharing != "both":
            super()._check_unseen(attribute)

    def attention(self, X: Any, part: str) -> np.ndarray:
        """Find where a part is.

        Parameters
        ----------
        part : str
            One that had labels.

        Returns
        -------
        ndarray of shape (n_samples, h, w)
            Maps over the whole image, each adding up to 1.
        """
        frames = self._fitted_frames(X)
        parts = self._make_head().parts
        _check_labelled("part", part, parts)

        def attention(head: ConceptHead, maps: Tensor) -> Tensor:
            return head.part_attention(maps)[:, parts.index(part)].unflatten(1, maps.shape[2:])

        return self._run_head(frames, attention)

    def heat_maps(self, X: Any, part: str) -> list[np.ndarray]:
        """Draw a part's attention over each image.

        Parameters
        ----------
        part : str
            One that had labels.

        Returns
        -------
        list of RGB arrays
        """
        return list(map(overlay, self._fitted_frames(X), self.attention(X, part)))

    def evidence(self, X: Any, labels: Sequence[Any]) -> list[np.ndarray]:
        """Split an attribute's score among the places of each image.

        Parameters
        ----------
        labels : sequence of n_samples attributes
            Each a (part, pattern) or "part::pattern".

        Returns
        -------
        list of ndarray of shape (h, w), float32
            A map adds up to the attribute's logit, less its bias.
        """
        frames = self._fitted_frames(X)
        check_lengths(frames, labels)
        attributes = _as_attributes(labels)
        found: dict[int, np.ndarray] = {}
        for rows in members(number_groups(attributes)):
            maps = self._evidence([frames[row] for row in rows], attributes[rows[0]])
            found.update(zip(rows, maps))
        return [found[row] for row in range(len(frames))]

    def _evidence(self, frames: list[Frame], attribute: Attribute) -> np.ndarray:
        if attribute not in self.labelled_:
            self._check_unseen(attribute)

        def evidence(head: ConceptHead, maps: Tensor) -> Tensor:
            return head.evidence(maps, attribute).unflatten(1, maps.shape[2:])

        return self._run_head(frames, evidence)


def _check_labelled(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise ValueError(f"The {kind} {name!r} had no labels. Those that had: {', '.join(known)}.")


@parameters
class AttributeBaseline(_AttributeNetwork):
    """The CSN paper's baselines, each with a classifier for each attribute.

    Parameters
    ----------
    method : {"multitask", "cam", "stn", "part-crops"}
        "multitask" pools the whole map, "cam" adds a crop at each attribute's peak, and "stn"
        learns a crop for each part. "part-crops" crops at `Frame.landmarks`, and so stands in
        for methods that need part labels.

    Attributes
    ----------
    attributes_ : list of (part, pattern)
        The columns of `predict_proba`.
    history_ : list of float
        Each epoch's mean loss.
    """

    method: str = "multitask"

    def fit(self, X: Any, Y: Any) -> Self:
        """Learn a classifier for each attribute, from the known labels.

        Returns
        -------
        self
        """
        check_choice("method", self.method, _BASELINES)
        if self.method in ("multitask", "cam"):  # Average pooling does best on the last layer.
            return self._fit(X, Y, ("conv5", *_FINE_LAYERS))
        return self._fit(X, Y, _FINE_LAYERS, may_mirror=self.method != "part-crops")

    def _make_head(self) -> AverageHead:
        return _BASELINES[self.method](self.labelled_)
