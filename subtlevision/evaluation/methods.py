"""The named methods, and what each costs."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from .._utils.validation import check_choice
from ..store import StoreLike
from . import recipes
from .recipes import Order

TASKS = ("classify", "regress", "attributes")
CONTROLS = ("chance", "pixels", "calendar")
_CLASSIFY, _REGRESS, _ATTRIBUTES = (("classify",), ("regress",), ("attributes",))
_REGRESS_FIRST = ("regress", "classify", "attributes")


class Method(NamedTuple):
    """Costs are rough core-seconds in the `quick` profile, for estimates and for ordering."""

    tasks: tuple[str, ...]  # The first is its paper's.
    build: Callable[[Order], Any]
    per_image: float
    row_bytes: int = 0  # held in memory and in the store
    per_fit: float = 0
    per_megapixel: float = 0  # of each image, after shrinking, in each fold
    is_deep: bool = False
    needs: str | None = None  # a field of Frame


def _sift(kind: str, length: int, per_fit: float, per_megapixel: float, **params: Any) -> Method:
    build = partial(recipes.sift_encoding, kind, params)
    return Method(TASKS, build, 0.002, 4 * length, per_fit, per_megapixel)


def _deep(tasks: tuple[str, ...], build: Any, per_image: float, row: int, **more: Any) -> Method:
    return Method(tasks, build, per_image, row, 8, is_deep=True, **more)


def _network(
    kind: str, tasks: Any, per_image: float, row: int, needs: Any = None, **params: Any
) -> Method:
    return _deep(tasks, partial(recipes.network, kind, params), per_image, row, needs=needs)


def _baseline(method: str, needs: str | None = None) -> Method:
    return _network("AttributeBaseline", _ATTRIBUTES, 0.1, 802_816, needs, method=method)


METHODS = {
    "chance": Method(TASKS, recipes.chance, 0),
    "calendar": Method(_REGRESS, recipes.calendar, 0, needs="time"),
    "pixels": Method(TASKS, recipes.pixels, 0.002, 12_288),
    "global-ridge": Method(_REGRESS, recipes.global_ridge, 0.005, 49_152),
    "local-regression": Method(_REGRESS, partial(recipes.local_regression, 0), 0.01, 27_648, 4),
    "lr-temporal": Method(
        _REGRESS, partial(recipes.local_regression, 2), 0.02, 82_944, 8, needs="previous"
    ),
    "vlad-aug": _sift("VLAD", 26_112, 6, 0.07),
    "fv": _sift("FisherVector", 40_960, 16, 0.11),
    "fv-sp": _sift("FisherVector", 163_840, 2, 0.11, layouts=("1x1", "3x1")),
    "bovw-aug": _sift("BagOfWords", 4_096, 45, 0.25),
    "alexnet": _network("FineTunedClassifier", _CLASSIFY, 0.02, 8_192, backbone="alexnet"),
    "nin": _network("FineTunedClassifier", _CLASSIFY, 0.02, 2_048, backbone="nin"),
    "vgg16": _network("FineTunedClassifier", _CLASSIFY, 0.16, 8_192, backbone="vgg16"),
    "resnet101": _network("FineTunedClassifier", _CLASSIFY, 0.1, 4_096, backbone="resnet101"),
    "siamesenet": _network("SiameseNet", _CLASSIFY, 0.16, 8_192),
    "sosnet-rand": _network(
        "SoSNetClassifier", _CLASSIFY, 0.02, 8_192, pairing="random", pair_loss="contrastive"
    ),
    "sosnet": _network("SoSNetClassifier", _CLASSIFY, 0.02, 8_192, "pair_id"),
    "cnn": _deep(_REGRESS, recipes.cnn, 0.16, 16_384),
    "transient": _deep(_REGRESS, recipes.transient, 0.02, 16_384, needs="scores"),
    "fc6": _deep(_REGRESS_FIRST, partial(recipes.vgg_layer, "fc6"), 0.16, 16_384),
    "pool4": _deep(_REGRESS_FIRST, partial(recipes.vgg_layer, "pool4"), 0.15, 401_408),
    "sosnet-pool4": _deep(_REGRESS, recipes.sosnet_pool4, 1.5, 802_816),
    "multitask": _baseline("multitask"),
    "cam": _baseline("cam"),
    "stn": _baseline("stn"),
    "part-crops": _baseline("part-crops", "landmarks"),
    "csn": _network("ConceptSharingNetwork", _ATTRIBUTES, 0.1, 802_816),
    "dinov2": _deep(TASKS, recipes.dinov2, 0.09, 3_072),
    "dinov2-centred": _deep(_CLASSIFY, recipes.dinov2_centred, 0.09, 3_072, needs="camera"),
    "thermometer": _deep(_REGRESS, partial(recipes.thermometer, False), 0.2, 800_000),
    "thermometer-date": _deep(
        _REGRESS, partial(recipes.thermometer, True), 0.05, 800_000, needs="time"
    ),
    "csn-ensemble": _deep(_ATTRIBUTES, recipes.csn_ensemble, 0.2, 1_000_192),
}
ALIASES = {
    "best-classifier": "dinov2",
    "best-sunrise": "dinov2-centred",
    "best-temperature": "thermometer",
    "best-temperature-date": "thermometer-date",
    "best-attributes": "csn-ensemble",
}
METHODS |= {alias: METHODS[name] for alias, name in ALIASES.items()}


def find_method(name: str, task: str | None = None) -> Method:
    spelled = name.strip().lower().replace("_", "-")
    if spelled not in METHODS:
        close = get_close_matches(spelled, METHODS, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The methods are {', '.join(METHODS)}."
        raise ValueError(f"There is no method {name!r}. {hint}")
    if task is not None:
        check_choice("task", task, TASKS)
        if task not in METHODS[spelled].tasks:
            raise ValueError(f"{name} is for the task {METHODS[spelled].tasks[0]}, not {task}.")
    return METHODS[spelled]


def make_method(
    name: str,
    task: str | None = None,
    store: StoreLike = None,
    profile: str = "quick",
    **params: Any,
) -> Any:
    """A named method as an unfitted estimator over images.

    `task` is by default that of its paper. A parameter such as `C` or `n_words` goes to every step
    that has it; one such as `svm__C` goes to that step alone.

    >>> make_method("fv", n_words=16, C=1).get_params()["encode__n_words"]
    16
    """
    check_choice("profile", profile, ("quick", "paper"))
    method = find_method(name, task)
    estimator = method.build(Order(task or method.tasks[0], profile))
    if unknown := set_everywhere(estimator, params):
        raise ValueError(f"{name} has no parameter {unknown[0]!r}.")
    set_everywhere(estimator, {"store": store})
    return estimator


def set_everywhere(estimator: Any, params: dict[str, Any]) -> list[str]:
    """Set parameters at any depth, by their own or their full names; return those that none has."""
    unknown = []
    for name, value in params.items():
        head, nested, rest = name.partition("__")
        paths = [it for it in estimator.get_params() if f"__{it}".endswith(f"__{head}")]
        estimator.set_params(**{path + nested + rest: value for path in paths})
        unknown += [] if paths else [name]
    return unknown


def set_weights(estimator: Any, weights: Mapping[str, str]) -> None:
    """Give each backbone that is named in `weights` its file, or "random"."""
    for name, value in estimator.get_params().items():
        if name.endswith("backbone") and value in weights:
            estimator.set_params(**{name.removesuffix("backbone") + "weights": weights[value]})
