"""What the estimators on a backbone share."""

import os
from typing import Any

import numpy as np

from .._utils.parallel import map_each
from ..base import ImageEncoder
from ..images import Frame, appearance_key
from .backbones import Backbone, load_backbone
from .device import check_device


class BackboneMixin:
    """Describes the shared parameters, and loads what they name.

    Parameters
    ----------
    backbone : str or torch module
        "vgg16", "alexnet", "nin", "resnet18", "resnet50", "resnet101", "resnext50",
        "dinov2-small", "dinov2-base", or any timm name, with or without "timm/".
    size : int
        The side, in pixels, that images are squashed to.
    weights : path, "random" or None
        A safetensors or torch file. None takes the pretrained weights, or a module's own.
    device : {"auto", "cpu", "cuda", "cuda:N", "mps"}
        To fit on a device that is absent is an error. A fitted model runs on what there is.
    precision : {"auto", "float32", "bfloat16"}
        Of the backbone. "auto" is bfloat16 where the hardware has it.
    """

    backbone: Any
    weights: str | os.PathLike | None
    device: str
    precision: str

    def _load_backbone(self, size: int, any_shape: bool = False) -> Backbone:
        check_device(self.device)
        return load_backbone(self.backbone, self.weights, size, any_shape)


class BackboneEncoder(BackboneMixin, ImageEncoder):
    """An encoder whose row length only a pass through its backbone can tell."""

    backbone_: Backbone

    def facts(self) -> dict[str, str]:
        """Say where the weights are from, and at what size images are seen.

        Returns
        -------
        dict of str to str
        """
        return {"weights": self.backbone_.origin, "size": self._seen_size()}

    def _seen_size(self) -> str:
        return f"{self.backbone_.size} x {self.backbone_.size}"

    @property
    def _n_features_out(self) -> int:
        blank = Frame(np.zeros((8, 8), np.uint8), landmarks={})
        return self._encode([blank], np.empty).shape[1]

    def _encode(self, frames: list[Frame], allocate: Any) -> np.ndarray:
        raise NotImplementedError


def appearance_order(frames: list[Frame], targets: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The rows sorted by their pixels, and a digest of each in that order.

    A fit that goes by it depends on neither the order of the rows nor the files' format.
    """
    digests = map_each(appearance_key, frames, "Reading")
    order = sorted(range(len(frames)), key=lambda row: (digests[row], targets[row].tobytes()))
    return np.array(order), sorted(digests)


def mean_and_scale(targets: np.ndarray) -> tuple[float, float]:
    """What standardises a regression's targets."""
    ordered = np.sort(targets)  # Rounding then does not depend on the order of the rows.
    return float(ordered.mean()), float(ordered.std()) or 1.0
