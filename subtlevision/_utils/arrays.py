"""Small steps on rows of features and of scores."""

import numpy as np


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Set each row to unit length, in place. A row of zeros stays so."""
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-30)[:, None]
    return rows


def score_columns(scores: np.ndarray) -> np.ndarray:
    """A column for each class, also where two classes share one score in favour of the second."""
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def best_classes(classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each row's class with the highest score, from a `decision_function` or `predict_proba`."""
    return classes[score_columns(scores).argmax(axis=1)]
