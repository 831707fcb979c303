"""A network with its weights and preprocessing, as plain arrays that pickle and save."""

import copy
import os
import threading
import warnings
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import nn

from .._utils.validation import check_count
from ..base import MethodUnavailableError
from ..images import pixel_key
from ..store import make_key
from . import architectures, sections
from .architectures import RANDOM

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
# Tracing patches nn.Module for the whole process, and seeding is global too.
TORCH_LOCK = threading.RLock()


class WeightsUnavailableError(MethodUnavailableError):
    """Pretrained weights that cannot be had. The message says how to supply them."""


@dataclass(frozen=True, eq=False, repr=False)
class Backbone:
    """`architecture` is a name or the user's module; `origin` says where the weights are from."""

    architecture: Any
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    origin: str
    identity: str  # of the architecture, for store keys
    arrays: dict[str, np.ndarray]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _module(self) -> Any:
        """The structure only: weights always come from `arrays`."""
        is_named = isinstance(self.architecture, str)
        return _skeleton(self.architecture, self.size) if is_named else self.architecture

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {name: pixel_key(values) for name, values in self.arrays.items()}

    @property
    def layers(self) -> dict[str, str]:
        return architectures.named_layers(self._module)

    def path(self, layer: str) -> str:
        """A layer's place among the modules."""
        if layer in self.layers:
            return self.layers[layer]
        paths = [path for path, _ in self._module.named_modules() if path]
        if layer not in paths:
            known = list(self.layers) if len(self.layers) > 1 else [*paths[:20], *self.layers]
            raise ValueError(
                f"This backbone has no layer {layer!r}. Use {', '.join(known)}, or a name from "
                "its named_modules()."
            )
        return layer

    def weight_names(self, start: str | None, end: str) -> list[str]:
        """The weights that lie above `start`, up to and with `end`."""
        names = list(_tensors(self._cut(start, end)))
        if missing := [
            name for name in names if name not in self.arrays and "_constant" not in name
        ]:
            raise ValueError(f"{end!r} lies above the layers that were fitted ({missing[0]}).")
        return [name for name in names if name in self.arrays]

    def key(self, layer: str) -> str | None:
        """What the store knows a layer by: everything under it, and nothing above."""
        weights = [self._digests[name] for name in sorted(self.weight_names(None, layer))]
        return make_key(self.identity, self.size, self.mean, self.std, self.path(layer), weights)

    def upto(self, layer: str, updates: dict[str, np.ndarray] | None = None) -> "Backbone":
        """A copy without the weights above a layer, and with some others replaced."""
        kept = {name: self.arrays[name] for name in self.weight_names(None, layer)}
        backbone = replace(self, arrays=kept | (updates or {}))
        fresh = {name: pixel_key(values) for name, values in (updates or {}).items()}
        vars(backbone).update(_module=self._module, _digests=self._digests | fresh)
        return backbone

    def section(self, start: str | None, end: str, trainable: bool = False) -> nn.Module:
        """A new module between two layers. Unless trainable it shares this backbone's memory."""
        original, substitutes = self._cut(start, end), {}
        tensors = _tensors(original)
        for name in self.weight_names(start, end):
            values = self.arrays[name]
            tensor = torch.from_numpy(values.copy() if trainable else np.require(values, None, "W"))
            is_parameter = isinstance(tensors[name], nn.Parameter)
            substitutes[id(tensors[name])] = nn.Parameter(tensor) if is_parameter else tensor
        with TORCH_LOCK:
            return copy.deepcopy(original, substitutes)

    def as_map(self, output: torch.Tensor) -> torch.Tensor:
        """A layer's output as (n, c, h, w), without any class tokens, or as (n, c)."""
        if output.ndim == 3:
            patches = output[:, getattr(self._module, "num_prefix_tokens", 0) :]
            side = round(patches.shape[1] ** 0.5)
            rows = side if side**2 == patches.shape[1] else 1
            return patches.unflatten(1, (rows, -1)).permute(0, 3, 1, 2)
        is_nhwc = getattr(self._module, "output_fmt", None) == "NHWC"
        if output.ndim == 4 and is_nhwc and output.shape[1] == output.shape[2] != output.shape[3]:
            return output.permute(0, 3, 1, 2)
        return output

    def _cut(self, start: str | None, end: str) -> nn.Module:
        place = self._module, None if start is None else self.path(start), self.path(end)
        with TORCH_LOCK:  # Around the cache too, so that threads that ask together trace once.
            return _cut(*place)


