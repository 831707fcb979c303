"""The controls for every task, and the encodings of dense SIFT."""

from typing import Any

from ...controls import ChanceAttributes, ChanceClassifier, ChanceRegressor, Pixels
from ...tasks import TASKS
from ..method import Cost, Method, Role


def _encodings() -> Any:
    from ... import encodings  # It starts numba, which the other methods need not wait for.

    return encodings


def _sift_cost(*, length: int, per_fit: float, per_megapixel: float) -> Cost:
    return Cost(per_image=0.002, per_fit=per_fit, per_megapixel=per_megapixel, row_bytes=4 * length)


METHODS = (
    Method(
        "chance",
        "the score to expect without looking at the images",
        lambda request: request.task.chance(),
        tasks=tuple(TASKS),
        role=Role.CONTROL,
        classes=(ChanceAttributes, ChanceClassifier, ChanceRegressor),
    ),
    Method.of_encoder(
        "pixels",
        "the image at 32 x 32",
        lambda request: Pixels(normalise=request.task.name == "classify"),
        scale=True,
        cost=Cost(per_image=0.002, row_bytes=12_288),
        role=Role.CONTROL,
        classes=(Pixels,),
    ),
    Method.of_encoder(
        "fv",
        "Fisher vectors of dense SIFT",
        lambda request: _encodings().FisherVector(),
        cost=_sift_cost(length=40_960, per_fit=16, per_megapixel=0.11),
        role=Role.CLASSICAL,
        classes=("subtlevision.encodings:FisherVector",),
    ),
    Method.of_encoder(
        "fv-sp",
        "Fisher vectors in a spatial pyramid",
        lambda request: _encodings().FisherVector(layouts=("1x1", "3x1")),
        cost=_sift_cost(length=163_840, per_fit=16, per_megapixel=0.11),
        classes=("subtlevision.encodings:FisherVector",),
    ),
    Method.of_encoder(
        "vlad-aug",
        "VLAD of dense SIFT with its positions",
        lambda request: _encodings().VLAD(),
        cost=_sift_cost(length=26_112, per_fit=6, per_megapixel=0.07),
        classes=("subtlevision.encodings:VLAD",),
    ),
    Method.of_encoder(
        "bovw-aug",
        "a bag of 4,096 words of dense SIFT with its positions",
        lambda request: _encodings().BagOfWords(),
        cost=_sift_cost(length=4096, per_fit=45, per_megapixel=0.25),
        classes=("subtlevision.encodings:BagOfWords",),
    ),
)
