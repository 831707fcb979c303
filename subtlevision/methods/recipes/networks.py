"""Networks for classes, and frozen features for every task."""

from typing import Any

from ...adaptation import CameraCentred
from ...datasets import Dataset
from ...tasks import Grid
from ..composed import deepnets
from ..method import Cost, Method, Recipe, Request, Role

LEARNING_RATES = Grid("learning_rate", (3e-4, 1e-3, 3e-3))
DEEP_FEATURES = "subtlevision.deepnets:DeepFeatures"
# The estimators' own defaults are the `quick` profile.
WHOLE_NETWORK: dict[str, Any] = {"freeze_below": None, "standardise": False}
SOSNET_PAPER = WHOLE_NETWORK | {
    "optimizer": "sgd",
    "learning_rate": 1e-3,
    "final_rate": 1e-5,
    "backbone_rate": 1.0,
}


def deep_cost(*, per_image: float, row_bytes: int, spills: bool = False) -> Cost:
    """The cost of a method on a backbone, whose fits all take about as long."""
    return Cost(per_image=per_image, per_fit=8, row_bytes=row_bytes, is_deep=True, spills=spills)


def network_method(
    name: str,
    summary: str,
    kind: str,
    params: dict[str, Any],
    *,
    task: str = "classify",
    paper: dict[str, Any] = SOSNET_PAPER,
    **more: Any,
) -> Method:
    """A method that is the class `kind` of `deepnets`; `paper` is its published setting."""

    def recipe(request: Request) -> Any:
        published = paper if request.profile == "paper" else {}
        return getattr(deepnets(), kind)(**params | published)

    classes = (f"subtlevision.deepnets:{kind}",)
    tunable = {task: LEARNING_RATES}
    return Method(name, summary, recipe, (task,), tunable=tunable, classes=classes, **more)


def _fine_tuned(backbone: str, title: str, *, per_image: float, row_bytes: int) -> Method:
    cost = deep_cost(per_image=per_image, row_bytes=row_bytes)
    summary = f"{title} with a new softmax layer"
    return network_method(
        backbone, summary, "FineTunedClassifier", {"backbone": backbone}, cost=cost
    )


def _vgg_layer(layer: str) -> Recipe:
    def encoder(request: Request) -> Any:
        views = 10 if request.profile == "paper" else 1
        normalise = request.task.name == "classify"
        return deepnets().DeepFeatures("vgg16", layer, views=views, normalise=normalise)

    return encoder


def _dinov2(request: Request) -> Any:
    return deepnets().DeepFeatures("dinov2-small", "tokens", pooling="class+avg", normalise=True)


def _patches(request: Request) -> Any:
    if request.task.name == "regress":
        return deepnets().PatchRegressor()
    return deepnets().PatchClassifier()


def _has_two_classes(data: Dataset) -> bool:
    return len(set(data.target)) == 2


def _has_pairs(data: Dataset) -> bool:
    return _has_two_classes(data) and data.has("pair_id")


def _has_cameras(data: Dataset) -> bool:
    return _has_two_classes(data) and len(data.cameras) > 1


METHODS = (
    Method(
        "dinov2-centred",
        "DINOv2's features less each camera's mean, for a new camera",
        lambda request: CameraCentred(_dinov2(request)),
        tasks=("classify",),
        cost=deep_cost(per_image=0.09, row_bytes=3072),
        applies=_has_cameras,
        role=Role.RECOMMENDED,
        alias="best-sunrise",
        classes=(CameraCentred, DEEP_FEATURES),
    ),
    Method(
        "patches",
        "attention on DINOv2's unusual patches, weighed against the whole image",
        _patches,
        tasks=("classify", "regress"),
        cost=deep_cost(per_image=0.3, row_bytes=450_000),
        role=Role.RECOMMENDED,
        alias="best-classifier",
        classes=("subtlevision.deepnets:PatchClassifier", "subtlevision.deepnets:PatchRegressor"),
    ),
    Method.of_encoder(
        "dinov2",
        "DINOv2-small's class token and mean patch token",
        _dinov2,
        cost=deep_cost(per_image=0.09, row_bytes=3072),
        classes=(DEEP_FEATURES,),
    ),
    Method.of_encoder(
        "fc6",
        "VGG-16's first fully connected layer",
        _vgg_layer("fc6"),
        scale=True,
        tasks=("regress", "classify", "attributes"),
        cost=deep_cost(per_image=0.16, row_bytes=16_384),
        classes=(DEEP_FEATURES,),
    ),
    Method.of_encoder(
        "pool4",
        "VGG-16's fourth pooling layer",
        _vgg_layer("pool4"),
        scale=True,
        tasks=("regress", "classify", "attributes"),
        cost=deep_cost(per_image=0.15, row_bytes=401_408),
        classes=(DEEP_FEATURES,),
    ),
    _fine_tuned("alexnet", "AlexNet", per_image=0.02, row_bytes=8192),
    _fine_tuned("nin", "Network in Network", per_image=0.02, row_bytes=2048),
    _fine_tuned("vgg16", "VGG-16", per_image=0.16, row_bytes=8192),
    _fine_tuned("resnet101", "ResNet-101", per_image=0.1, row_bytes=4096),
    network_method(
        "siamesenet",
        "VGG-16 trained by the contrastive loss, then an SVM",
        "SiameseNet",
        {},
        cost=deep_cost(per_image=0.16, row_bytes=8192),
    ),
    network_method(
        "sosnet-rand",
        "SoSNet on random pairs, with the contrastive loss",
        "SoSNetClassifier",
        {"pairing": "random", "pair_loss": "contrastive"},
        cost=deep_cost(per_image=0.16, row_bytes=8192),
        applies=_has_two_classes,
    ),
    network_method(
        "sosnet",
        "a softmax loss on images and a ranking loss on selective pairs",
        "SoSNetClassifier",
        {},
        cost=deep_cost(per_image=0.16, row_bytes=8192),
        applies=_has_pairs,
    ),
)