_cut = lru_cache(maxsize=16)(sections.cut)


def _tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    named = [*module.named_parameters(remove_duplicate=False)]
    return dict(named + [*module.named_buffers(remove_duplicate=False)])


def _seeded_build(name: str, size: int, pretrained: bool) -> nn.Module:
    with TORCH_LOCK, torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return architectures.build(name, size, pretrained).eval()


@lru_cache(maxsize=2)
def _skeleton(name: str, size: int) -> nn.Module:
    architectures.check_name(name)  # A model file must not be able to name a hub or a folder.
    return _seeded_build(name, size, pretrained=False)


def load_backbone(backbone: Any, weights: str | os.PathLike | None, size: int) -> Backbone:
    """A backbone by name or from a module. `weights` is None for its own, a file, or "random"."""
    check_count("size", size, 8)
    if weights not in (None, RANDOM) and not os.path.isfile(weights or ""):
        raise FileNotFoundError(f"{weights}: no such file of weights.")
    if isinstance(backbone, str):
        source = None if weights is None else str(weights)
        stamp = 0 if source in (None, RANDOM) else os.stat(str(source)).st_ctime_ns
        return _load_named(backbone, source, size, stamp)
    if not isinstance(backbone, nn.Module):
        raise ValueError(f"backbone must be a name or a torch module, not {backbone!r:.60}.")
    module = copy.deepcopy(backbone).cpu().float().eval()
    origin = RANDOM if weights == RANDOM else "the module's own"
    if weights is not None and weights != RANDOM:
        architectures.load_weights(module, weights)
        origin = os.path.basename(weights)
    # What a module does with a fixed image tells it from one that only prints the same.
    with torch.no_grad():
        probe = module(torch.linspace(0, 5000, 3 * size * size).sin().reshape(1, 3, size, size))
    answer = probe.numpy() if isinstance(probe, torch.Tensor) else repr(probe)
    return _wrap(module, module, size, origin, str(make_key(repr(module), answer)))


@lru_cache(maxsize=4)
def _load_named(name: str, weights: str | None, size: int, stamp: int) -> Backbone:
    architectures.check_name(name)
    full_name = architectures.TIMM_NAMES.get(name, name)
    try:
        module = _seeded_build(name, size, pretrained=weights is None)
    except Exception as error:  # Each hub and its HTTP client raise types of their own.
        if weights is not None:
            raise
        raise WeightsUnavailableError(
            f"The pretrained weights of {name} cannot be had ({type(error).__name__}). Supply a "
            f'file as weights="PATH", or --weights {name}=PATH; "random" asks for none.'
        ) from error
    if weights == RANDOM:
        warnings.warn(f"{name} has random weights, not pretrained ones.", stacklevel=1)
    elif weights is not None:
        architectures.load_weights(module, weights)
    origin = os.path.basename(weights) if weights else f"pretrained {full_name}"
    return _wrap(name, module, size, origin, full_name)


def _wrap(architecture: Any, module: nn.Module, size: int, origin: str, identity: str) -> Backbone:
    config = _IMAGENET | dict(getattr(module, "pretrained_cfg", {}))
    arrays = {
        f"net.{name}": it.detach().contiguous().numpy() for name, it in _tensors(module).items()
    }
    scaling = tuple(config["mean"]), tuple(config["std"])
    backbone = Backbone(architecture, size, *scaling, origin, identity, arrays)
    vars(backbone)["_module"] = module
    return backbone
