"""Values as JSON and arrays: how model files and the store hold data without holding code."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

type Arrays = dict[str, np.ndarray]


def _refuse(value: Any, arrays: Arrays) -> NoReturn:
    raise TypeError(f"A {type(value).__name__} is neither an array nor a plain value.")


def describe(value: Any, arrays: Arrays, other: Callable[[Any, Arrays], Any] = _refuse) -> Any:
    """A value in JSON's types. Its numeric arrays are added to `arrays`, and named.

    `other` describes whatever is no number, text, array, list, tuple or dict.

    >>> describe((1, np.zeros(2)), arrays={})
    {'tuple': [1, {'array': '0'}]}
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"array": _add(value, arrays)}
    if isinstance(value, np.ndarray):
        return {
            "values": describe(value.tolist(), arrays, other),
            "is_text": value.dtype.kind == "U",
        }
    if isinstance(value, list | range):
        return [describe(entry, arrays, other) for entry in value]
    if isinstance(value, tuple):
        return {"tuple": describe(list(value), arrays, other)}
    if isinstance(value, dict):
        return {"dict": [describe(list(entry), arrays, other) for entry in value.items()]}
    return other(value, arrays)


def rebuild(description: Any, arrays: Arrays, other: Callable[[Any, Arrays], Any] = _refuse) -> Any:
    """The reverse of `describe`. `other` gets each JSON object that is not one of its own."""
    match description:
        case list():
            return [rebuild(entry, arrays, other) for entry in description]
        case {"array": name}:
            return arrays[name]
        case {"values": values, "is_text": is_text}:
            return np.array(rebuild(values, arrays, other), str if is_text else object)
        case {"tuple": entries}:
            return tuple(rebuild(entries, arrays, other))
        case {"dict": entries}:
            return dict(rebuild(entries, arrays, other))
        case dict():
            return other(description, arrays)
    return description


def _add(array: np.ndarray, arrays: Arrays) -> str:
    name = next((name for name, known in arrays.items() if known is array), str(len(arrays)))
    arrays[name] = np.require(array, requirements="C")  # safetensors scrambles other layouts.
    return name
