"""A head on the part of a backbone that is trained with it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..backbones import Backbone
from ..device import Runtime
from .heads import Head
from .trainer import Reader

_STANDARDISING_IMAGES = 256
_STANDARDISING_BATCH = 16


class Inputs(NamedTuple):
    images: np.ndarray  # pixels, or the last frozen layer's activations
    context: list[np.ndarray]  # as `Head.context` gives it


class Model(nn.Module):
    """`trunk` is the backbone's layers above `frozen`, up to and with `top`."""

    def __init__(
        self, backbone: Backbone, frozen: str | None, top: str, head: Head, runtime: Runtime
    ) -> None:
        super().__init__()
        trunk = nn.Identity() if frozen == top else backbone.section(frozen, top, trainable=True)
        self.trunk = runtime.place(trunk)
        self.head = head
        self.backbone = backbone
        self.runtime = runtime

    @torch.no_grad()
    def start(self, read: Reader, targets: np.ndarray, standardise: bool, seed: int) -> None:
        """Give the head its first weights, from images spread over the training set."""
        count = min(len(targets), _STANDARDISING_IMAGES) if standardise else 1
        sample = np.linspace(0, len(targets) - 1, count).astype(int)
        batches = np.array_split(sample, -(-count // _STANDARDISING_BATCH))
        features = (self._features(read(batch, 0).images) for batch in batches)
        self.head.start(features, standardise, targets, seed)
        self.head.to(self.runtime.device)

    def forward(self, inputs: Inputs) -> object:
        return self.head(self._features(inputs.images), *map(self.runtime.tensor, inputs.context))

    def _features(self, images: np.ndarray) -> Tensor:
        tensor = self.runtime.tensor(images)
        if images.dtype == np.uint8:
            tensor = self.backbone.normalise(tensor)
        with self.runtime.autocast():
            output = self.trunk(tensor)
        return self.backbone.as_map(output.float())
