"""A frozen network as a transformer, and as a source of local descriptors."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from .._utils.arrays import unit_rows
from ..base import parameters
from ..images import Frame, load_image
from ..store import StoreLike, as_store
from .backbones import EMBEDDING, FrozenPass
from .base import BackboneEncoder, BackboneMixin
from .device import as_array


@parameters
class DeepFeatures(BackboneEncoder):
    """A layer's activations as float32 rows.

    Parameters
    ----------
    layer : str
        Such as "pool4", "fc6", "conv4" or "tokens", or a name from `named_modules()`.
        "embedding" is what any backbone gives its classifier.
    pooling : {"avg", "max", "class+avg"}, int or None
        None flattens a map, and a number n averages it to n x n cells. "class+avg" puts a
        transformer's class token, if it has one, before the average.
    views : {1, 2, 10}
        The whole image; it and its mirror; or five crops and their mirrors. They are averaged.
    normalise : bool
        Whether to set each row to unit length.

    Attributes
    ----------
    backbone_ : Backbone
        The weights up to `layer`.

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
        """Load the weights. They stay as they are, so `X` may be left out.

        Returns
        -------
        self
        """
        if X is not None:
            self._training_frames(X)
        self.backbone_ = self._load_backbone(self.size).upto(self.layer)
        return self

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        """Run the images through the backbone, unless the store has their rows.

        Returns
        -------
        ndarray of shape (n_samples, n_features), float32
        """
        check_is_fitted(self, "backbone_")
        return self._encode(self._frames(X), allocate)

    def _encode(self, frames: list[Frame], allocate: Any) -> np.ndarray:
        store = as_store(self.store)
        frozen = FrozenPass(self.backbone_, self.layer, store, self.device, self.precision)
        rows = frozen.features(frames, self.pooling, self.views, allocate)
        return unit_rows(rows) if self.normalise else rows


@parameters
class ConvDescriptors(BackboneMixin, BaseEstimator):
    """An extractor for `FisherVector` and `VLAD`: each position of a layer, at unit length.

    Parameters
    ----------
    layer : str
        A layer with positions, such as "conv5_3", "conv4" or "tokens".
    """

    backbone: Any = "vgg16"
    layer: str = "conv5_3"
    size: int = 224
    weights: str | os.PathLike | None = None
    device: str = "auto"
    precision: str = "auto"

    def loaded(self) -> ConvDescriptors:
        """Make a copy that holds its weights, as a fitted encoder needs."""
        copy = clone(self)
        copy.backbone_ = self._load_backbone(self.size).upto(self.layer)
        return copy

    def facts(self) -> dict[str, str]:
        """Say where the weights are from, and at what size images are seen."""
        origin = self._frozen_pass().backbone.origin
        return {"weights": origin, "size": f"{self.size} x {self.size}"}

    def cache_key(self) -> str | None:
        """Say what the store knows these descriptors by."""
        return self._frozen_pass().key

    def extract(self, image: Any) -> tuple[np.ndarray, np.ndarray]:
        """Describe each position of one image.

        Parameters
        ----------
        image : path, PIL image, array or Frame
            Of any size.

        Returns
        -------
        xy : ndarray of shape (n, 2)
            The cells' centres, in pixels of `image`.
        descriptors : ndarray of shape (n, n_channels), float32
        """
        frozen = self._frozen_pass()
        pixels = load_image(image)
        with frozen.runtime.exclusive():
            maps = as_array(frozen.backbone.as_map(frozen.run([Frame(pixels)])))
        if maps.ndim != 4:
            raise ValueError(f"The layer {self.layer!r} has no positions: use a convolutional one.")
        ys = _cell_centres(maps.shape[1], pixels.shape[0])
        xs = _cell_centres(maps.shape[2], pixels.shape[1])
        xy = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2).astype(np.float32)
        return xy, unit_rows(maps.reshape(len(xy), -1))

    def _frozen_pass(self) -> FrozenPass:
        loaded = self if "backbone_" in vars(self) else self.loaded()
        return FrozenPass(loaded.backbone_, self.layer, as_store(None), self.device, self.precision)


def _cell_centres(cells: int, length: int) -> np.ndarray:
    return (np.arange(cells) + 0.5) * length / cells - 0.5
