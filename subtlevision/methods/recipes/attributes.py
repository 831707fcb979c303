"""The Concept Sharing Network and its baselines."""

from typing import Any

from ...ensemble import AttributeEnsemble
from ..composed import deepnets
from ..method import Method, Request, Role, having
from .networks import LEARNING_RATES, WHOLE_NETWORK, deep_cost, network_method

_CSN_PAPER = WHOLE_NETWORK | {
    "top_layer": "conv5",
    "size": 448,
    "augment": "crop",
    "epochs": 100,
    "learning_rate": 1e-4,
    "final_rate": 1e-5,
    "schedule": "step",
    "weight_decay": 0.0,
    "batch_size": 16,
}
_AS_CSN: dict[str, Any] = {
    "task": "attributes",
    "paper": _CSN_PAPER,
    "cost": deep_cost(per_image=0.1, row_bytes=802_816, spills=True),
}


def _baseline(name: str, summary: str, **more: Any) -> Method:
    return network_method(name, summary, "AttributeBaseline", {"method": name}, **_AS_CSN, **more)


def _ensemble(request: Request) -> AttributeEnsemble:
    network = deepnets().ConceptSharingNetwork
    on_dinov2 = network(
        backbone="dinov2-small",
        learning_rate=2e-3,
        final_rate=1e-4,
        attention_rate=0.3,
        augment=None,
    )
    return AttributeEnsemble(on_dinov2, network())


METHODS = (
    Method(
        "csn-ensemble",
        "the mean logits of a CSN on DINOv2-small and one on ResNeXt-50",
        _ensemble,
        tasks=("attributes",),
        cost=deep_cost(per_image=0.2, row_bytes=1_000_192, spills=True),
        role=Role.RECOMMENDED,
        alias="best-attributes",
        tunable={"attributes": LEARNING_RATES},
        classes=(AttributeEnsemble, "subtlevision.deepnets:ConceptSharingNetwork"),
    ),
    network_method(
        "csn",
        "attention for each part and a classifier for each pattern",
        "ConceptSharingNetwork",
        {},
        **_AS_CSN,
    ),
    _baseline("multitask", "average pooling, and a classifier for each attribute"),
    _baseline("cam", "multitask, and a second look about each activation peak"),
    _baseline("stn", "a learnt shift and zoom for each part"),
    _baseline("part-crops", "crops at marked parts", applies=having("landmarks")),
)
