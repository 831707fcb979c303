"""An instance as its class's name and its public fields, and back, from any format version."""

import os
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline

from .._utils.plain import Arrays, describe, rebuild
from ..store import FeatureStore
from .classes import SCIKIT_LEARN, class_named, name_of

# Where things were on the machine that fitted, and training data: prediction needs neither.
_LEFT_OUT = {"store", "images", "scores"}
_NEEDED_THOUGH_PRIVATE = {"_label_binarizer"}  # by scikit-learn's ridge classifiers
# What each version added, with the values under which an older file answers as it always did.
# A new field needs no entry if its default, which the class itself holds, does that.
_ADDED_IN: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "LinearSVM": {"calibrate": False},
        "FineTunedClassifier": {"calibrate": False},
        "SiameseNet": {"calibrate": False},
        "SoSNetClassifier": {"calibrate": False},
        "ChanceClassifier": {"drawn_share": 1.0},
        "LinearNuSVR": {"unit_free": False},
        "TrainedModel": {"notes": ()},
    },
}


def describe_object(value: Any, arrays: Arrays) -> Any:
    """Describe what is no plain value."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, FeatureStore | np.random.RandomState):
        return None
    name = name_of(type(value))
    state = {
        field: None if field in _LEFT_OUT else describe(content, arrays, describe_object)
        for field, content in vars(value).items()
        if _is_kept(field)
    }
    return {"class": name, "state": state}


def rebuild_object(version: int, description: Any, arrays: Arrays) -> Any:
    """The reverse of `describe_object`, for a file of this version."""
    name = description["class"]
    kind = class_named(name)
    nested = partial(rebuild_object, version)
    state = {field: rebuild(each, arrays, nested) for field, each in description["state"].items()}
    if issubclass(kind, Pipeline):  # Its other parameters differ between scikit-learn's releases.
        return kind(state["steps"])
    for field in state:
        if not _is_kept(field) or callable(getattr(kind, field, None)):
            raise ValueError(f"the field {field!r}")
    instance = _blank(name, kind)
    for later, additions in _ADDED_IN.items():
        if later > version:
            vars(instance).update(additions.get(name, {}))
    vars(instance).update(state)
    return instance


def _is_kept(field: str) -> bool:
    return not field.startswith("_") or field in _NEEDED_THOUGH_PRIVATE


def _blank(name: str, kind: type) -> Any:
    """An instance to fill. scikit-learn's get its defaults, for parameters that are newer."""
    if kind is FeatureUnion:
        return FeatureUnion([])
    return kind() if name.startswith(SCIKIT_LEARN) else object.__new__(kind)
