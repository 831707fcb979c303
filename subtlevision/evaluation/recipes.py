"""How each named method is put together, in each profile."""

from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from .. import controls, temperature
from ..adaptation import CameraCentred
from ..base import MethodUnavailableError
from ..ensemble import AttributeEnsemble
from ..linear import LinearNuSVR, LinearSVM
from ..ridge import AttributeRidge, Ridge

# The estimators' own defaults are the `quick` profile.
_WHOLE_NETWORK = {"freeze_below": None, "standardise": False}
_SOSNET_PAPER = _WHOLE_NETWORK | {
    "optimizer": "sgd",
    "learning_rate": 1e-3,
    "final_rate": 1e-5,
    "backbone_rate": 1.0,
}
_CSN_PAPER = _WHOLE_NETWORK | {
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


class Order(NamedTuple):
    task: str
    profile: str


def _deepnets() -> Any:
    try:
        from .. import deepnets
    except ImportError as error:
        raise MethodUnavailableError(str(error)) from error
    return deepnets


def _with_head(order: Order, encoder: Any, scale: bool = False) -> Pipeline:
    heads: dict[str, list[Any]] = {
        "classify": [("svm", LinearSVM())],
        "regress": [("scale", temperature.RangeScaler())] * scale + [("svr", LinearNuSVR())],
        "attributes": [("ridge", AttributeRidge())],
    }
    return Pipeline([("encode", encoder), *heads[order.task]])


def _aligned(*steps: tuple[str, Any]) -> Pipeline:
    return Pipeline([("align", temperature.FrameAligner()), *steps])


def chance(order: Order) -> Any:
    return {
        "classify": controls.ChanceClassifier(),
        "regress": controls.ChanceRegressor(),
        "attributes": controls.ChanceAttributes(),
    }[order.task]


def calendar(order: Order) -> Any:
    return temperature.CalendarRegressor()


def pixels(order: Order) -> Pipeline:
    return _with_head(order, controls.Pixels(normalise=order.task == "classify"), scale=True)


def sift_encoding(kind: str, params: dict[str, Any], order: Order) -> Pipeline:
    from .. import encodings

    return _with_head(order, getattr(encodings, kind)(**params))


def network(kind: str, params: dict[str, Any], order: Order) -> Any:
    paper = _CSN_PAPER if order.task == "attributes" else _SOSNET_PAPER
    return getattr(_deepnets(), kind)(**params | (paper if order.profile == "paper" else {}))


def local_regression(window: int, order: Order) -> Pipeline:
    return _aligned(("regress", temperature.LocalRegression(window=window)))


def global_ridge(order: Order) -> Pipeline:
    return _aligned(("encode", controls.Pixels(64)), ("ridge", Ridge()))


def cnn(order: Order) -> Pipeline:
    return _aligned(*_with_head(order, _deepnets().DeepFeatures("vgg16", "fc7"), scale=True).steps)


def vgg_layer(layer: str, order: Order) -> Pipeline:
    views, is_classes = 10 if order.profile == "paper" else 1, order.task == "classify"
    encoder = _deepnets().DeepFeatures("vgg16", layer, views=views, normalise=is_classes)
    return _with_head(order, encoder, scale=True)


def transient(order: Order) -> Pipeline:
    encoder = _deepnets().DeepFeatures("vgg16", "fc6")
    return _with_head(order, temperature.TransientAttributes(encoder), scale=True)


def sosnet_pool4(order: Order) -> Pipeline:
    quick = {"top_layer": "pool5", "epochs": 2, "backbone_rate": 0.1}
    params = {"layer": "pool4"} | (quick if order.profile == "quick" else {})
    return _with_head(order, network("SoSNetRegressor", params, order), scale=True)


def _dinov2_features() -> Any:
    return _deepnets().DeepFeatures("dinov2-small", "tokens", pooling="class+avg", normalise=True)


def dinov2(order: Order) -> Pipeline:
    return _with_head(order, _dinov2_features())


def dinov2_centred(order: Order) -> CameraCentred:
    return CameraCentred(_dinov2_features())


def thermometer(use_date: bool, order: Order) -> Any:
    encoder = _deepnets().DeepFeatures("resnet18", "conv3", pooling=14)
    return temperature.Thermometer(encoder, use_date)


def csn_ensemble(order: Order) -> AttributeEnsemble:
    network = _deepnets().ConceptSharingNetwork
    tuned = {"learning_rate": 2e-3, "final_rate": 1e-4, "attention_rate": 0.3, "augment": None}
    return AttributeEnsemble(network(backbone="dinov2-small", **tuned), network())
