"""Heads for part attributes: the Concept Sharing Network's and its baselines'."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .heads import Head
from .runtime import on_device

Attribute = tuple[str, str]
_CROP = 0.2  # half the side of a crop, as a share of the image's


def _prior_logits(labels: np.ndarray) -> Tensor:
    """Each attribute's log odds; zero for one with no labels."""
    positives, negatives = ((labels == value).sum(axis=0) + 1.0 for value in (1, 0))
    return torch.tensor(np.log(positives / negatives), dtype=torch.float32)


class _MapHead(Head):
    """Pools a map for each attribute and classifies what it pooled. `attributes` have labels."""

    per_channel = True
    classifiers: Tensor
    bias: Tensor

    def __init__(self, attributes: Sequence[Attribute]) -> None:
        super().__init__()
        self.attributes = list(attributes)
        self.parts, self.patterns = (list(dict.fromkeys(names)) for names in zip(*attributes))

    def initial(self, inputs: int, data: dict[str, np.ndarray], noise: Any) -> dict[str, Tensor]:
        return {
            "classifiers": torch.zeros(len(self.attributes), inputs),
            "bias": _prior_logits(data["targets"]),
        }

    def _pool(self, weights: Tensor, maps: Tensor) -> Tensor:
        """Standardised features (n, k, c), for weights (n, k, hw) that add up to 1."""
        return (weights @ maps.flatten(2).mT - self.mean) * self.scale

    def _correlate(self, vectors: Tensor, maps: Tensor) -> Tensor:
        """Equation 1 as (n, k, hw), up to a constant for each vector."""
        return (maps.flatten(2).mT @ (vectors * self.scale).T).mT

    def _rows_of(self, names: list, wanted: Sequence) -> Tensor:
        return on_device([names.index(name) for name in wanted], self.bias.device)

    def _classify(self, pooled: Tensor, classifiers: Tensor) -> Tensor:
        """Logits, from features (n, parts, c)."""
        parts = self._rows_of(self.parts, [part for part, _ in self.attributes])
        every = torch.arange(len(parts), device=parts.device)
        return (pooled @ classifiers.T)[:, parts, every] + self.bias


class ConceptHead(_MapHead):
    """Equations 1 to 4, and 8 if `soft`. A softmax over two classes is a sigmoid of one logit."""

    part_vectors: Tensor
    mixtures: Tensor

    def __init__(
        self, attributes: Sequence[Attribute], sharing: str, soft: str | None, attention_rate: float
    ) -> None:
        super().__init__(attributes)
        self.sharing, self.soft, self.attention_rate = sharing, soft, attention_rate

    def initial(self, inputs: int, data: dict[str, np.ndarray], noise: Any) -> dict[str, Tensor]:
        weights = super().initial(inputs, data, noise)
        vectors = len(self.attributes if self.sharing == "none" else self.parts)
        weights["part_vectors"] = 0.1 * noise(vectors, inputs) / inputs**0.5
        if self.sharing == "both":
            weights["classifiers"] = torch.zeros(len(self.patterns), inputs)
        if self.soft:
            own = [
                [self.soft == "ones" or it == part for it in self.parts]
                for part, _ in self.attributes
            ]
            weights["mixtures"] = torch.tensor(own, dtype=torch.float32)
        return weights

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Decay pulls only on the classifiers: on the rest it would blur the attention."""
        others = [self.bias, self.mixtures] if self.soft else [self.bias]
        return [
            {"params": [self.classifiers], "factor": 1.0},
            {"params": [self.part_vectors], "factor": self.attention_rate, "weight_decay": 0.0},
            {"params": others, "factor": 1.0, "weight_decay": 0.0},
        ]

    def attention(self, maps: Tensor) -> Tensor:
        """(n, k, hw): a map for each part, or for each attribute if parts are not shared whole."""
        raw = self._correlate(self.part_vectors, maps)
        return (self.mixtures @ raw if self.soft else raw).softmax(2)

    def part_attention(self, maps: Tensor) -> Tensor:
        """(n, parts, hw). Where attributes have maps of their own, a part's is their mean."""
        attention = self.attention(maps)
        if self.sharing != "none" and not self.soft:
            return attention
        members = maps.new_tensor(
            [[it == part for it, _ in self.attributes] for part in self.parts]
        )
        return members / members.sum(1, keepdim=True) @ attention

    def features(self, maps: Tensor, hints: None = None) -> Tensor:
        return self._pool(self.part_attention(maps), maps)

    def forward(self, maps: Tensor, hints: None = None) -> Tensor:
        classifiers = self.classifiers
        if self.sharing == "both":
            classifiers = classifiers[
                self._rows_of(self.patterns, [it for _, it in self.attributes])
            ]
        pooled = self._pool(self.attention(maps), maps)
        if self.sharing == "none" or self.soft:
            return (pooled * classifiers).sum(2) + self.bias
        return self._classify(pooled, classifiers)

    def compose(self, maps: Tensor, unseen: Sequence[Attribute]) -> Tensor:
        """Logits for pairs with no labels: the part's attention, and the pattern's classifier."""
        parts = self._rows_of(self.parts, [part for part, _ in unseen])
        patterns = self._rows_of(self.patterns, [pattern for _, pattern in unseen])
        alike = maps.new_tensor(
            [[it == pattern for _, it in self.attributes] for _, pattern in unseen]
        )
        scores = (self.features(maps) @ self.classifiers.T)[:, parts, patterns]
        return scores + alike @ self.bias / alike.sum(1)


