"""A frozen network as a transformer, and as a source of local descriptors."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._utils.arrays import unit_rows
from ..base import ImageEstimator, parameters
from ..images import Frame, as_frames, load_image
from ..store import StoreLike, as_store
from .activations import Tap
from .architectures import EMBEDDING
from .backbones import Backbone, load_backbone
from .runtime import as_array


@parameters
class DeepFeatures(TransformerMixin, ImageEstimator):
    """A layer's activations as float32 rows.

    Parameters
    ----------
    backbone : "vgg16", "alexnet", "nin", "resnet101", "resnext50", "dinov2-small", any timm
        name, or a torch module
    layer : such as "pool4", "fc6", "conv4", "tokens" or "embedding", or any module's name
    store : FeatureStore, path or None
    pooling : None flattens a map; "avg" or "max" pools it; n averages it to n x n cells;
        "class+avg" puts a transformer's class token before the average
    views : 1 for the whole image, 2 with its mirror, or 10 crops; they are averaged
    normalise : whether to set each row to unit length
    size : the side that images are squashed to
    weights : None for the pretrained ones, a file, or "random"
    device : "auto", "cpu", "cuda" or "mps"
    precision : "float32", "bfloat16", or "auto" for bfloat16 where the hardware has it

    Examples
    --------
    >>> from torch import nn
    >>> network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU())
    >>> DeepFeatures(network, pooling="avg").fit_transform(np.zeros((2, 9, 9))).shape
    (2, 4)
    """

    backbone: Any = "vgg16"
    layer: str = EMBEDDING
    store: StoreLike = None
    pooling: str | int | None = None
    views: int = 1
    normalise: bool = False
    size: int = 224
    weights: str | os.PathLike | None = None
    device: str = "auto"
    precision: str = "auto"

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Load the weights. Nothing is learnt."""
        self.backbone_ = load_backbone(self.backbone, self.weights, self.size).upto(self.layer)
        return self

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        check_is_fitted(self)
        tap = Tap(self.backbone_, self.layer, as_store(self.store), self.device, self.precision)
        rows = tap.features(as_frames(X), self.pooling, self.views, allocate)
        return unit_rows(rows) if self.normalise else rows


@parameters
class ConvDescriptors(BaseEstimator):
    """An extractor for `FisherVector` and `VLAD`: each position of a layer, at unit length.

    The parameters are those of `DeepFeatures`.
    """

    backbone: Any = "vgg16"
    layer: str = "conv5_3"
    size: int = 224
    weights: str | os.PathLike | None = None
    device: str = "auto"
    precision: str = "auto"

    def loaded(self) -> "ConvDescriptors":
        """A copy that holds its weights, as a fitted encoder needs."""
        copy = clone(self)
        copy.backbone_ = load_backbone(self.backbone, self.weights, self.size).upto(self.layer)
        return copy

    def cache_key(self) -> str | None:
        return self._tap().key

    def extract(self, image: Any) -> tuple[np.ndarray, np.ndarray]:
        """Cell centres (n, 2) as x, y in pixels of `image`, and float32 descriptors (n, c)."""
        tap, pixels = self._tap(), load_image(image)
        maps = as_array(tap.backbone.as_map(tap.run([Frame(pixels)])))
        if maps.ndim != 4:
            raise ValueError(f"The layer {self.layer!r} has no positions: use a convolutional one.")
        ys, xs = (
            (np.arange(n) + 0.5) * side / n - 0.5 for n, side in zip(maps.shape[1:3], pixels.shape)
        )
        xy = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2).astype(np.float32)
        return xy, unit_rows(maps.reshape(len(xy), -1))

    def _tap(self) -> Tap:
        backbone: Backbone = (self if hasattr(self, "backbone_") else self.loaded()).backbone_
        return Tap(backbone, self.layer, as_store(None), self.device, self.precision)
