"""From images to a layer's activations, through the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._utils.parallel import in_threads, thread_count
from ..._utils.validation import check_choice
from ...images import Frame
from ...store import FeatureStore, allocate_lean, make_key
from ..device import Runtime, as_array, as_halves, choose_runtime
from ..pooling import cell_means
from .backbone import Backbone
from .views import VIEWS, read_views

type Pooling = str | int | None


@dataclass(eq=False)
class FrozenPass:
    """A backbone up to `layer`. With `start`, a lower layer, it goes on from what that stored.

    Weights that a fit has trained are seldom used for long, so they are not compiled.
    """

    backbone: Backbone
    layer: str
    store: FeatureStore
    device: str = "auto"
    precision: str = "auto"
    start: str | None = None
    is_trained: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def runtime(self) -> Runtime:
        return choose_runtime(self.device, self.precision)

    @cached_property
    def key(self) -> str | None:
        return make_key(self.backbone.key(self.layer), self.start, self.runtime.name)

    @cached_property
    def _lower_pass(self) -> FrozenPass:
        assert self.start is not None
        return replace(self, layer=self.start, start=None, is_trained=False)

    def run(self, frames: Sequence[Frame], views: int = 1, mirror: bool = False) -> Tensor:
        """The layer's output on the device, with a frame's views next to each other."""
        if self.start is None:
            read = partial(read_views, size=self.backbone.size, views=views)
            threads = thread_count() if len(frames) > 1 else 1
            pixels = np.concatenate(list(in_threads(read, frames, threads)))
            if mirror:
                pixels = pixels[:, :, ::-1]
            inputs = self.backbone.normalise(self.runtime.tensor(pixels))
        else:
            inputs = self.runtime.tensor(self._lower_pass.activations(frames, mirror))
        return self.infer(inputs)

    def infer(self, inputs: Tensor) -> Tensor:
        """The layer's output, from normalised pixels or from the output of `start`."""
        may_compile = not self.is_trained
        section = self.backbone.frozen_section(self.start, self.layer, self.runtime, may_compile)
        return self.runtime.infer(section, inputs)

    def activations(self, frames: Sequence[Frame], mirror: bool = False) -> np.ndarray:
        """The output in float16, for the layers above to start from. Maps are (n, h, w, c)."""
        compute = partial(self._halves, mirror)
        return self._rows(("activations", mirror), frames, compute, views=1, allocate=allocate_lean)

    def features(
        self,
        frames: Sequence[Frame],
        pooling: Pooling = None,
        views: int = 1,
        allocate: Any = np.empty,
    ) -> np.ndarray:
        """Float32 rows, averaged over the views. Maps are flattened channel by channel."""
        check_choice("views", views, VIEWS)
        if not (isinstance(pooling, int) and pooling > 0):
            check_choice("pooling", pooling, (None, "avg", "max", "class+avg"))
        compute = partial(self._pooled, pooling, views)
        return self._rows(("features", pooling, views), frames, compute, views, allocate)

    def _rows(
        self, kind: Any, frames: Sequence[Frame], compute: Callable, views: int, allocate: Any
    ) -> np.ndarray:
        # VGG's first maps outweigh its weights, until its dense layers come in.
        is_vgg = "conv1_2" in self.backbone.layers and self.start is None
        has_large_maps = is_vgg and self.backbone.path(self.layer).startswith("features.")
        batch_size = self.runtime.batch_size(self.backbone.size, has_large_maps)
        batch_size = max(1, batch_size // views)
        label = f"Network to {self.layer}"
        stored = partial(self._stored_rows, kind, compute)
        with self.runtime.side_by_side(len(frames) // batch_size) as threads:
            return self.store.rows(None, frames, stored, label, threads, batch_size, allocate)

    def _stored_rows(self, kind: Any, compute: Callable, frames: Sequence[Frame]) -> Any:
        """The key is made where the rows are: a cluster's worker may have another runtime."""
        key = None if self.store.path is None else make_key(self.key, kind)
        with self.runtime.exclusive():
            return self.store.batch_rows(key, compute, frames)

    def _halves(self, mirror: bool, frames: Sequence[Frame]) -> np.ndarray:
        return as_halves(self.run(frames, mirror=mirror))

    def _pooled(self, pooling: Pooling, views: int, frames: Sequence[Frame]) -> np.ndarray:
        output = self.run(frames, views).float()
        features = _pool(self.backbone.as_map(output), pooling).flatten(1)
        if pooling == "class+avg" and self.backbone.has_class_token(output):
            features = torch.cat([output[:, 0], features], dim=1)
        if views > 1:
            features = features.unflatten(0, (-1, views)).mean(1)
        return as_array(features)


def _pool(maps: Tensor, pooling: Pooling) -> Tensor:
    if maps.ndim != 4 or pooling is None:
        return maps
    if pooling == "max":
        return maps.amax((2, 3))
    return cell_means(maps, pooling if isinstance(pooling, int) else 1)
