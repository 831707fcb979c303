"""Reaching the estimators inside an estimator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from ..base import ImageEstimator
from ..store import FeatureStore, StoreLike

_UNSHOWN = ("store", "attributes")
_TEMPORARY_BYTES = 4 * 10**9
_LONGEST_VALUE = 40  # characters


def paths_to(estimator: Any, name: str) -> list[str]:
    """The full names, such as "svm__C", of a parameter wherever an estimator has it."""
    known = estimator.get_params() if isinstance(estimator, BaseEstimator) else {}
    return [path for path in known if path.split("__")[-1] == name]


def set_everywhere(estimator: Any, params: Mapping[str, Any]) -> list[str]:
    """Set parameters at any depth, by their own or their full names; return those that none has."""
    unknown = []
    for name, value in params.items():
        outer, *inner = name.split("__")
        paths = ["__".join([path, *inner]) for path in paths_to(estimator, outer)]
        if paths:
            estimator.set_params(**dict.fromkeys(paths, value))
        else:
            unknown.append(name)
    return unknown


def parts_of(model: Any) -> Iterator[BaseEstimator]:
    """A model and every estimator inside it, those that `fit` made too."""
    if isinstance(model, BaseEstimator):
        yield model
        yield from parts_of(vars(model))
    elif isinstance(model, dict):
        yield from parts_of(list(model.values()))
    elif isinstance(model, list | tuple):
        for part in model:
            yield from parts_of(part)


def parts_with(model: Any, parameter: str) -> list[BaseEstimator]:
    """The estimators in a model that have a parameter themselves."""
    return [part for part in parts_of(model) if parameter in part.get_params(deep=False)]


@contextmanager
def using_store(model: Any, store: StoreLike) -> Iterator[None]:
    """Give a fitted model another store for a while."""
    earlier = [(part, part.store) for part in parts_with(model, "store")]
    for part, _ in earlier:
        part.store = store
    try:
        yield
    finally:
        for part, own in earlier:
            part.store = own


@contextmanager
def store_or_temporary(store: StoreLike) -> Iterator[StoreLike]:
    """The store, or in place of None a small one that is deleted afterwards."""
    if store is not None:
        yield store
        return
    with TemporaryDirectory() as folder:
        yield FeatureStore(folder, max_bytes=_TEMPORARY_BYTES)


def facts_of(model: Any, name: str) -> list[str]:
    """What the parts of a fitted model state as their "weights" or their "size"."""
    parts = [part for part in parts_of(model) if isinstance(part, ImageEstimator)]
    stated = [part.facts() for part in parts if _is_fitted(part)]
    return list(dict.fromkeys(facts[name] for facts in stated if name in facts))


def _is_fitted(part: BaseEstimator) -> bool:
    """A part that `fit` cloned is also there as it was given."""
    return any(name.endswith("_") for name in vars(part))


def describe(estimator: Any) -> str:
    """An estimator with all of its parameters, in one line."""
    if isinstance(estimator, Pipeline):
        return " → ".join(describe(step) for _, step in estimator.steps)
    if not isinstance(estimator, BaseEstimator):
        return repr(estimator)[:_LONGEST_VALUE]
    params = estimator.get_params(deep=False)
    shown = [f"{name}={describe(value)}" for name, value in params.items() if name not in _UNSHOWN]
    return f"{type(estimator).__name__}({', '.join(shown)})"
