"""From images to a layer's activations, through the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from .._utils.parallel import in_threads, thread_count
from .._utils.validation import check_choice
from ..images import Frame, load_image
from ..store import FeatureStore, allocate_lean, make_key
from .backbones import TORCH_LOCK, Backbone
from .fusion import fuse
from .runtime import Runtime, as_array, choose_runtime, on_device

VIEWS = (1, 2, 10)
_LARGEST_HALF = 65504.0


def squash(frame: Any, side: int) -> np.ndarray:
    pixels = load_image(frame)
    if pixels.shape[:2] == (side, side):
        return pixels
    method = cv2.INTER_AREA if min(pixels.shape[:2]) > side else cv2.INTER_LINEAR
    if method == cv2.INTER_LINEAR and max(pixels.shape[:2]) >= 2 * side:  # A panorama would alias.
        shrunk = tuple(min(length, side) for length in pixels.shape[1::-1])
        pixels = cv2.resize(pixels, shrunk, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, (side, side), interpolation=method)


def read_views(frame: Frame, size: int, views: int) -> np.ndarray:
    """The whole image; it and its mirror; or five crops out of 8/7 the size, and their mirrors."""
    if views == 10:
        pixels, far = squash(frame, size + size // 7), size // 7
        corners = (0, 0), (0, far), (far, 0), (far, far), (far // 2, far // 2)
        crops = [pixels[y : y + size, x : x + size] for y, x in corners]
    else:
        crops = [squash(frame, size)]
    return np.stack(crops if views == 1 else crops + [cv2.flip(crop, 1) for crop in crops])


def normalise(pixels: Tensor, backbone: Backbone) -> Tensor:
    mean, std = np.array([backbone.mean, backbone.std], np.float32)[..., None, None]
    offset, gain = on_device([-mean / std, 1 / (255 * std)], pixels.device)
    return torch.addcmul(offset, pixels, gain)


@dataclass(eq=False)
class Tap:
    """A layer of a backbone. With `via`, a lower layer, it starts from what is stored for that."""

    backbone: Backbone
    layer: str
    store: FeatureStore
    device: str = "auto"
    precision: str = "auto"
    via: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def runtime(self) -> Runtime:
        return choose_runtime(self.device, self.precision)

    @cached_property
    def key(self) -> str | None:
        if self.via is not None:
            # No module may run while another is traced, so every cut is made before any pass.
            self.backbone.weight_names(None, self.via)
            self.backbone.weight_names(self.via, self.layer)
        return make_key(self.backbone.key(self.layer), self.via, self.runtime.name)

    @cached_property
    def _below(self) -> "Tap":
        assert self.via is not None
        return Tap(self.backbone, self.via, self.store, self.device, self.precision)

    def _section(self) -> nn.Module:
        # Casting and packing the weights takes longer than an image does, so the last are kept.
        key = self.key
        with TORCH_LOCK:
            if key not in _ready:
                if len(_ready) > 2:
                    del _ready[next(iter(_ready))]
                _ready[key] = fuse(self.backbone.section(self.via, self.layer), self.runtime)
            return _ready[key]

    def run(self, frames: Sequence[Frame], views: int = 1, mirror: bool = False) -> Tensor:
        """The layer's output on the device, with a frame's views next to each other."""
        section = self._section()
        if self.via is None:
            read = partial(read_views, size=self.backbone.size, views=views)
            threads = thread_count() if len(frames) > 1 else 1
            pixels = np.concatenate(list(in_threads(read, frames, threads)))
            inputs = normalise(
                self.runtime.tensor(pixels[:, :, ::-1] if mirror else pixels), self.backbone
            )
        else:
            inputs = self.runtime.tensor(self._below.activations(frames, mirror))
        return self.runtime.infer(section, inputs)

    def activations(self, frames: Sequence[Frame], mirror: bool = False) -> np.ndarray:
        """The output in float16, for the layers above to start from. Maps are (n, h, w, c)."""
        return self._rows(("activations", mirror), frames, partial(self._halves, mirror), 1)

    def features(
        self, frames: Sequence[Frame], pooling: Any = None, views: int = 1, allocate: Any = np.empty
    ) -> np.ndarray:
        """Float32 rows, averaged over the views. Maps are flattened channel by channel."""
        check_choice("views", views, VIEWS)
        if not (isinstance(pooling, int) and pooling > 0):
            check_choice("pooling", pooling, (None, "avg", "max", "class+avg"))
        compute = partial(self._pooled, pooling, views)
        return self._rows(("features", pooling, views), frames, compute, views, allocate)

    def _rows(
        self,
        kind: Any,
        frames: Sequence[Frame],
        compute: Callable,
        views: int,
        allocate: Any = allocate_lean,
    ) -> np.ndarray:
        # VGG's first maps outweigh its weights, until its dense layers come in.
        is_vgg = "conv1_2" in self.backbone.layers and self.via is None
        has_large_maps = is_vgg and self.backbone.path(self.layer).startswith("features.")
        batch_size = max(1, self.runtime.batch_size(self.backbone.size, has_large_maps) // views)
        key, label = make_key(self.key, kind), f"Network to {self.layer}"
        return self.store.rows(
            key, frames, compute, label, self.runtime.readers, batch_size, allocate
        )

    def _halves(self, mirror: bool, frames: Sequence[Frame]) -> np.ndarray:
        output = self.run(frames, 1, mirror).to(torch.float16)
        return as_array(output.clamp_(-_LARGEST_HALF, _LARGEST_HALF), torch.float16)

    def _pooled(self, pooling: Any, views: int, frames: Sequence[Frame]) -> np.ndarray:
        output = self.run(frames, views).float()
        features = maps = self.backbone.as_map(output)
        if maps.ndim == 4 and pooling == "max":
            features = maps.amax((2, 3))
        elif maps.ndim == 4 and pooling is not None:
            side = pooling if isinstance(pooling, int) else 1
            features = nn.functional.adaptive_avg_pool2d(maps, side)
        features = features.flatten(1)
        if pooling == "class+avg" and output.ndim == 3:
            features = torch.cat([output[:, 0], features], 1)
        return as_array(features.unflatten(0, (-1, views)).mean(1) if views > 1 else features)


_ready: dict[str | None, nn.Module] = {}
