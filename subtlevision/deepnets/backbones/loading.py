"""Getting a backbone's weights: pretrained, from a file, or a module's own."""

import copy
import os
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ..._utils.validation import check_count
from ...base import MethodUnavailableError
from ...store import make_key
from .architectures import build, check_name, full_name
from .backbone import Backbone
from .sections import Sections, named_tensors

RANDOM = "random"
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_TORCHVISION_VGG = {"classifier.0": "pre_logits.fc1", "classifier.3": "pre_logits.fc2"}


class WeightsUnavailableError(MethodUnavailableError):
    """Pretrained weights that cannot be had. The message says how to supply them."""


def load_backbone(
    backbone: Any, weights: str | os.PathLike | None, size: int, any_shape: bool = False
) -> Backbone:
    """A backbone by name or from a module. `weights` is None for its own, a file, or "random"."""
    check_count("size", size, minimum=8)
    source = None if weights is None else os.fspath(weights)
    modified = 0
    if source is not None and source != RANDOM:
        if not os.path.isfile(source):
            raise FileNotFoundError(f"{source}: no such file of weights.")
        modified = os.stat(source).st_ctime_ns
    if isinstance(backbone, str):
        return _load_named(backbone, source, size, any_shape, modified)
    if isinstance(backbone, nn.Module):
        return _load_module(backbone, source, size)
    raise ValueError(f"backbone must be a name or a torch module, not {backbone!r:.60}.")


@lru_cache(maxsize=4)
def _load_named(
    name: str, weights: str | None, size: int, any_shape: bool, modified: int
) -> Backbone:
    """`modified` is part of the cache's key, so that a changed file is read again."""
    check_name(name)
    try:
        module = build(
            name,
            size,
            pretrained=weights is None,
            any_shape=any_shape,
            from_scratch=weights == RANDOM,
        )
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
        _fill(module, weights)
    origin = os.path.basename(weights) if weights else f"pretrained {full_name(name)}"
    return _wrap(name, module, size, origin, identity=full_name(name), any_shape=any_shape)


def _load_module(given: nn.Module, weights: str | None, size: int) -> Backbone:
    module = copy.deepcopy(given).cpu().float().eval()
    if weights is not None and weights != RANDOM:
        _fill(module, weights)
    origin = os.path.basename(weights) if weights else "the module's own"
    # What a module does with a fixed image tells it from one that only prints the same.
    image = torch.linspace(0, 5000, 3 * size * size).sin().reshape(1, 3, size, size)
    with torch.no_grad():
        output = module(image)
    answer = output.numpy() if isinstance(output, Tensor) else repr(output)
    return _wrap(module, module, size, origin, identity=str(make_key(repr(module), answer)))


def _wrap(
    architecture: Any,
    module: nn.Module,
    size: int,
    origin: str,
    identity: str,
    any_shape: bool = False,
) -> Backbone:
    config = _IMAGENET | dict(getattr(module, "pretrained_cfg", {}))
    arrays = {
        f"net.{name}": tensor.detach().contiguous().numpy()
        for name, tensor in named_tensors(module).items()
    }
    backbone = Backbone(
        architecture,
        size,
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
        origin=origin,
        identity=identity,
        arrays=arrays,
        any_shape=any_shape,
    )
    vars(backbone)["_sections"] = Sections(module)
    return backbone


def _fill(module: nn.Module, path: str) -> None:
    """Set a module's weights from a file. Spare ones are ignored."""
    saved = _read_weights(path)
    if "pos_embed" in saved and "patch_embed" in dict(module.named_children()):
        from timm.models.vision_transformer import checkpoint_filter_fn

        saved = checkpoint_filter_fn(saved, module)  # Resamples positions to the input size.
    for name, tensor in module.state_dict().items():
        if name in saved and saved[name].numel() == tensor.numel():
            tensor.copy_(saved[name].reshape(tensor.shape))
        elif not name.endswith("num_batches_tracked"):
            raise ValueError(f"{path} is not for this backbone: {name} is missing or another size.")


def _read_weights(path: str) -> dict[str, Tensor]:
    """A safetensors or torch file's tensors. Those of torchvision's VGG also get timm's names."""
    saved: Any
    try:
        if Path(path).suffix == ".safetensors":
            saved = load_file(path)
        else:
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # Both readers raise many types.
        raise ValueError(f"{path}: cannot be read as weights ({error!s:.80}).") from None
    weights = {}
    for name, tensor in saved.get("state_dict", saved).items():
        name = name.removeprefix("module.")
        weights[name] = tensor
        layer, _, kind = name.rpartition(".")
        if layer in _TORCHVISION_VGG:
            weights[f"{_TORCHVISION_VGG[layer]}.{kind}"] = tensor
    return weights