class AverageHead(_MapHead):
    """The multi-task baseline: average pooling, and a classifier for each attribute."""

    def features(self, maps: Tensor, hints: Any = None) -> Tensor:
        return (maps.mean((2, 3)) - self.mean) * self.scale

    def forward(self, maps: Tensor, hints: None = None) -> Tensor:
        return self.features(maps) @ self.classifiers.T + self.bias

    def parameter_groups(self) -> list[dict[str, Any]]:
        weights = [it for it in self.parameters() if it.requires_grad and it is not self.bias]
        return [
            {"params": weights, "factor": 1.0},
            {"params": [self.bias], "factor": 1.0, "weight_decay": 0.0},
        ]


def _cell_centres(maps: Tensor) -> Tensor:
    ys, xs = ((torch.arange(n, device=maps.device) + 0.5) / n for n in maps.shape[2:])
    return torch.cartesian_prod(ys, xs).flip(1)


def _crops(centres: Tensor, maps: Tensor, halves: Tensor | float = _CROP) -> Tensor:
    """Pooling weights (n, k, hw) over squares about (x, y), by how much of each cell they cover.

    They are smooth in the centres and the sizes, so that a spatial transformer can learn both.
    """
    cell = on_device([1 / maps.shape[3], 1 / maps.shape[2]], maps.device)
    distances = (centres[:, :, None] - _cell_centres(maps)).abs()
    covered = ((halves - distances) / cell + 0.5).clamp(0, 1).prod(3) + 1e-6
    return covered / covered.sum(2, keepdim=True)


class CamHead(AverageHead):
    """Finds each attribute by its class activation map, and classifies a crop about the peak."""

    crop_classifiers: Tensor

    def initial(self, inputs: int, data: dict[str, np.ndarray], noise: Any) -> dict[str, Tensor]:
        weights = super().initial(inputs, data, noise)
        return weights | {"crop_classifiers": weights["classifiers"].clone()}

    def forward(self, maps: Tensor, hints: None = None) -> Tensor:
        """Logits (2, n, attributes), of the whole image and of the crop: they train apart."""
        with torch.no_grad():
            peaks = self._correlate(self.classifiers, maps).argmax(2)
            weights = _crops(_cell_centres(maps)[None], maps)[0, peaks]
        cropped = (self._pool(weights, maps) * self.crop_classifiers).sum(2) + self.bias
        return torch.stack([super().forward(maps), cropped])


class TransformerHead(AverageHead):
    """A spatial transformer: it predicts a shift and a zoom for each part, and pools there."""

    reducer: Tensor
    localiser: Tensor

    def initial(self, inputs: int, data: dict[str, np.ndarray], noise: Any) -> dict[str, Tensor]:
        return super().initial(inputs, data, noise) | {
            "reducer": noise(32, inputs) / inputs**0.5,
            "localiser": torch.zeros(4 * len(self.parts), 32 * 49),
        }

    def features(self, maps: Tensor, hints: None = None) -> Tensor:
        reduced = (
            self._correlate(self.reducer, maps) - (self.reducer @ (self.mean * self.scale))[:, None]
        )
        layout = nn.functional.adaptive_avg_pool2d(reduced.relu().unflatten(2, maps.shape[2:]), 7)
        boxes = (layout.flatten(1) @ self.localiser.T).unflatten(1, (-1, 4)).sigmoid()
        return self._pool(_crops(boxes[..., :2], maps, 0.1 + 0.4 * boxes[..., None, 2:]), maps)

    def forward(self, maps: Tensor, hints: Any = None) -> Tensor:
        return self._classify(self.features(maps, hints), self.classifiers)


class LandmarkHead(AverageHead):
    """Pools a crop at each marked part, or the whole map where a part has no mark."""

    def features(self, maps: Tensor, hints: Any = None) -> Tensor:
        halves = torch.where(hints.isnan(), 1.0, _CROP / 2)[:, :, None]
        return self._pool(_crops(hints.nan_to_num(0.5), maps, halves), maps)

    def forward(self, maps: Tensor, hints: Any = None) -> Tensor:
        return self._classify(self.features(maps, hints), self.classifiers)
