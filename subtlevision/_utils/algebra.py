"""Products of wide float32 matrices in float64, made in pieces so that no copy is held."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

FLOATS = [np.float64, np.float32]  # Anything else becomes the first.
_COLUMNS_AT_ONCE = 2048
_VALUES_AT_ONCE = 2**20


def apply_weights(model: Any, X: Any) -> np.ndarray:
    """`X @ coef_.T + intercept_`, in float64 so that a row's score does not depend on its batch."""
    check_is_fitted(model)
    X = validate_data(model, X, dtype=FLOATS, reset=False)
    weights = model.coef_.T.astype(float)
    step = max(1, _VALUES_AT_ONCE // X.shape[1])
    pieces = [X[start : start + step] @ weights for start in range(0, len(X), step)]
    return np.concatenate(pieces) + model.intercept_


def mean_row(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _combine_rows(weights / weights.sum(), X)


def centred_gram(X: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The Gram matrix of `X - mean`."""
    gram = np.zeros((len(X), len(X)))
    for columns in _column_blocks(X):
        centred = X[:, columns] - mean[columns]
        gram += centred @ centred.T
    return gram


def weights_from_duals(duals: np.ndarray, X: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """`duals @ (X - mean)`."""
    return _combine_rows(duals, X) - duals.sum(axis=-1, keepdims=True) * mean


def _combine_rows(factors: np.ndarray, X: np.ndarray) -> np.ndarray:
    return np.concatenate([factors @ X[:, columns] for columns in _column_blocks(X)], axis=-1)


def _column_blocks(X: np.ndarray) -> Iterator[slice]:
    starts = range(0, X.shape[1], _COLUMNS_AT_ONCE)
    return (slice(start, start + _COLUMNS_AT_ONCE) for start in starts)
