"""The container: a version, a checksum, a description and its arrays."""

import json
import os
from functools import partial
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .. import __version__
from .._utils.files import replacing
from .._utils.plain import Arrays, describe, rebuild
from ..images import pixel_key
from .objects import describe_object, rebuild_object

FORMAT_VERSION = 2
_FORMAT_NAME = "subtlevision"


def save(model: Any, path: str | os.PathLike) -> None:
    """Write a fitted model to one file, with all that prediction needs.

    Parameters
    ----------
    model : fitted estimator or TrainedModel
        Made of this package's classes, registered ones, and scikit-learn's pipelines, unions,
        scalers and linear models.
    path : path
        It is replaced only once the new file is whole.
    """
    arrays: Arrays = {}
    description = json.dumps(describe(model, arrays, describe_object))
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    metadata = {
        "format": _FORMAT_NAME,
        "version": str(FORMAT_VERSION),
        "written_by": __version__,
        "model": description,
        "checksum": _checksum(description, arrays),
    }
    with replacing(path) as temporary:
        try:
            save_file(arrays, temporary, metadata)
        except SafetensorError as error:
            raise OSError(f"{path}: cannot be written ({error}).") from None


def load(path: str | os.PathLike) -> Any:
    """Read what `save` or `subtlevision train` wrote. No code is run from the file.

    Parameters
    ----------
    path : path
        A file from this release or any earlier one.

    Returns
    -------
    fitted estimator or TrainedModel
    """
    if not os.path.isfile(path):
        raise FileNotFoundError(f"{path}: no such file.")
    damaged = ValueError(f"{path} is damaged, or is not a subtlevision model.")
    version = _version(path)
    if version is None:
        raise damaged
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} is newer than this release: its format version is {version}, and we read up "
            f"to {FORMAT_VERSION}. Upgrade subtlevision."
        )
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if metadata.get("checksum") != _checksum(metadata.get("model", ""), arrays):
        raise damaged
    try:
        return rebuild(json.loads(metadata["model"]), arrays, partial(rebuild_object, version))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} holds what this release cannot load: {error}.") from None


def check_classes(estimator: Any) -> None:
    """Refuse an estimator that `save` would refuse, before the time to fit it is spent."""
    describe(estimator, {}, describe_object)


def is_model_file(path: str | os.PathLike) -> bool:
    """Whether `save` wrote a file."""
    return _version(path) is not None


def _version(path: str | os.PathLike) -> int | None:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
        return int(metadata["version"]) if metadata["format"] == _FORMAT_NAME else None
    except SafetensorError, KeyError, TypeError, ValueError:
        return None


def _checksum(description: str, arrays: Arrays) -> str:
    listing = description + "".join(name + pixel_key(arrays[name]) for name in sorted(arrays))
    return pixel_key(np.frombuffer(listing.encode(), np.uint8))
