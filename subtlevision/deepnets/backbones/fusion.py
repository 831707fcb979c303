"""Making a frozen section faster without changing what it computes."""

from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from ..device import Runtime

_RESNET_MODULES = ("timm.models.resnet", "torchvision.models.resnet")


def fuse(section: nn.Module, runtime: Runtime) -> nn.Module:
    """Fold batch normalisation into the convolutions of residual blocks, and place the section."""
    for block in filter(_runs_in_listed_order, list(section.eval().modules())):
        for (first, convolution), (second, norm) in pairwise(list(block.named_children())):
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(block, first, fuse_conv_bn_eval(convolution, norm))
                setattr(block, second, nn.Identity())
    return runtime.place(section, frozen=True)


def _runs_in_listed_order(block: nn.Module) -> bool:
    """Whether each normalisation is known to follow the convolution listed before it."""
    return type(block) is nn.Sequential or type(block).__module__ in _RESNET_MODULES
