"""Heads for part attributes: the Concept Sharing Network's, and what its baselines share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..device import on_device
from .heads import Head, Noise


class Attribute(NamedTuple):
    part: str
    pattern: str

    def __str__(self) -> str:
        return f"{self.part}::{self.pattern}"


def _prior_logits(labels: np.ndarray) -> Tensor:
    """Each attribute's log odds; zero for one with no labels."""
    positives = (labels == 1).sum(axis=0) + 1.0
    negatives = (labels == 0).sum(axis=0) + 1.0
    return torch.tensor(np.log(positives / negatives), dtype=torch.float32)


class MapHead(Head):
    """Pools a map for each attribute and classifies what it pooled. `attributes` have labels."""

    per_channel = True
    classifiers: Tensor
    bias: Tensor

    def __init__(self, attributes: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self.attributes = [Attribute(*pair) for pair in attributes]
        self.parts = list(dict.fromkeys(part for part, _ in attributes))
        self.patterns = list(dict.fromkeys(pattern for _, pattern in attributes))

    def initial(self, inputs: int, targets: np.ndarray, noise: Noise) -> dict[str, Tensor]:
        return {
            "classifiers": torch.zeros(len(self.attributes), inputs),
            "bias": _prior_logits(targets),
        }

    def _pool(self, weights: Tensor, maps: Tensor) -> Tensor:
        """Standardised features (n, k, c), for weights (n, k, hw) that add up to 1."""
        return (weights @ maps.flatten(2).mT - self.mean) * self.scale

    def _correlate(self, vectors: Tensor, maps: Tensor) -> Tensor:
        """Equation 1 as (n, k, hw), up to a constant for each vector."""
        return (maps.flatten(2).mT @ (vectors * self.scale).T).mT

    def _part_numbers(self, attributes: Sequence[Attribute]) -> Tensor:
        return on_device([self.parts.index(part) for part, _ in attributes], self.bias.device)

    def _classify(self, pooled: Tensor, classifiers: Tensor) -> Tensor:
        """Logits, from features (n, parts, c)."""
        parts = self._part_numbers(self.attributes)
        every = torch.arange(len(parts), device=parts.device)
        return (pooled @ classifiers.T)[:, parts, every] + self.bias


class ConceptHead(MapHead):
    """Equations 1 to 4, and 8 if `soft`. A softmax over two classes is a sigmoid of one logit."""

    part_vectors: Tensor
    mixtures: Tensor

    def __init__(
        self,
        attributes: Sequence[tuple[str, str]],
        sharing: str,
        soft: str | None,
        attention_rate: float,
    ) -> None:
        super().__init__(attributes)
        self.sharing = sharing
        self.soft = soft
        self.attention_rate = attention_rate
        self.attends_by_attribute = sharing == "none" or soft is not None

    def initial(self, inputs: int, targets: np.ndarray, noise: Noise) -> dict[str, Tensor]:
        weights = super().initial(inputs, targets, noise)
        vectors = len(self.attributes if self.sharing == "none" else self.parts)
        weights["part_vectors"] = 0.1 * noise(vectors, inputs) / inputs**0.5
        if self.sharing == "both":
            weights["classifiers"] = torch.zeros(len(self.patterns), inputs)
        if self.soft == "one-hot":
            weights["mixtures"] = self._membership().T.contiguous()
        elif self.soft == "ones":
            weights["mixtures"] = torch.ones(len(self.attributes), len(self.parts))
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
        """(n, k, hw): a map for each part, or for each attribute if `attends_by_attribute`."""
        correlations = self._correlate(self.part_vectors, maps)
        if self.soft:
            correlations = self.mixtures @ correlations
        return correlations.softmax(2)

    def part_attention(self, maps: Tensor) -> Tensor:
        """(n, parts, hw). Where attributes have maps of their own, a part's is their mean."""
        attention = self.attention(maps)
        if not self.attends_by_attribute:
            return attention
        members = self._membership().to(maps.device)
        return members / members.sum(1, keepdim=True) @ attention

    def features(self, maps: Tensor) -> Tensor:
        return self._pool(self.part_attention(maps), maps)

    def forward(self, maps: Tensor) -> Tensor:
        classifiers = self.classifiers
        if self.sharing == "both":
            classifiers = classifiers[self._pattern_numbers(self.attributes)]
        pooled = self._pool(self.attention(maps), maps)
        if self.attends_by_attribute:
            return (pooled * classifiers).sum(2) + self.bias
        return self._classify(pooled, classifiers)

    def compose(self, maps: Tensor, unseen: Sequence[Attribute]) -> Tensor:
        """Logits for pairs with no labels: the part's attention, and the pattern's classifier."""
        patterns = self._pattern_numbers(unseen)
        scores = (self.features(maps) @ self.classifiers.T)[:, self._part_numbers(unseen), patterns]
        same_pattern = (patterns[:, None] == self._pattern_numbers(self.attributes)).float()
        return scores + same_pattern @ self.bias / same_pattern.sum(1)

    def evidence(self, maps: Tensor, attribute: Attribute) -> Tensor:
        """(n, hw): each position's term in an attribute's logit, which has the bias besides."""
        if self.attends_by_attribute and attribute in self.attributes:
            attention = self.attention(maps)[:, self.attributes.index(attribute)]
        else:
            attention = self.part_attention(maps)[:, self.parts.index(attribute.part)]
        if self.sharing == "both":
            classifier = self.classifiers[self.patterns.index(attribute.pattern)]
        else:
            classifier = self.classifiers[self.attributes.index(attribute)]
        standardised = (maps.flatten(2).mT - self.mean) * self.scale
        return attention * (standardised @ classifier)

    def _pattern_numbers(self, attributes: Sequence[Attribute]) -> Tensor:
        numbers = [self.patterns.index(pattern) for _, pattern in attributes]
        return on_device(numbers, self.bias.device)

    def _membership(self) -> Tensor:
        """(parts, attributes): 1 where the attribute is of the part."""
        is_member = [[each.part == part for each in self.attributes] for part in self.parts]
        return torch.tensor(is_member, dtype=torch.float32)
