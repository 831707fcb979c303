"""Labels that are many attributes, each present, absent or unknown."""

from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._utils.validation import check_marks
from ..base import AttributeMixin
from ..controls import ChanceAttributes
from ..intervals import Jackknife, Score, mean_of
from ..ridge import AttributeRidge
from .task import OVERALL, Answers, Head, Metric, Scores, Task

_ENOUGH_POSITIVES = 10


class Attributes(Task):
    """A column of marks for each attribute, ranked by mean average precision."""

    name = "attributes"
    metric = Metric("map", "Mean average precision, %")
    part = "attribute"
    part_metric = "ap"
    head = Head(lambda scale: [("ridge", AttributeRidge())])
    most_bins = 200

    def check_labels(self, images: Sized, labels: Any, attributes: Sized | None) -> np.ndarray:
        return check_marks(images, labels, None if attributes is None else len(attributes))

    def count_labels(self, labels: np.ndarray) -> str:
        return f"{labels.shape[1]} attributes"

    def chance(self, target: np.ndarray | None = None) -> ChanceAttributes:
        return ChanceAttributes()

    def answer(self, model: Any, X: Any, classes: np.ndarray | None) -> Answers:
        return Answers(np.asarray(model.predict_proba(X)))

    def is_served_by(self, model: Any) -> bool:
        return isinstance(model[-1] if isinstance(model, Pipeline) else model, AttributeMixin)

    def tabulate(self, model: Any, X: Any, attributes: Sequence[str]) -> pd.DataFrame:
        scores = model.predict_proba(X)
        names = np.array(attributes or _own_names(model) or range(scores.shape[1]), str)
        table = pd.DataFrame(scores, columns=[f"score_{name}" for name in names])
        table.insert(0, "prediction", [";".join(names[row > 0.5]) for row in scores])
        return table

    def predicted_labels(self, model: Any, X: Any) -> Sequence[Any]:
        columns = model.predict_proba(X).argmax(axis=1).tolist()
        names = _own_names(model)
        return [names[column] for column in columns] if names else columns

    def score(self, truth: np.ndarray, predictions: np.ndarray, sample: Jackknife) -> Scores:
        least = _least_positives(truth)
        scores: Scores = {}
        accuracies = []
        for column, (marks, guesses) in enumerate(zip(truth.T, predictions.T)):
            rows = np.flatnonzero(marks >= 0)
            if np.isnan(guesses).any() or not len(rows):
                continue
            known = sample.of(rows)
            right = known.sum((guesses[rows] > 0.5) == marks[rows])
            accuracies.append(known.score(100 * right / known.sum(1), "percent", len(rows)))
            if marks[rows].sum() >= least:
                precision = _average_precision(marks[rows], guesses[rows], known)
                scores[str(column)] = {"ap": precision, "accuracy": accuracies[-1]}
        if np.isnan(predictions).any():  # A method for some attributes has no overall score.
            return scores
        overall = {
            "map": mean_of([each["ap"] for each in scores.values()], are_independent=True),
            "accuracy": mean_of(accuracies, are_independent=True),
        }
        return {OVERALL: overall, **scores}

    def expected_by_chance(self, truth: np.ndarray, scores: Scores) -> Scores:
        expected = {}
        for column, metrics in scores.items():
            if column != OVERALL:
                value = _random_precision(truth[:, int(column)])
                expected[column] = metrics | {"ap": metrics["ap"].exactly(value)}
        mean = mean_of([metrics["ap"] for metrics in expected.values()])
        return {OVERALL: scores[OVERALL] | {"map": mean}, **expected}

    def notes(self, truth: np.ndarray, names: Callable[[], list[str]]) -> list[str]:
        least = _least_positives(truth)
        positives = (truth == 1).sum(axis=0)
        rare = [name for name, count in zip(names(), positives) if count < least]
        if not rare:
            return []
        lack = f"fewer than {least} positives" if least > 1 else "no positives"
        return [
            f"The mean is over {len(positives) - len(rare)} of {len(positives)} attributes. "
            f"Left out, with {lack} in the test images: {', '.join(rare)}."
        ]

    def errors(self, truth: np.ndarray, answers: Answers) -> np.ndarray:
        return np.nan_to_num(np.abs(answers.predictions - truth)).max(axis=1)

    def caption(self, truth: Any, prediction: Any, names: Callable[[], list[str]]) -> str:
        worst = np.nanargmax(np.abs(prediction - truth))
        return f"true: {names()[worst]} = {truth[worst]:.0f}\npredicted: {prediction[worst]:.2f}"


def _own_names(model: Any) -> list[str]:
    """A network knows its attributes by name. A ridge knows only their columns."""
    return ["::".join(attribute) for attribute in getattr(model, "attributes_", [])]


def _least_positives(truth: np.ndarray) -> int:
    """How many an attribute needs to be scored: fewer, if most have few."""
    positives = (truth == 1).sum(axis=0)
    if not positives.any():
        raise ValueError("No attribute has a positive among the test images.")
    return _ENOUGH_POSITIVES if np.median(positives) >= _ENOUGH_POSITIVES else 1


def _average_precision(marks: np.ndarray, guesses: np.ndarray, sample: Jackknife) -> Score:
    """Average precision, as scikit-learn defines it."""
    thresholds = np.unique(-guesses[marks == 1])
    steps = np.searchsorted(thresholds, -guesses)
    hits = sample.sums(marks, steps)[:, : len(thresholds)]
    calls = sample.sums(1, steps)[:, : len(thresholds)]
    precisions = hits.cumsum(axis=1) / np.maximum(calls.cumsum(axis=1), 1)
    values = 100 * (hits * precisions).sum(axis=1) / hits.sum(axis=1)
    return sample.score(values, "percent", trials=len(marks))


def _random_precision(marks: np.ndarray) -> float:
    """The mean average precision of a random order, which exceeds the share of positives.

    >>> _random_precision(np.array([1, 0]))
    75.0
    """
    count = int(np.count_nonzero(marks >= 0))
    others_positive = (np.count_nonzero(marks == 1) - 1) / max(count - 1, 1)
    harmonic = np.sum(1 / np.arange(1, count + 1))
    return float(100 * (harmonic + others_positive * (count - harmonic)) / count)
