"""The heads of the CSN paper's baselines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...images import Frame, context
from ..device import on_device
from ..pooling import cell_means
from .attribute_heads import MapHead
from .heads import Noise

_CROP = 0.2  # half the side of a crop, as a share of the image's
_LOCALISER_CHANNELS = 32
_LOCALISER_SIDE = 7


class AverageHead(MapHead):
    """The multi-task baseline: average pooling, and a classifier for each attribute."""

    def features(self, maps: Tensor, *context: Tensor) -> Tensor:
        return (maps.mean((2, 3)) - self.mean) * self.scale

    def forward(self, maps: Tensor, *context: Tensor) -> Tensor:
        return self.features(maps) @ self.classifiers.T + self.bias

    def parameter_groups(self) -> list[dict[str, Any]]:
        trained = [weights for weights in self.parameters() if weights.requires_grad]
        return [
            {"params": [weights for weights in trained if weights is not self.bias], "factor": 1.0},
            {"params": [self.bias], "factor": 1.0, "weight_decay": 0.0},
        ]


def _cell_centres(maps: Tensor) -> Tensor:
    """(hw, 2) as x and y, in shares of the image's sides."""
    ys, xs = ((torch.arange(cells, device=maps.device) + 0.5) / cells for cells in maps.shape[2:])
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

    def initial(self, inputs: int, targets: np.ndarray, noise: Noise) -> dict[str, Tensor]:
        weights = super().initial(inputs, targets, noise)
        return weights | {"crop_classifiers": weights["classifiers"].clone()}

    def forward(self, maps: Tensor, *context: Tensor) -> Tensor:
        """Logits (2, n, attributes), of the whole image and of the crop: they train apart."""
        with torch.no_grad():
            peaks = self._correlate(self.classifiers, maps).argmax(2)
            weights = _crops(_cell_centres(maps)[None], maps)[0, peaks]
        cropped = (self._pool(weights, maps) * self.crop_classifiers).sum(2) + self.bias
        return torch.stack([super().forward(maps), cropped])


class _PartCropHead(AverageHead):
    """Classifies each attribute from `features`, which has a crop for each part."""

    def forward(self, maps: Tensor, *context: Tensor) -> Tensor:
        return self._classify(self.features(maps, *context), self.classifiers)


class TransformerHead(_PartCropHead):
    """A spatial transformer: it predicts a shift and a zoom for each part, and pools there."""

    reducer: Tensor
    localiser: Tensor

    def initial(self, inputs: int, targets: np.ndarray, noise: Noise) -> dict[str, Tensor]:
        return super().initial(inputs, targets, noise) | {
            "reducer": noise(_LOCALISER_CHANNELS, inputs) / inputs**0.5,
            "localiser": torch.zeros(4 * len(self.parts), _LOCALISER_CHANNELS * _LOCALISER_SIDE**2),
        }

    def features(self, maps: Tensor, *context: Tensor) -> Tensor:
        offset = self.reducer @ (self.mean * self.scale)
        reduced = (self._correlate(self.reducer, maps) - offset[:, None]).relu()
        reduced = reduced.unflatten(2, maps.shape[2:])
        layout = cell_means(reduced, _LOCALISER_SIDE)
        boxes = (layout.flatten(1) @ self.localiser.T).unflatten(1, (-1, 4)).sigmoid()
        halves = 0.1 + 0.4 * boxes[..., None, 2:]
        return self._pool(_crops(boxes[..., :2], maps, halves), maps)


class LandmarkHead(_PartCropHead):
    """Pools a crop at each marked part, or the whole map where a part has no mark."""

    def context(self, frames: Sequence[Frame]) -> list[np.ndarray]:
        unmarked = np.nan, np.nan
        positions = [
            [landmarks.get(part, unmarked) for part in self.parts]
            for landmarks in context(frames, "landmarks", "part-crops")
        ]
        return [np.array(positions, np.float32)]

    def features(self, maps: Tensor, *context: Tensor) -> Tensor:
        (landmarks,) = context
        halves = torch.where(landmarks.isnan(), 1.0, _CROP / 2)[:, :, None]
        return self._pool(_crops(landmarks.nan_to_num(0.5), maps, halves), maps)
