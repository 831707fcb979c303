"""Labels that are classes."""

from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import precision_recall_curve
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d

from .._utils.arrays import best_classes, score_columns
from .._utils.validation import check_lengths, encode_classes
from ..base import ImageEstimator
from ..controls import ChanceClassifier
from ..intervals import Jackknife
from ..linear import LinearSVM
from .task import OVERALL, Answers, Figures, Grid, Head, Metric, Plot, Scores, Task

_MOST_LISTED = 20
_MOST_IN_CONFUSION = 40
_MOST_CURVES = 8
_CONFIDENCE_BINS = 10


class Classification(Task):
    """One class for each image, ranked by mean class accuracy."""

    name = "classify"
    metric = Metric("macc", "Mean class accuracy, %")
    part_metric = "macc"
    head = Head(lambda scale: [("svm", LinearSVM())], Grid("C", (1, 10, 100)))

    def check_labels(self, images: Sized, labels: Any, attributes: Sized | None) -> np.ndarray:
        check_lengths(images, labels)
        return column_or_1d(labels)

    def check_learnable(self, target: np.ndarray) -> None:
        encode_classes(target, target)

    def count_labels(self, labels: np.ndarray) -> str:
        return f"{len(np.unique(labels))} classes"

    def describe_labels(self, labels: np.ndarray) -> str:
        classes, counts = np.unique(labels, return_counts=True)
        listed = [f"{name} {count:,}" for name, count in zip(classes, counts)][:_MOST_LISTED]
        if len(classes) > _MOST_LISTED:
            rest = counts[_MOST_LISTED:]
            listed.append(f"and {len(rest):,} more with {rest.min():,} to {rest.max():,} each")
        return f"Classes: {', '.join(listed)}."

    def classes(self, target: np.ndarray) -> np.ndarray:
        return np.unique(target)

    def chance(self, target: np.ndarray | None = None) -> ChanceClassifier:
        if target is None:
            return ChanceClassifier()
        classes, counts = np.unique(target, return_counts=True)
        return ChanceClassifier(shares=dict(zip(classes.tolist(), counts / len(target))))

    def answer(self, model: Any, X: Any, classes: np.ndarray | None) -> Answers:
        assert classes is not None
        if not hasattr(model, "predict_proba"):  # scikit-learn's way to ask
            return Answers(np.asarray(model.predict(X)))
        own = np.asarray(model.predict_proba(X))
        known = np.asarray(getattr(model, "classes_", classes))
        probabilities = np.zeros((len(X), len(classes)))  # A fold may lack a class.
        probabilities[:, np.searchsorted(classes, known)] = own
        predictions = best_classes(known, own) if _predicts_likeliest(model) else model.predict(X)
        return Answers(np.asarray(predictions), probabilities)

    def is_served_by(self, model: Any) -> bool:
        return is_classifier(model)

    def tabulate(self, model: Any, X: Any, attributes: Sequence[str]) -> pd.DataFrame:
        answers = self.answer(model, X, model.classes_)
        scores = answers.probabilities
        if scores is None:
            scores = score_columns(model.decision_function(X))
        table = pd.DataFrame(scores, columns=[f"score_{name}" for name in model.classes_])
        table.insert(0, "prediction", answers.predictions)
        if answers.probabilities is not None:
            table["confidence"] = answers.probability_of(answers.predictions, model.classes_)
        return table

    def score(self, truth: np.ndarray, predictions: np.ndarray, sample: Jackknife) -> Scores:
        classes, labels, sizes = np.unique(truth, return_inverse=True, return_counts=True)
        right = sample.sums(predictions == truth, labels)
        counts = sample.sums(1, labels)
        recalls = 100 * right / counts
        mean_recall = np.nansum(recalls, axis=1) / np.count_nonzero(counts, axis=1)
        accuracy = 100 * right.sum(axis=1) / counts.sum(axis=1)
        metrics = {
            "macc": sample.score(mean_recall, "percent", sample.trials(labels, 1 / sizes[labels])),
            "accuracy": sample.score(accuracy, "percent", _trials_alike(sample, labels)),
        }
        for label, name in enumerate(classes.tolist()):
            rows = np.flatnonzero(labels == label)
            trials = _trials_alike(sample.of(rows), np.zeros_like(rows))
            metrics[f"recall_{name}"] = sample.score(recalls[:, label], "percent", trials)
        return {OVERALL: metrics}

    def expected_by_chance(self, truth: np.ndarray, scores: Scores) -> Scores:
        expected = scores[OVERALL]["macc"].exactly(100 / len(np.unique(truth)))
        return scores | {OVERALL: scores[OVERALL] | {"macc": expected}}

    def errors(self, truth: np.ndarray, answers: Answers) -> np.ndarray:
        confidence = 1.0 if answers.probabilities is None else answers.probabilities.max(axis=1)
        return (answers.predictions != truth) * confidence

    def caption(self, truth: Any, prediction: Any, names: Callable[[], list[str]]) -> str:
        return f"true: {truth}\npredicted: {prediction}"

    def figures(self, truth: np.ndarray, answers: Answers, classes: np.ndarray | None) -> Figures:
        assert classes is not None
        confusion = None
        if len(classes) <= _MOST_IN_CONFUSION:
            confusion = pd.crosstab(truth, answers.predictions)
            confusion = confusion.reindex(columns=classes, fill_value=0)
        if answers.probabilities is None:
            return Figures(confusion=confusion)
        curves = _precision_recall(truth, answers.probabilities, classes)
        reliability = _reliability(answers.probabilities.max(axis=1), answers.predictions == truth)
        return Figures([curves, reliability], confusion)


def _predicts_likeliest(model: Any) -> bool:
    """Our own classifiers promise to, which saves encoding the images again for `predict`."""
    last = model[-1] if isinstance(model, Pipeline) else model
    return isinstance(last, ImageEstimator | LinearSVM)


def _trials_alike(sample: Jackknife, labels: np.ndarray) -> float:
    return sample.trials(labels, np.ones(len(labels)))


def _precision_recall(truth: np.ndarray, probabilities: np.ndarray, classes: np.ndarray) -> Plot:
    """A curve for each class, or for the hardest of many."""
    curves = {}
    areas = {}
    for name, scores in zip(classes, probabilities.T):
        if (truth == name).any():
            precision, recall, _ = precision_recall_curve(truth == name, scores)
            curves[str(name)] = (recall, precision)
            areas[str(name)] = -np.sum(np.diff(recall) * precision[:-1])
    hardest = sorted(areas, key=areas.__getitem__)[:_MOST_CURVES]
    title = "Precision and recall"
    if len(curves) > len(hardest):
        title += f" of the {len(hardest)} hardest classes"
    shown = {name: curves[name] for name in sorted(hardest)}
    return Plot(title, "recall", "precision", shown, limits=(0, 1))


def _reliability(confidence: np.ndarray, is_right: np.ndarray) -> Plot:
    stated, observed, _ = _by_confidence(confidence, is_right)
    title = f"Reliability: calibration error {calibration_error(confidence, is_right):.3f}"
    series = {"": (stated, observed)}
    return Plot(title, "confidence", "share right", series, "line and points", True, limits=(0, 1))


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equal ranges of confidence."""
    stated, observed, counts = _by_confidence(confidence, is_right)
    return float(np.average(np.abs(stated - observed), weights=counts))


def _by_confidence(confidence: np.ndarray, is_right: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean confidence, the share right and the count, in each range that has images."""
    ranges = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    _, ranges, counts = np.unique(ranges, return_inverse=True, return_counts=True)
    return np.bincount(ranges, confidence) / counts, np.bincount(ranges, is_right) / counts, counts
