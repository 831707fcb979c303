"""The papers' names for a network's layers."""

from typing import Any

from torch import nn

from .architectures import EMBEDDING


def named_layers(module: Any) -> dict[str, str]:
    """Each name with its module's path, from the input up."""
    # By name, since timm, torchvision and users each have classes of their own for these.
    family = type(module).__name__
    names = {}
    if family in _FAMILIES:
        names = _FAMILIES[family](module)
    elif _is_transformer(module):
        names = _transformer_layers(module)
    return names | {EMBEDDING: ""}


def _vgg_layers(module: Any) -> dict[str, str]:
    names = {}
    stage = depth = 1
    for index, layer in enumerate(module.features):
        if isinstance(layer, nn.ReLU):
            names[f"conv{stage}_{depth}"] = f"features.{index}"
            depth += 1
        elif isinstance(layer, nn.MaxPool2d):
            names[f"pool{stage}"] = f"features.{index}"
            stage += 1
            depth = 1
    return names | _dense_layers(module)


def _alexnet_layers(module: Any) -> dict[str, str]:
    names = {}
    depth = 0
    for index, layer in enumerate(module.features):
        if isinstance(layer, nn.ReLU):
            depth += 1
            names[f"conv{depth}"] = f"features.{index}"
        elif isinstance(layer, nn.MaxPool2d):
            names[f"pool{depth}"] = f"features.{index}"
    return names | _dense_layers(module)


def _dense_layers(module: Any) -> dict[str, str]:
    if "pre_logits" in dict(module.named_children()):
        return {"fc6": "pre_logits.act1", "fc7": "pre_logits.act2"}
    layers = module.classifier.named_children()
    paths = [f"classifier.{name}" for name, layer in layers if isinstance(layer, nn.ReLU)]
    return dict(zip(("fc6", "fc7"), paths))


def _resnet_layers(module: Any) -> dict[str, str]:
    return {f"conv{stage + 1}": f"layer{stage}" for stage in range(1, 5)}


def _is_transformer(module: Any) -> bool:
    """timm's many kinds have no base class, but all count their class tokens."""
    return "num_prefix_tokens" in vars(module) and "blocks" in dict(module.named_children())


def _transformer_layers(module: Any) -> dict[str, str]:
    names = {f"block{index + 1}": f"blocks.{index}" for index in range(len(module.blocks))}
    return names | {"tokens": "norm"}


_FAMILIES = {
    "VGG": _vgg_layers,
    "AlexNet": _alexnet_layers,
    "ResNet": _resnet_layers,
}
