"""Making a frozen section faster without changing what it computes."""

from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from .runtime import Runtime


def fuse(section: nn.Module, runtime: Runtime) -> nn.Module:
    """Fold batch normalisation into the convolutions of residual blocks, and place the section."""
    for block in list(section.eval().modules()):
        # Only where each normalisation is known to follow the convolution listed before it.
        is_resnet = type(block).__module__ in ("timm.models.resnet", "torchvision.models.resnet")
        children = list(block.named_children()) if is_resnet or type(block) is nn.Sequential else []
        for (first, convolution), (second, norm) in pairwise(children):
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(block, first, fuse_conv_bn_eval(convolution, norm))
                setattr(block, second, nn.Identity())
    return runtime.place(section, frozen=True)
