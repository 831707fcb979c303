"""The layers that are trained on top of a backbone."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

FC7_SIZE = 256


class Head(nn.Module):
    """Its weights are made by `start`, once the size of its input is known, or by `restore`."""

    mean: Tensor
    scale: Tensor
    per_channel = False  # Whether inputs are maps, standardised by channel.

    def initial(self, inputs: int, data: dict[str, np.ndarray], noise: Any) -> dict[str, Tensor]:
        """The first weights by name. `noise(*shape)` draws standard normal values."""
        raise NotImplementedError

    def start(
        self, batches: Iterable[Tensor], standardise: bool, data: dict, generator: torch.Generator
    ) -> None:
        rows = map(self._rows, batches)
        sums = [torch.stack([torch.ones_like(it), it, it.square()]).sum(1).cpu() for it in rows]
        count, mean, square = torch.stack(sums).sum(0)
        mean, square = mean / count, square / count
        variance = (square - mean**2).clamp(min=0)
        # The floor keeps a nearly dead unit from being blown up.
        floor = variance.mean() + 1e-4 * square.mean() + 1e-12
        scale = (variance + 0.1 * floor if self.per_channel else floor.expand_as(mean)).rsqrt()
        for name, values, neutral in (("mean", mean, 0.0), ("scale", scale, 1.0)):
            values = values.clone() if standardise else torch.full_like(mean, neutral)
            setattr(self, name, nn.Parameter(values, requires_grad=False))
        weights = self.initial(
            len(mean), data, lambda *shape: torch.randn(shape, generator=generator)
        )
        for name, values in weights.items():
            setattr(self, name, nn.Parameter(values))

    def _rows(self, features: Tensor) -> Tensor:
        if not self.per_channel:
            return features.flatten(1)
        if features.ndim != 4:
            raise ValueError("This network reads a layer with positions: name one as top_layer.")
        return features.movedim(1, -1).flatten(0, 2)

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        for name, values in arrays.items():
            setattr(self, name, nn.Parameter(torch.from_numpy(np.require(values, None, "W"))))
        return self

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [it for it in self.parameters() if it.requires_grad], "factor": 1.0}]


class DenseHead(Head):
    """One linear layer of `outputs` values, under it a new FC7 if `hidden`."""

    fc7: Tensor
    fc7_bias: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, outputs: int, hidden: bool, rectified: bool = True) -> None:
        super().__init__()
        self.outputs, self.hidden, self.rectified = outputs, hidden, rectified

    def initial(self, inputs: int, data: dict[str, np.ndarray], noise: Any) -> dict[str, Tensor]:
        width = FC7_SIZE if self.hidden else inputs
        weights = {"weight": noise(self.outputs, width) / width, "bias": torch.zeros(self.outputs)}
        if self.hidden:
            weights |= {"fc7": noise(width, inputs), "fc7_bias": torch.zeros(width)}
            weights["weight"] *= width**0.5
            weights["fc7"] /= inputs**0.5
        return weights

    def features(self, features: Tensor, hints: None = None) -> Tensor:
        features = (features.flatten(1) - self.mean) * self.scale
        if not self.hidden:
            return features
        features = nn.functional.linear(features, self.fc7, self.fc7_bias)
        # Distances then start near the contrastive loss's margin of 1.
        return (features.relu() if self.rectified else features) / FC7_SIZE**0.5

    def forward(self, features: Tensor, hints: None = None) -> tuple[Tensor, Tensor]:
        """The outputs, and the features under them."""
        features = self.features(features)
        gain = FC7_SIZE**0.5 if self.hidden else 1
        return nn.functional.linear(features * gain, self.weight, self.bias), features
