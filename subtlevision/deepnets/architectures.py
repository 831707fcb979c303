"""Networks by name: their modules, their weights and the names of their layers."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

TIMM_NAMES = {
    "vgg16": "vgg16.tv_in1k",
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "resnet101": "resnet101.a1h_in1k",
    "resnext50": "resnext50_32x4d.a1h_in1k",
    "dinov2-small": "vit_small_patch14_dinov2.lvd142m",
    "dinov2-base": "vit_base_patch14_dinov2.lvd142m",
}
RANDOM = "random"
EMBEDDING = "embedding"  # The last layer under the ImageNet classifier.


def build(name: str, size: int, pretrained: bool) -> nn.Module:
    """A network whose output is its embedding."""
    if name == "nin":
        if pretrained:
            raise LookupError("no ImageNet weights are published for torch")
        return _network_in_network()
    if name == "alexnet":
        from torchvision.models import alexnet

        with redirect_stdout(sys.stderr):  # It announces the download.
            model = alexnet(weights="DEFAULT" if pretrained else None, progress=False)
        model.classifier[6] = nn.Identity()
        return model
    import timm

    options: dict[str, Any] = {"pretrained": pretrained, "num_classes": 0}
    if timm.get_pretrained_cfg_value(TIMM_NAMES.get(name, name), "fixed_input_size"):
        options["img_size"] = size
    model = timm.create_model(TIMM_NAMES.get(name, name), **options)
    if getattr(model, "dynamic_img_size", False):  # Such a model cannot be traced.
        model = timm.create_model(TIMM_NAMES.get(name, name), dynamic_img_size=False, **options)
    if isinstance(model, timm.models.VGG):
        model.pre_logits = _DenseLayers(model.pre_logits)
    return model


def check_name(name: str) -> None:
    if name not in ("alexnet", "nin", *TIMM_NAMES):
        import timm

        if not timm.is_model(name):
            raise ValueError(
                f"{name!r} is not a backbone. Use alexnet, nin, {', '.join(TIMM_NAMES)}, a name "
                "from timm.list_models(), or a torch module."
            )


class _DenseLayers(nn.Module):
    """VGG's fc6 and fc7, which timm runs as convolutions, as the faster matrix products."""

    def __init__(self, convolutions: Any) -> None:
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d(7)
        self.fc1, self.fc2 = _as_linear(convolutions.fc1), _as_linear(convolutions.fc2)
        self.act1, self.act2 = nn.ReLU(), nn.ReLU()

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        fc6 = self.act1(self.fc1(self.pool(maps).flatten(1)))
        return self.act2(self.fc2(fc6))[..., None, None]


def _as_linear(convolution: Any) -> nn.Linear:
    linear = nn.Linear(convolution.weight[0].numel(), convolution.out_channels, device="meta")
    linear.weight = nn.Parameter(convolution.weight.detach().flatten(1))
    linear.bias = convolution.bias
    return linear


def _network_in_network() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, width, side, stride in ((3, 96, 11, 4), (96, 256, 5, 1), (256, 384, 3, 1)):
        layers += [*_mlp_convolution(inputs, width, side, stride, 2), nn.MaxPool2d(3, 2)]
    layers += [*_mlp_convolution(384, 1024, 3, 1, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers)


def _mlp_convolution(
    inputs: int, width: int, side: int, stride: int, depth: int
) -> list[nn.Module]:
    convolutions = [nn.Conv2d(inputs, width, side, stride, side // 2)]
    convolutions += [nn.Conv2d(width, width, 1) for _ in range(depth)]
    for convolution in convolutions:
        nn.init.kaiming_normal_(convolution.weight)
    return [layer for convolution in convolutions for layer in (convolution, nn.ReLU())]


def load_weights(module: nn.Module, path: str | os.PathLike) -> None:
    """Fill a module from a safetensors or torch file. Spare weights are ignored."""
    try:
        is_safetensors = Path(path).suffix == ".safetensors"
        saved: Any = (
            load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
        )
    except Exception as error:  # Both readers raise many types.
        raise ValueError(f"{path}: cannot be read as weights ({error!s:.80}).") from None
    saved = saved.get("state_dict", saved)
    saved = {name.removeprefix("module."): tensor for name, tensor in saved.items()}
    for ours, torchvisions in (
        ("pre_logits.fc1", "classifier.0"),
        ("pre_logits.fc2", "classifier.3"),
    ):
        saved |= {n.replace(torchvisions, ours): t for n, t in saved.items() if torchvisions in n}
    if "pos_embed" in saved and hasattr(module, "patch_embed"):
        from timm.models.vision_transformer import checkpoint_filter_fn

        saved = checkpoint_filter_fn(saved, module)  # Resamples positions to the input size.
    for name, tensor in module.state_dict().items():
        if name in saved and saved[name].numel() == tensor.numel():
            tensor.copy_(saved[name].reshape(tensor.shape))
        elif not name.endswith("num_batches_tracked"):
            raise ValueError(f"{path} is not for this backbone: {name} is missing or another size.")


def named_layers(module: Any) -> dict[str, str]:
    """The papers' names for a network's layers, from the input up, each with its module's path."""
    names, kind = {}, type(module).__name__
    if kind in ("VGG", "AlexNet"):
        stage, depth = 1, 1
        for index, layer in enumerate(module.features):
            if isinstance(layer, nn.MaxPool2d):
                number = stage if kind == "VGG" else depth - 1
                names[f"pool{number}"] = f"features.{index}"
                stage, depth = stage + 1, 1 if kind == "VGG" else depth
            elif isinstance(layer, nn.ReLU):
                names[f"conv{stage}_{depth}" if kind == "VGG" else f"conv{depth}"] = (
                    f"features.{index}"
                )
                depth += 1
        if hasattr(module, "pre_logits"):
            names |= {"fc6": "pre_logits.act1", "fc7": "pre_logits.act2"}
        else:
            relus = [n for n, it in module.classifier.named_children() if isinstance(it, nn.ReLU)]
            names |= {name: f"classifier.{index}" for name, index in zip(("fc6", "fc7"), relus)}
    elif kind == "ResNet":
        names = {f"conv{stage + 1}": f"layer{stage}" for stage in range(1, 5)}
    elif hasattr(module, "num_prefix_tokens") and hasattr(module, "blocks"):
        names = {f"block{index + 1}": f"blocks.{index}" for index in range(len(module.blocks))}
        names["tokens"] = "norm"
    return names | {EMBEDDING: ""}
