"""What prediction needs to know of a network's structure, as plain values."""

from typing import Any, TypedDict

from .layers import named_layers

_CONVOLUTION_STEP = 16


class Outline(TypedDict):
    layers: dict[str, str]
    prefix_tokens: int  # the class token and any registers
    has_class_token: bool
    takes_any_shape: bool
    step: int
    is_channels_last: bool


def outline_of(module: Any) -> Outline:
    """timm states these in attributes that only some of its networks have."""
    prefix_tokens = getattr(module, "num_prefix_tokens", 0)
    is_fixed = getattr(module, "pretrained_cfg", {}).get("fixed_input_size")
    stretches_positions = getattr(module, "dynamic_img_size", False)
    return Outline(
        layers=named_layers(module),
        prefix_tokens=prefix_tokens,
        has_class_token=getattr(module, "has_class_token", prefix_tokens > 0),
        takes_any_shape=getattr(module, "dynamic_img_size", not is_fixed),
        step=module.patch_embed.patch_size[0] if stretches_positions else _CONVOLUTION_STEP,
        is_channels_last=getattr(module, "output_fmt", None) == "NHWC",
    )
