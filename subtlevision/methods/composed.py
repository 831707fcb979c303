"""Methods that need no registration: any backbone, and any two encoders together."""

from typing import Any

from ..base import MethodUnavailableError
from ..joining import JoinedFeatures
from .method import Cost, Method, Request

_BACKBONE_COST = Cost(per_image=0.1, per_fit=2, row_bytes=8192, is_deep=True)


def deepnets() -> Any:
    """The package of networks, imported only when a recipe needs it."""
    try:
        from .. import deepnets
    except ImportError as error:
        raise MethodUnavailableError(str(error)) from error
    return deepnets


def backbone_method(name: str) -> Method | None:
    """A backbone's pooled features before the task's head, or None if that is no backbone."""
    try:
        networks = deepnets()
    except MethodUnavailableError:
        return None
    if not networks.is_backbone(name):
        return None
    return Method.of_encoder(
        name,
        f"the pooled features of {name}",
        lambda request: networks.DeepFeatures(name, normalise=True),
        cost=_BACKBONE_COST,
    )


def joined_method(first: Method, second: Method) -> Method:
    """Two encoders' features together, with their weight chosen on training folds."""

    def encoder(request: Request) -> Any:
        assert first.encoder and second.encoder
        return JoinedFeatures(
            first.encoder(request), second.encoder(request), task=request.task.name
        )

    cost = Cost(
        per_image=first.cost.per_image + second.cost.per_image,
        per_fit=first.cost.per_fit + second.cost.per_fit,
        per_megapixel=first.cost.per_megapixel + second.cost.per_megapixel,
        row_bytes=first.cost.row_bytes + second.cost.row_bytes,
        is_deep=first.cost.is_deep or second.cost.is_deep,
    )
    name = f"{first.name}+{second.name}"
    return Method.of_encoder(name, f"{first.name} and {second.name} together", encoder, cost=cost)
