"""Small attention heads on bags of patches. Those of every fold are trained side by side."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...store import as_store
from ..device import Runtime, as_array, on_device
from ..training.heads import DenseOutputs, Head, Noise
from ..training.objectives import Objective
from ..training.trainer import Trainer

_HEADS_PER_FOLD = 3
_HIDDEN = 32
_NOVELTY_GAIN = 24.0  # That one input counts as so many channels do.
_DROPOUT = 0.5
_NOISE = 0.7  # standard deviations, the same for all of a bag's patches
_BATCH = 32
_RATES = 3e-3, 3e-4
_WEIGHT_DECAY = 2.0
_STEPS = 400  # aimed at, within
_EPOCHS = 10, 60
_STANDARDISING_BAGS = 512
_CHUNK = 256  # bags in prediction


class Attended(NamedTuple):
    attention: Tensor  # (heads, images, patches, 1), adding up to 1 over the patches
    scores: Tensor  # (heads, images, patches, outputs)

    @property
    def pooled(self) -> Tensor:
        """(heads, images, outputs)"""
        return (self.attention * self.scores).sum(2)


class AttentionHeads(Head):
    """Each head is a perceptron that gives every patch its scores and a weight."""

    per_channel = True
    hidden: Tensor
    hidden_bias: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, runtime: Runtime, heads: int = 0, outputs: int = 0) -> None:
        """The counts are for `start`: `restore` tells them from the weights."""
        super().__init__()
        self.runtime = runtime
        self.heads = heads
        self.outputs = outputs

    def initial(self, inputs: int, targets: np.ndarray, noise: Noise) -> dict[str, Tensor]:
        return {
            "hidden": 0.5 * noise(self.heads * _HIDDEN, inputs) / inputs**0.5,
            "hidden_bias": torch.zeros(self.heads * _HIDDEN),
            "weight": 0.1 * noise(self.heads, _HIDDEN, self.outputs + 1) / _HIDDEN**0.5,
            "bias": torch.zeros(self.heads, 1, self.outputs + 1),
        }

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": [self.hidden, self.weight], "factor": 1.0},
            {"params": [self.hidden_bias, self.bias], "factor": 1.0, "weight_decay": 0.0},
        ]

    def _rows(self, features: Tensor) -> Tensor:
        return features.flatten(0, 1)

    def standardised(self, bags: np.ndarray) -> Tensor:
        inputs = (self.runtime.tensor(bags) - self.mean).mul_(self.scale)
        inputs[..., -1] *= _NOVELTY_GAIN
        return inputs

    def forward(self, inputs: Tensor) -> Attended:
        with self.runtime.autocast():
            hidden = nn.functional.linear(inputs, self.hidden, self.hidden_bias).relu()
        by_head = hidden.float().view(-1, len(self.weight), _HIDDEN).transpose(0, 1)
        outputs = (by_head @ self.weight + self.bias).unflatten(1, inputs.shape[:2])
        return Attended(outputs[..., -1:].softmax(2), outputs[..., :-1])

    @torch.no_grad()
    def attend(self, bags: np.ndarray) -> Attended:
        return self(self.standardised(bags))

    def scores(self, bags: np.ndarray) -> np.ndarray:
        """(images, folds, outputs): the mean of the heads that left each fold out."""
        chunks = []
        for start in range(0, len(bags), _CHUNK):
            pooled = self.attend(bags[start : start + _CHUNK]).pooled
            by_fold = pooled.unflatten(0, (-1, _HEADS_PER_FOLD)).mean(1)
            chunks.append(as_array(by_fold.transpose(0, 1)))
        return np.concatenate(chunks)


@dataclass(frozen=True, eq=False)
class _OutOfFold(Objective):
    """`each_image` for every head, except on the images of that head's fold."""

    each_image: Objective
    folds: np.ndarray

    def losses(self, outputs: Attended, rows: np.ndarray) -> Tensor:
        heads = len(outputs.scores)
        values = outputs.pooled.flatten(0, 1)
        losses = self.each_image.losses(DenseOutputs(values, values), np.tile(rows, (heads, 1)))
        may_learn = np.arange(heads)[:, None] // _HEADS_PER_FOLD != self.folds[rows[:, 0]]
        return (losses.view(heads, -1) * on_device(may_learn, values.device)).mean(0)


def train_heads(
    bags: np.ndarray,
    objective: Objective,
    folds: np.ndarray,
    *,
    outputs: int,
    epochs: int | None,
    runtime: Runtime,
    seed: int,
) -> dict[str, np.ndarray]:
    """The weights of `AttentionHeads`. Each step sees one of an image's views, drawn at random.

    `bags` is (views, images, patches, channels). `folds` has each image's fold, if it has one.
    """
    views, count, _, channels = bags.shape
    heads = AttentionHeads(runtime, _HEADS_PER_FOLD * max(1, folds.max() + 1), outputs)
    sample = np.concatenate(bags[:, :: math.ceil(views * count / _STANDARDISING_BAGS)])
    heads.start([torch.from_numpy(sample).float()], True, objective.targets, seed)
    heads.to(runtime.device)

    def read(images: np.ndarray, epoch: int) -> Tensor:
        rng = np.random.default_rng([seed, epoch, images[0]])
        shape = len(images), 1, channels
        gain = (rng.random(shape, np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
        gain[..., -1] = 1
        noise = _NOISE * rng.standard_normal(shape, np.float32)
        inputs = heads.standardised(bags[rng.integers(views, size=len(images)), images])
        return inputs.mul_(runtime.tensor(gain)).add_(runtime.tensor(noise))

    if epochs is None:
        epochs = int(np.clip(_STEPS / math.ceil(count / _BATCH), *_EPOCHS))
    optimizer = torch.optim.AdamW(heads.parameter_groups(), weight_decay=_WEIGHT_DECAY, fused=True)
    rates = np.geomspace(*_RATES, num=epochs)
    trainer = Trainer(runtime, rates, _BATCH, seed, as_store(None), key=None)
    out_of_fold = _OutOfFold(objective.targets, objective, folds)
    return trainer.fit(heads, optimizer, out_of_fold, read).weights
