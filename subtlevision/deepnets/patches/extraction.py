"""From an image to its most unusual patches and a summary of the whole, through the store."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..._utils.parallel import map_each
from ...images import Frame, image_key
from ...store import FeatureStore, make_key
from ..backbones import Backbone, FrozenPass
from ..device import Runtime, as_array, as_halves, choose_runtime
from .novelty import leverage
from .views import View, read_tiles

_KEPT = 64  # patches of a whole image
_KEPT_OF_TILES = 128


class Patches(NamedTuple):
    """What is stored of one view of one image."""

    features: np.ndarray  # (kept, channels) in float16, less the image's mean
    cells: np.ndarray  # (kept,): places in the flattened grid of the upright image
    grid: tuple[int, int]
    summary: np.ndarray  # the last layer's class token, if it has one, and then its mean


class Maps(NamedTuple):
    """The backbone's output for all of an image's tiles."""

    layers: list[Tensor]  # each (h, w, channels)
    class_token: list[Tensor]  # the last layer's, or none


@dataclass(eq=False)
class PatchPass:
    """A frozen backbone's `layers`, from the lowest up, on one view of each image."""

    backbone: Backbone
    layers: Sequence[str]
    view: View
    store: FeatureStore
    device: str
    precision: str

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def runtime(self) -> Runtime:
        return choose_runtime(self.device, self.precision)

    @property
    def _used_layers(self) -> Sequence[str]:
        return self.layers[:1] if self.view.shallow else self.layers

    @cached_property
    def _key(self) -> str | None:
        """It is made where the pass runs: a cluster's worker may have another runtime."""
        layers = [self.backbone.key(layer) for layer in self._used_layers]
        return make_key("patches", layers, self.view, self.runtime.name)

    def patches(self, frames: Sequence[Frame]) -> list[Patches]:
        """Each image runs alone, so that its patches do not depend on its batch."""
        with self.runtime.side_by_side(len(frames)) as threads:
            return map_each(self._stored, frames, f"Patches at {self.view.size}", threads)

    def _stored(self, frame: Frame) -> Patches:
        key = None if self.store.path is None else make_key(self._key, image_key(frame))
        with self.runtime.exclusive():
            return Patches(*self.store.fetch(key, partial(self._extract, frame)))

    def _extract(self, frame: Frame) -> Patches:
        maps = self.maps(frame)
        rows, columns = maps.layers[0].shape[:2]
        layers = [_comparable(layer, rows, columns) for layer in maps.layers]
        kept = _KEPT_OF_TILES if self.view.is_tiled else _KEPT
        order = self.runtime.launch(leverage, layers[0]).argsort(descending=True, stable=True)
        cells = order[torch.arange(kept, device=order.device) % len(order)]
        features = torch.cat([layer[cells] for layer in layers], dim=1)
        summary = torch.cat([*maps.class_token, maps.layers[-1].mean((0, 1))])
        return Patches(as_halves(features), cells.cpu().numpy(), (rows, columns), as_array(summary))

    def maps(self, frame: Frame) -> Maps:
        """Run the tiles, and join their outputs into maps of the upright image."""
        tiles = read_tiles(frame, self.view, self.backbone)
        rows, columns, height, width, _ = tiles.shape
        tiles = tiles.reshape(-1, height, width, 3)
        batch_size = self.runtime.batch_size(self.backbone.size, has_large_maps=False)
        starts = range(0, len(tiles), batch_size)
        batches = [self._run(tiles[start : start + batch_size]) for start in starts]
        outputs = [torch.cat(parts).float() for parts in zip(*batches)]
        layers = []
        for output in outputs:
            cells = self.backbone.as_map(output, aspect=width / height)
            cells = cells.unflatten(0, (rows, columns)).permute(0, 3, 1, 4, 2)
            joined = cells.flatten(0, 1).flatten(1, 2)
            layers.append(joined.flip(0, 1) if self.view.turned else joined)
        has_class_token = self.backbone.has_class_token(outputs[-1])
        return Maps(layers, [outputs[-1][:, 0].mean(0)] if has_class_token else [])

    def _run(self, tiles: np.ndarray) -> list[Tensor]:
        values = self.backbone.normalise(self.runtime.tensor(tiles))
        outputs = []
        for start, end in pairwise([None, *self._used_layers]):
            assert end is not None
            frozen = FrozenPass(self.backbone, end, self.store, self.device, self.precision, start)
            values = frozen.infer(values)
            outputs.append(values.clone())  # The next section may work in place.
        return outputs


def _comparable(layer: Tensor, rows: int, columns: int) -> Tensor:
    """A map as (cells, channels) on a given grid, free of what the whole image has in common."""
    if layer.shape[:2] != (rows, columns):
        stretched = nn.functional.interpolate(
            layer.permute(2, 0, 1)[None], (rows, columns), mode="bilinear"
        )
        layer = stretched[0].permute(1, 2, 0)
    cells = nn.functional.layer_norm(layer.flatten(0, 1), layer.shape[-1:])
    return cells.sub_(cells.mean(0))
