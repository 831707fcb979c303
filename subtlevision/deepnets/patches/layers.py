"""Which of a backbone's layers describe a patch."""

from collections.abc import Sequence

import torch

from ..backbones import EMBEDDING, Backbone

_COUNT = 3
_FEWEST_CELLS = 3  # on a map's side. Fewer are a summary of the image, and show no place.


def patch_layers(backbone: Backbone, given: Sequence[str] | None) -> list[str]:
    """The layers that were given, once checked, or else the usual ones."""
    if given is None:
        layers = [name for name in _usual_layers(backbone) if _has_places(backbone, name)]
        if not layers:
            raise ValueError("None of this backbone's stages has positions: name some as layers.")
        return layers[-_COUNT:]
    layers = [given] if isinstance(given, str) else list(given)
    if not layers or not all(_has_places(backbone, name) for name in layers):
        raise ValueError(f"layers must name one or more layers with positions, not {given!r}.")
    return layers


def _usual_layers(backbone: Backbone) -> list[str]:
    if "tokens" in backbone.layers:
        depth = len(backbone.module.blocks)
        blocks = sorted({max(1, depth // 2), max(1, 3 * depth // 4)})
        return [f"block{number}" for number in blocks] + ["tokens"]
    stages = vars(backbone.module).get("feature_info")  # timm's list of them
    if stages is not None:
        return [stage["module"] for stage in stages][-_COUNT:]
    return [name for name, _ in backbone.module.named_children()] or [EMBEDDING]


@torch.no_grad()
def _has_places(backbone: Backbone, layer: str) -> bool:
    is_of_transformer = "tokens" in backbone.layers and layer in backbone.layers
    if is_of_transformer and layer != EMBEDDING:
        return True
    image = torch.zeros(1, 3, backbone.size, backbone.size)
    output = backbone.as_map(backbone.section(None, layer)(image))
    return output.ndim == 4 and min(output.shape[2:]) >= _FEWEST_CELLS
