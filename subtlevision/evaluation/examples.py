"""The test images that are worth a look: the surest of each class, and the worst mistakes."""

from typing import Any

import numpy as np

from ..datasets import Dataset
from ..methods.explanation import evidence, has_map
from ..tasks import Answers
from .sides import images_to_test
from .splits import Split

_MISTAKES = 12
_MOST_CLASSES = 16


def worst_mistakes(data: Dataset, split: Split, rows: np.ndarray, answers: Answers) -> np.ndarray:
    """Places among `rows`, the largest error first."""
    errors = data.kind.errors(data.target[rows], answers)
    order = np.argsort(-errors, kind="stable")[: np.count_nonzero(errors)]
    return order[without_repeats(split, rows[order])][:_MISTAKES]


def without_repeats(split: Split, rows: np.ndarray) -> np.ndarray:
    """The places among `rows` of the first of each look-alike set, to show no object twice."""
    if split.look_alikes is None:
        return np.arange(len(rows))
    _, firsts = np.unique(split.look_alikes.sets[rows], return_index=True)
    return np.sort(firsts)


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
    model: Any, data: Dataset, split: Split, rows: np.ndarray, answers: Answers
) -> dict[int, np.ndarray]:
    """The evidence in one fold's examples, among which all folds' examples will be."""
    places = np.union1d(
        worst_mistakes(data, split, rows, answers), surest_of_each_class(data, rows, answers)
    )
    if not len(places) or not has_map(model):
        return {}
    maps = evidence(model, images_to_test(data, rows[places]))
    return dict(zip(rows[places].tolist(), maps))
