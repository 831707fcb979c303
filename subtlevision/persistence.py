"""Model files: safetensors arrays, and JSON that says how our own classes hold them."""

import json
import os
from importlib import import_module
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from sklearn.utils.validation import check_is_fitted

from . import __version__
from ._utils.files import replacing
from .images import pixel_key
from .store import FeatureStore

FORMAT_VERSION = 1
# The only classes that a file can name. A name never changes, even if its class moves.
_CLASSES = {
    "sklearn.pipeline": "Pipeline",
    ".linear": "LinearSVM LinearNuSVR",
    ".ridge": "Ridge AttributeRidge",
    ".controls": "Pixels ChanceClassifier ChanceRegressor ChanceAttributes",
    ".adaptation": "CameraCentred",
    ".ensemble": "AttributeEnsemble",
    ".encodings": "DenseSIFT FisherVector VLAD BagOfWords",
    ".temperature": "CalendarRegressor FrameAligner LocalRegression PerCamera RangeScaler "
    "Thermometer TransientAttributes",
    ".deepnets": "AttributeBaseline ConceptSharingNetwork ConvDescriptors DeepFeatures "
    "FineTunedClassifier SiameseNet SoSNetClassifier SoSNetRegressor",
    ".deepnets.backbones": "Backbone",
    ".datasets": "Camera",
    ".evaluation.trained": "TrainedModel",
}
_HOMES = {name: home for home, names in _CLASSES.items() for name in names.split()}
# Where things were on the machine that fitted, and training data: prediction needs neither.
_LEFT_OUT = {"store", "images", "scores"}


def save(model: Any, path: str | os.PathLike) -> None:
    """Write a fitted method, or a Pipeline of our estimators, to one file."""
    arrays: dict[str, np.ndarray] = {}
    description = json.dumps(_describe(model, arrays))
    if hasattr(model, "fit"):
        check_is_fitted(model)
    metadata = {"format": "subtlevision", "version": str(FORMAT_VERSION), "written_by": __version__}
    metadata |= {"model": description, "checksum": _checksum(description, arrays)}
    with replacing(path) as temporary:
        try:
            save_file(arrays, temporary, metadata)
        except SafetensorError as error:
            raise OSError(f"{path}: cannot be written ({error}).") from None


def load(path: str | os.PathLike) -> Any:
    """Read what `save` wrote. No code is run from the file."""
    if not os.path.isfile(path):
        raise FileNotFoundError(f"{path}: no such file.")
    try:
        with safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            version = int(metadata["version"]) if metadata["format"] == "subtlevision" else 0
            arrays = {name: file.get_tensor(name) for name in names if version == FORMAT_VERSION}
    except (SafetensorError, KeyError, TypeError, ValueError):
        version = 0
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} is newer than this release: its format version is {version}, and we read up "
            f"to {FORMAT_VERSION}. Upgrade subtlevision."
        )
    if version < 1 or metadata.get("checksum") != _checksum(metadata.get("model", ""), arrays):
        raise ValueError(f"{path} is damaged, or is not a subtlevision model.")
    try:
        return _rebuild(json.loads(metadata["model"]), arrays)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(
            f"{path} holds something that this release cannot load: {error}."
        ) from None


def _checksum(description: str, arrays: dict[str, np.ndarray]) -> str:
    listing = description + "".join(name + pixel_key(arrays[name]) for name in sorted(arrays))
    return pixel_key(np.frombuffer(listing.encode(), np.uint8))


def _class(name: str) -> type:
    return getattr(import_module(_HOMES[name], __package__), name)


def _describe(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, FeatureStore | np.random.RandomState):
        return None
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return {"values": _describe(value.tolist(), arrays), "is_text": value.dtype.kind == "U"}
        name = next((name for name, it in arrays.items() if it is value), str(len(arrays)))
        arrays[name] = np.require(value, requirements="C")  # safetensors scrambles other layouts.
        return {"array": name}
    if isinstance(value, list | range):
        return [_describe(entry, arrays) for entry in value]
    if isinstance(value, tuple):
        return {"tuple": _describe(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [_describe(list(entry), arrays) for entry in value.items()]}
    kind = type(value)
    if kind.__name__ not in _HOMES or kind is not _class(kind.__name__):
        raise TypeError(
            f"Cannot save a {kind.__name__} (from {kind.__module__}): a model file holds only "
            "subtlevision's own classes and named backbones. Use pickle for others."
        )
    state = {name: it for name, it in vars(value).items() if not name.startswith("_")}
    state = {
        name: None if name in _LEFT_OUT else _describe(it, arrays) for name, it in state.items()
    }
    return {"class": kind.__name__, "state": state}


def _rebuild(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case list():
            return [_rebuild(entry, arrays) for entry in value]
        case {"array": name}:
            return arrays[name]
        case {"values": values, "is_text": is_text}:
            return np.array(_rebuild(values, arrays), str if is_text else object)
        case {"tuple": entries}:
            return tuple(_rebuild(entries, arrays))
        case {"dict": entries}:
            return dict(_rebuild(entries, arrays))
        case {"class": name, "state": state}:
            kind = _class(name)
            instance: Any = object.__new__(kind)
            if name == "Pipeline":  # Its other parameters differ between scikit-learn's releases.
                return kind(_rebuild(state["steps"], arrays))
            if hidden := [
                field
                for field in state
                if field.startswith("_") or callable(getattr(kind, field, None))
            ]:
                raise ValueError(f"the field {hidden[0]!r}")
            vars(instance).update({field: _rebuild(it, arrays) for field, it in state.items()})
            return instance
    return value
