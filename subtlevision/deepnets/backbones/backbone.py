"""A network with its weights and preprocessing, as plain arrays that pickle and save."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...images import pixel_key
from ...store import make_key
from ..device import Runtime, on_device
from .architectures import TIMM_NAMES, build
from .compiled import CompiledSection, Traceable, compiled_store
from .fusion import fuse
from .outline import Outline, outline_of
from .sections import TORCH_LOCK, Sections, named_tensors

_LISTED_MODULES = 20  # in the message for an unknown layer

type Frozen = Callable[[Tensor], Tensor]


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
    any_shape: bool = False  # Whether a transformer is built to stretch its positions.

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _sections(self) -> Sections:
        """The structure only: weights always come from `arrays`."""
        if isinstance(self.architecture, str):
            return Sections(build(self.architecture, self.size, False, self.any_shape))
        return Sections(self.architecture)

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {name: pixel_key(values) for name, values in self.arrays.items()}

    @cached_property
    def _frozen_sections(self) -> dict[tuple[str | None, str, Runtime, bool], Frozen]:
        return {}

    @cached_property
    def _answers(self) -> dict[Any, Any]:
        return {}

    @property
    def _is_compilable(self) -> bool:
        """Whether this is one of our own named networks. Tracing can get others wrong."""
        return self.identity in TIMM_NAMES.values()

    def _ask_structure(self, question: Any, answer: Callable[[], Any]) -> Any:
        """Answers are kept with the compiled graphs: to import timm and build takes seconds."""
        if question not in self._answers:
            key = None
            if self._is_compilable:
                key = make_key(self.identity, self.size, self.any_shape, version("timm"), question)
            self._answers[question] = compiled_store().fetch(key, answer)
        return self._answers[question]

    @property
    def _outline(self) -> Outline:
        return self._ask_structure("outline", lambda: outline_of(self.module))

    @property
    def module(self) -> Any:
        """The network's structure. Its own weights are not this backbone's."""
        return self._sections.network

    @property
    def layers(self) -> dict[str, str]:
        """The papers' names for the layers, from the input up, each with its module's path."""
        return self._outline["layers"]

    def path(self, layer: str) -> str:
        """A layer's place among the modules."""
        if layer in self.layers:
            return self.layers[layer]
        paths = [path for path, _ in self.module.named_modules() if path]
        if layer in paths:
            return layer
        known = list(self.layers)
        if len(known) == 1:
            known = paths[:_LISTED_MODULES] + known
        raise ValueError(
            f"This backbone has no layer {layer!r}. Use {', '.join(known)}, or a name from "
            "its named_modules()."
        )

    def weight_names(self, start: str | None, end: str) -> list[str]:
        """The weights that lie above `start`, up to and with `end`."""
        names = self._ask_structure(
            (start, end), lambda: list(named_tensors(self._cut(start, end)))
        )
        for name in names:
            if name not in self.arrays and "_constant" not in name:  # Tracing makes constants.
                raise ValueError(f"{end!r} lies above the layers that were fitted ({name}).")
        return [name for name in names if name in self.arrays]

    def lies_under(self, lower: str, upper: str) -> bool:
        """Whether `upper` takes every weight that `lower` does, and more."""
        return set(self.weight_names(None, lower)) < set(self.weight_names(None, upper))

    def key(self, layer: str) -> str | None:
        """What the store knows a layer by: everything under it, and nothing above."""
        weights = [self._digests[name] for name in sorted(self.weight_names(None, layer))]
        return make_key(self.identity, self.size, self.mean, self.std, self.path(layer), weights)

    def upto(self, layer: str, updates: dict[str, np.ndarray] | None = None) -> Backbone:
        """A copy without the weights above a layer, and with some others replaced."""
        updates = updates or {}
        kept = {name: self.arrays[name] for name in self.weight_names(None, layer)}
        backbone = replace(self, arrays=kept | updates)
        digests = self._digests | {name: pixel_key(values) for name, values in updates.items()}
        vars(backbone).update(_sections=self._sections, _answers=self._answers, _digests=digests)
        if not updates:
            vars(backbone).update(_frozen_sections=self._frozen_sections)
        return backbone

    def section(self, start: str | None, end: str, trainable: bool = False) -> nn.Module:
        """A new module between two layers. Unless trainable it shares this backbone's memory."""
        original = self._cut(start, end)
        tensors = named_tensors(original)
        substitutes = {}
        for name in self.weight_names(start, end):
            values = self.arrays[name]
            values = values.copy() if trainable else np.require(values, requirements="W")
            tensor = torch.from_numpy(values)
            is_parameter = isinstance(tensors[name], nn.Parameter)
            substitutes[id(tensors[name])] = nn.Parameter(tensor) if is_parameter else tensor
        with TORCH_LOCK:
            return copy.deepcopy(original, substitutes)

    def frozen_section(
        self, start: str | None, end: str, runtime: Runtime, may_compile: bool = False
    ) -> Frozen:
        """A section made fast and placed. That takes longer than an image does, so it is kept."""
        compiles = may_compile and self._is_compilable and runtime.device.type == "cpu"
        place = start, end, runtime, compiles
        with TORCH_LOCK:
            if place not in self._frozen_sections:
                make = self._compiled if compiles else self._fused
                self._frozen_sections[place] = make(start, end, runtime)
            return self._frozen_sections[place]

    def _fused(self, start: str | None, end: str, runtime: Runtime) -> Frozen:
        return fuse(self.section(start, end), runtime)

    def _compiled(self, start: str | None, end: str, runtime: Runtime) -> Frozen:
        key = make_key(self.key(end), start, self.any_shape)
        return CompiledSection(partial(self._traceable, start, end), key, runtime.dtype)

    @torch.no_grad()
    def _traceable(self, start: str | None, end: str) -> Traceable:
        # At its own size a transformer would not stretch its positions, nor would the trace.
        margin = self.step if self.any_shape and self.takes_any_shape else 0
        example = torch.zeros(1, 3, self.size + margin, self.size + 2 * margin)
        if start is not None:
            example = self.section(None, start).eval()(example)
        positions = (1,) if example.ndim == 3 else (2, 3)
        return Traceable(self.section(start, end), example, positions if margin else ())

    def normalise(self, pixels: Tensor) -> Tensor:
        """Bytes (n, 3, h, w) as the network expects them."""
        mean, std = np.array([self.mean, self.std], np.float32)[..., None, None]
        offset, gain = on_device([-mean / std, 1 / (255 * std)], pixels.device)
        return torch.addcmul(offset, pixels, gain)

    @property
    def takes_any_shape(self) -> bool:
        """Whether images may have other sides than `size`, in multiples of `step`."""
        return self._outline["takes_any_shape"]

    @property
    def step(self) -> int:
        """The side of a transformer's patch, or a usual stride."""
        return self._outline["step"]

    def has_class_token(self, output: Tensor) -> bool:
        return output.ndim == 3 and self._outline["has_class_token"]

    def as_map(self, output: Tensor, aspect: float = 1.0) -> Tensor:
        """A layer's output as (n, c, h, w), without any class tokens, or as (n, c).

        `aspect` is the input's width over its height.
        """
        if output.ndim == 3:
            patches = output[:, self._outline["prefix_tokens"] :]
            count = patches.shape[1]
            rows = round(math.sqrt(count / aspect))
            if rows * round(rows * aspect) != count:
                rows = 1
            return patches.unflatten(1, (rows, -1)).permute(0, 3, 1, 2)
        if output.ndim == 4 and self._outline["is_channels_last"]:
            _, height, width, channels = output.shape
            if height == width != channels:
                return output.permute(0, 3, 1, 2)
        return output

    def _cut(self, start: str | None, end: str) -> nn.Module:
        return self._sections.cut(None if start is None else self.path(start), self.path(end))
