"""Temperature from a fixed camera."""

from dataclasses import replace
from typing import Any

from ... import temperature
from ...controls import Pixels
from ...datasets import Dataset
from ...pipeline import ImagePipeline
from ...ridge import Ridge
from ..composed import deepnets
from ..method import Cost, Method, Recipe, Request, Role, having
from .networks import DEEP_FEATURES, SOSNET_PAPER, deep_cost

_REGRESS = ("regress",)
_SOSNET_QUICK = {"top_layer": "pool5", "epochs": 2, "backbone_rate": 0.1}


def _is_fixed_camera(data: Dataset) -> bool:
    return data.per_camera


def _is_dated_camera(data: Dataset) -> bool:
    return _is_fixed_camera(data) and data.has("time")


def _aligned(*steps: tuple[str, Any]) -> ImagePipeline:
    return ImagePipeline([("align", temperature.FrameAligner()), *steps])


def _local_regression(*, window: int) -> Recipe:
    return lambda request: _aligned(("regress", temperature.LocalRegression(window=window)))


def _thermometer(*, use_date: bool) -> Recipe:
    def recipe(request: Request) -> Any:
        encoder = deepnets().DeepFeatures("resnet18", "conv3", pooling=14)
        return temperature.Thermometer(encoder, use_date)

    return recipe


def _cnn(request: Request) -> ImagePipeline:
    encoder = deepnets().DeepFeatures("vgg16", "fc7")
    return _aligned(("encode", encoder), *request.task.head.steps(True))


def _transient(request: Request) -> Any:
    return temperature.TransientAttributes(deepnets().DeepFeatures("vgg16", "fc6"))


def _sosnet_pool4(request: Request) -> Any:
    setting = SOSNET_PAPER if request.profile == "paper" else _SOSNET_QUICK
    return deepnets().SoSNetRegressor(layer="pool4", **setting)


def _into_svr(name: str, summary: str, steps: Recipe, **more: Any) -> Method:
    """A method with the regression's head, whose first steps are no encoder for other uses."""
    method = Method.of_encoder(name, summary, steps, scale=True, tasks=_REGRESS, **more)
    return replace(method, encoder=None)


METHODS = (
    Method(
        "calendar",
        "harmonics of the date and the hour, with no image",
        lambda request: temperature.CalendarRegressor(),
        tasks=_REGRESS,
        applies=having("time"),
        role=Role.CONTROL,
        classes=(temperature.CalendarRegressor,),
    ),
    Method(
        "thermometer-date",
        "thermometer, with harmonics of the date and the hour",
        _thermometer(use_date=True),
        tasks=_REGRESS,
        cost=deep_cost(per_image=0.2, row_bytes=800_000),
        applies=_is_dated_camera,
        role=Role.RECOMMENDED,
        alias="best-temperature-date",
        classes=(temperature.Thermometer, DEEP_FEATURES),
    ),
    Method(
        "thermometer",
        "a ridge on aligned frames' ResNet-18 features and pixels",
        _thermometer(use_date=False),
        tasks=_REGRESS,
        cost=deep_cost(per_image=0.2, row_bytes=800_000),
        applies=_is_fixed_camera,
        role=Role.RECOMMENDED,
        alias="best-temperature",
        classes=(temperature.Thermometer, DEEP_FEATURES),
    ),
    Method(
        "global-ridge",
        "a ridge on the aligned frame at 64 x 64",
        lambda request: _aligned(("encode", Pixels(size=64)), ("ridge", Ridge())),
        tasks=_REGRESS,
        cost=Cost(per_image=0.005, row_bytes=49_152),
        classes=(temperature.FrameAligner, Pixels, Ridge),
    ),
    Method(
        "local-regression",
        "the best of a ridge for each small patch of the aligned frame",
        _local_regression(window=0),
        tasks=_REGRESS,
        cost=Cost(per_image=0.01, per_fit=4, row_bytes=27_648),
        classes=(temperature.FrameAligner, temperature.LocalRegression),
    ),
    Method(
        "lr-temporal",
        "local-regression, with the two preceding frames",
        _local_regression(window=2),
        tasks=_REGRESS,
        cost=Cost(per_image=0.02, per_fit=8, row_bytes=82_944),
        applies=having("previous"),
        classes=(temperature.FrameAligner, temperature.LocalRegression),
    ),
    _into_svr(
        "cnn",
        "VGG-16's fc7 of the aligned frame",
        _cnn,
        recipe=_cnn,
        cost=deep_cost(per_image=0.16, row_bytes=16_384),
        classes=(temperature.FrameAligner, DEEP_FEATURES),
    ),
    _into_svr(
        "transient",
        "attribute scores predicted from fc6",
        _transient,
        cost=deep_cost(per_image=0.16, row_bytes=16_384),
        applies=having("scores"),
        classes=(temperature.TransientAttributes, DEEP_FEATURES),
    ),
    _into_svr(
        "sosnet-pool4",
        "pool4 after fine-tuning with a square loss and a ranking loss",
        _sosnet_pool4,
        cost=deep_cost(per_image=1.5, row_bytes=802_816),
        applies=_is_fixed_camera,
        classes=("subtlevision.deepnets:SoSNetRegressor",),
    ),
)
