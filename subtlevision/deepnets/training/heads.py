"""The layers that are trained on top of a backbone."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from ...images import Frame

FC7_SIZE = 256

type Noise = Callable[..., Tensor]  # from a shape to standard normal values


class Head(nn.Module):
    """Its weights are made by `start`, once the size of its input is known, or by `restore`."""

    mean: Tensor
    scale: Tensor
    per_channel = False  # Whether inputs are maps, standardised by channel.

    def initial(self, inputs: int, targets: np.ndarray, noise: Noise) -> dict[str, Tensor]:
        """The first weights by name."""
        raise NotImplementedError

    def context(self, frames: Sequence[Frame]) -> list[np.ndarray]:
        """What `forward` takes after the backbone's output: arrays with a row for each frame."""
        return []

    def start(
        self, batches: Iterable[Tensor], standardise: bool, targets: np.ndarray, seed: int
    ) -> None:
        """Measure the inputs on some batches of them, and draw the first weights."""
        mean, scale = self._standardisation(batches)
        if not standardise:
            mean = torch.zeros_like(mean)
            scale = torch.ones_like(scale)
        self.mean = nn.Parameter(mean, requires_grad=False)
        self.scale = nn.Parameter(scale, requires_grad=False)
        generator = torch.Generator().manual_seed(seed)

        def noise(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator)

        for name, values in self.initial(len(mean), targets, noise).items():
            setattr(self, name, nn.Parameter(values))

    def _standardisation(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        sums = [
            torch.stack([torch.ones_like(rows), rows, rows.square()]).sum(1).cpu()
            for rows in map(self._rows, batches)
        ]
        count, total, total_square = torch.stack(sums).sum(0)
        mean = total / count
        square = total_square / count
        variance = (square - mean**2).clamp(min=0)
        # The floor keeps a nearly dead unit from being blown up.
        floor = variance.mean() + 1e-4 * square.mean() + 1e-12
        if self.per_channel:
            return mean, (variance + 0.1 * floor).rsqrt()
        return mean, floor.expand_as(mean).rsqrt()

    def _rows(self, features: Tensor) -> Tensor:
        if not self.per_channel:
            return features.flatten(1)
        if features.ndim != 4:
            raise ValueError("This network reads a layer with positions: name one as top_layer.")
        return features.movedim(1, -1).flatten(0, 2)

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        for name, values in arrays.items():
            tensor = torch.from_numpy(np.require(values, requirements="W"))
            setattr(self, name, nn.Parameter(tensor))
        return self

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimizer's groups, each with its "factor" on the learning rate."""
        raise NotImplementedError


class DenseOutputs(NamedTuple):
    values: Tensor
    features: Tensor  # those under the values


class DenseHead(Head):
    """One linear layer of `outputs` values, under it a new FC7 if `hidden`.

    `rate` is a factor on the learning rate.
    """

    fc7: Tensor
    fc7_bias: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(
        self, outputs: int, hidden: bool, rectified: bool = True, rate: float = 1.0
    ) -> None:
        super().__init__()
        self.rate = rate
        self.outputs = outputs
        self.hidden = hidden
        self.rectified = rectified

    def initial(self, inputs: int, targets: np.ndarray, noise: Noise) -> dict[str, Tensor]:
        width = FC7_SIZE if self.hidden else inputs
        weights = {"weight": noise(self.outputs, width) / width, "bias": torch.zeros(self.outputs)}
        if self.hidden:
            weights["weight"] *= width**0.5
            weights["fc7"] = noise(width, inputs) / inputs**0.5
            weights["fc7_bias"] = torch.zeros(width)
        return weights

    def parameter_groups(self) -> list[dict[str, Any]]:
        trained = [weights for weights in self.parameters() if weights.requires_grad]
        return [{"params": trained, "factor": self.rate}]

    def features(self, features: Tensor) -> Tensor:
        features = (features.flatten(1) - self.mean) * self.scale
        if not self.hidden:
            return features
        features = nn.functional.linear(features, self.fc7, self.fc7_bias)
        if self.rectified:
            features = features.relu()
        return features / FC7_SIZE**0.5  # Distances then start near the contrastive margin of 1.

    def forward(self, features: Tensor) -> DenseOutputs:
        features = self.features(features)
        gain = FC7_SIZE**0.5 if self.hidden else 1
        values = nn.functional.linear(features * gain, self.weight, self.bias)
        return DenseOutputs(values, features)
