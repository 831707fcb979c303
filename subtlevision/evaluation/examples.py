"""The test images that are worth a look: the surest of each class, and the worst mistakes."""

from typing import Any

import numpy as np

from ..datasets import Dataset
from ..methods.explanation import evidence, has_map
from ..tasks import Answers
from .sides import images_to_test

_MISTAKES = 12
_MOST_CLASSES = 16


def worst_mistakes(data: Dataset, rows: np.ndarray, answers: Answers) -> np.ndarray:
    """Places among `rows`, the largest error first."""
    errors = data.kind.errors(data.target[rows], answers)
    order = np.argsort(-errors, kind="stable")
    return order[: min(_MISTAKES, np.count_nonzero(errors))]


def surest_of_each_class(data: Dataset, rows: np.ndarray, answers: Answers) -> np.ndarray:
    """Places among `rows`: for each of the first classes, its most confident right answer."""
    if answers.probabilities is None:
        return np.array([], int)
    confidence = answers.probabilities.max(axis=1)
    places = []
    for label in np.unique(data.target)[:_MOST_CLASSES]:
        right = np.flatnonzero((data.target[rows] == label) & (answers.predictions == label))
        if len(right):
            places.append(right[confidence[right].argmax()])
    return np.array(places, int)


def maps_for_examples(
    model: Any, data: Dataset, rows: np.ndarray, answers: Answers
) -> dict[int, np.ndarray]:
    """The evidence in one fold's examples, among which all folds' examples will be."""
    places = np.union1d(
        worst_mistakes(data, rows, answers), surest_of_each_class(data, rows, answers)
    )
    if not len(places) or not has_map(model):
        return {}
    maps = evidence(model, images_to_test(data, rows[places]))
    return dict(zip(rows[places].tolist(), maps))
