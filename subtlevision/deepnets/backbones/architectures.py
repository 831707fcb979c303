"""Networks by name."""

import sys
from contextlib import redirect_stdout
from typing import Any

import torch
from torch import nn

from ..pooling import CellMeans
from .sections import TORCH_LOCK

TIMM_NAMES = {
    "vgg16": "vgg16.tv_in1k",
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "resnet101": "resnet101.a1h_in1k",
    "resnext50": "resnext50_32x4d.a1h_in1k",
    "dinov2-small": "vit_small_patch14_dinov2.lvd142m",
    "dinov2-base": "vit_base_patch14_dinov2.lvd142m",
}
_OTHER_NAMES = ("alexnet", "nin")
EMBEDDING = "embedding"  # The last layer under the ImageNet classifier.


def full_name(name: str) -> str:
    """A backbone's name as timm's functions take it."""
    name = name.removeprefix("timm/")
    return TIMM_NAMES.get(name, name)


def is_backbone(name: str) -> bool:
    """Tell whether a name is a backbone's. Nothing is built or downloaded.

    Parameters
    ----------
    name : str
        One of ours, or one of timm's with or without "timm/" and a tag for its weights.

    Examples
    --------
    >>> is_backbone("timm/resnet18.a1_in1k"), is_backbone("resnet19")
    (True, False)
    """
    if name in _OTHER_NAMES or name in TIMM_NAMES:
        return True
    import timm

    name = full_name(name)
    if "." in name:
        return name in timm.list_pretrained()
    return timm.is_model(name)


def check_name(name: str) -> None:
    if not is_backbone(name):
        raise ValueError(
            f"{name!r} is not a backbone. Use {', '.join([*_OTHER_NAMES, *TIMM_NAMES])}, a name "
            "from timm.list_models(), or a torch module."
        )


def build(
    name: str, size: int, pretrained: bool, any_shape: bool = False, from_scratch: bool = False
) -> nn.Module:
    """A network whose output is its embedding.

    `from_scratch` says that its random weights will be used. They are the same every time.
    """
    check_name(name)  # A model file must not be able to name a hub or a folder.
    with TORCH_LOCK, torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        if name == "nin":
            network = _network_in_network(pretrained)
        elif name == "alexnet":
            network = _alexnet(pretrained)
        else:
            network = _from_timm(full_name(name), size, pretrained, any_shape)
        if from_scratch and (name in _OTHER_NAMES or _is_vgg_or_resnet(network)):
            _draw_he_weights(network)
        return network.eval()


def _alexnet(pretrained: bool) -> nn.Module:
    from torchvision.models import alexnet

    with redirect_stdout(sys.stderr):  # It announces the download.
        model = alexnet(weights="DEFAULT" if pretrained else None, progress=False)
    model.avgpool = CellMeans(6)
    model.classifier[6] = nn.Identity()
    return model


def _from_timm(name: str, size: int, pretrained: bool, any_shape: bool) -> nn.Module:
    import timm

    options: dict[str, Any] = {"pretrained": pretrained, "num_classes": 0}
    if timm.get_pretrained_cfg_value(name, "fixed_input_size"):
        options["img_size"] = size
    model = timm.create_model(name, **options)
    if getattr(model, "dynamic_img_size", False):  # Few such models can be traced.
        model = timm.create_model(name, dynamic_img_size=False, **options)
    if any_shape and type(model) is timm.models.VisionTransformer:
        _free_shape(model)
    if isinstance(model, timm.models.VGG):
        model.pre_logits = _DenseLayers(model.pre_logits)
    return model


def _free_shape(transformer: Any) -> None:
    """Set what `dynamic_img_size=True` does, which costs less than building again with it."""
    from timm.layers import Format, PatchEmbed

    if type(transformer.patch_embed) is PatchEmbed and transformer.pos_embed is not None:
        transformer.dynamic_img_size = True
        transformer.patch_embed.strict_img_size = False
        transformer.patch_embed.flatten = False
        transformer.patch_embed.output_fmt = Format.NHWC


class _DenseLayers(nn.Module):
    """VGG's fc6 and fc7, which timm runs as convolutions, as the faster matrix products."""

    def __init__(self, convolutions: Any) -> None:
        super().__init__()
        self.pool = CellMeans(7)
        self.fc1 = _as_linear(convolutions.fc1)
        self.act1 = nn.ReLU()
        self.fc2 = _as_linear(convolutions.fc2)
        self.act2 = nn.ReLU()

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        fc6 = self.act1(self.fc1(self.pool(maps).flatten(1)))
        return self.act2(self.fc2(fc6))[..., None, None]


def _as_linear(convolution: Any) -> nn.Linear:
    linear = nn.Linear(convolution.weight[0].numel(), convolution.out_channels, device="meta")
    linear.weight = nn.Parameter(convolution.weight.detach().flatten(1))
    linear.bias = convolution.bias
    return linear


def _network_in_network(pretrained: bool) -> nn.Module:
    if pretrained:
        raise LookupError("no ImageNet weights are published for torch")
    return nn.Sequential(
        *_mlp_convolution(3, 96, side=11, stride=4, depth=2),
        nn.MaxPool2d(3, stride=2),
        *_mlp_convolution(96, 256, side=5, stride=1, depth=2),
        nn.MaxPool2d(3, stride=2),
        *_mlp_convolution(256, 384, side=3, stride=1, depth=2),
        nn.MaxPool2d(3, stride=2),
        *_mlp_convolution(384, 1024, side=3, stride=1, depth=1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


def _mlp_convolution(
    inputs: int, width: int, side: int, stride: int, depth: int
) -> list[nn.Module]:
    convolutions = [nn.Conv2d(inputs, width, side, stride, side // 2)]
    convolutions += [nn.Conv2d(width, width, 1) for _ in range(depth)]
    return [layer for convolution in convolutions for layer in (convolution, nn.ReLU())]


def _is_vgg_or_resnet(network: nn.Module) -> bool:
    import timm

    return isinstance(network, timm.models.VGG | timm.models.ResNet)


def _draw_he_weights(network: nn.Module) -> None:
    """Under the publishers' random weights the image fades from layer to layer.

    Batch normalisation does not make up for that, since training keeps its statistics fixed.
    """
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
