"""What differs between classes and numbers: the loss, and the linear model of whole images."""

import warnings
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from ..._utils.arrays import score_columns
from ...ridge import Solution, solve_ridge
from ..training.folds import NO_FOLD
from ..training.objectives import Objective, Softmax, SquareError

_PENALTY = 0.01  # for rows of unit length
_WEIGHT_DEVIATION = 3.0  # of the prior on a source's weight, for scores with a deviation of 1
_OFFSETS_DEVIATION = 2.0  # shared among the outputs, so that many cannot fit the noise
_LEAST_FIRST_WEIGHT = 1e-3  # Where nothing helps, images are still put in some order.


class Blend(NamedTuple):
    """Sources of scores, weighed on held-out images."""

    weights: np.ndarray
    offsets: np.ndarray  # for each output
    shares: np.ndarray  # how much of the sum's spread each source gives
    loss: float  # as a share of the loss of knowing nothing


class Goal(ABC):
    """`targets` and `folds` have an entry for each image."""

    outputs: int
    objective: Objective

    def __init__(self, targets: np.ndarray, folds: np.ndarray) -> None:
        self.targets = targets
        self.folds = folds
        self.is_judged = folds != NO_FOLD

    @abstractmethod
    def fit_linear(self, rows: np.ndarray) -> Solution:
        """A linear model of all the rows, and each row's scores when its fold is left out."""

    @abstractmethod
    def _loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed loss of the judged images' scores, and its slope by each."""

    def _centred(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def blend(self, sources: list[np.ndarray]) -> Blend:
        """The likeliest weights, none negative, for a sum of held-out scores."""
        if not self.is_judged.any():
            equal = np.full(len(sources), 1 / len(sources))
            return Blend(equal, np.zeros(self.outputs), equal, loss=0.0)
        scores = np.stack([self._centred(source[self.is_judged]) for source in sources], axis=-1)
        spreads = np.sqrt(np.square(scores, dtype=float).mean(axis=(0, 1))).clip(min=1e-12)
        scores = scores / spreads

        count = len(sources)
        deviations = np.repeat(
            [_WEIGHT_DEVIATION, _OFFSETS_DEVIATION / self.outputs], [count, self.outputs]
        )

        def with_prior(point: np.ndarray) -> tuple[float, np.ndarray]:
            loss, slopes = self._loss(scores @ point[:count] + point[count:])
            gradient = np.append(np.tensordot(slopes, scores, axes=2), slopes.sum(axis=0))
            pull = point / deviations**2
            return loss + pull @ point / 2, gradient + pull

        least = np.repeat([_LEAST_FIRST_WEIGHT, 0, -np.inf], [1, count - 1, self.outputs])
        start = np.repeat([1.0, 0.0], [count, self.outputs])
        best = minimize(with_prior, start, jac=True, method="L-BFGS-B", bounds=Bounds(least)).x
        weights, offsets = np.split(best, [count])
        loss, _ = self._loss(scores @ weights + offsets)
        uninformed, _ = self._loss(np.zeros(scores.shape[:2]))
        return Blend(weights / spreads, offsets, weights / weights.sum(), loss / (uninformed or 1))


class Classes(Goal):
    """Every class weighs the same, however rare."""

    def __init__(self, targets: np.ndarray, folds: np.ndarray) -> None:
        super().__init__(targets, folds)
        counts = np.bincount(targets)
        self.outputs = len(counts)
        self.costs = counts.mean() / counts
        self.objective = Softmax(targets, self.costs)

    def fit_linear(self, rows: np.ndarray) -> Solution:
        held_out = np.full((len(rows), self.outputs), np.nan)
        for fold in np.unique(self.folds[self.is_judged]):
            is_held = self.folds == fold
            weights, intercepts = self._logistic(rows[~is_held], self.targets[~is_held])
            held_out[is_held] = rows[is_held] @ weights.T + intercepts
        return Solution(*self._logistic(rows, self.targets), held_out)

    def _logistic(self, rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(alpha=_PENALTY, class_weight="balanced").fit(rows, labels)
        if self.outputs > 2:
            return model.coef_, model.intercept_
        return score_columns(model.coef_[0] / 2).T, score_columns(model.intercept_ / 2)[0]

    def _centred(self, scores: np.ndarray) -> np.ndarray:
        return scores - scores.mean(axis=1, keepdims=True)

    def _loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        labels = self.targets[self.is_judged]
        costs = self.costs[labels]
        is_true = labels[:, None] == np.arange(self.outputs)
        logs = log_softmax(scores, axis=1)
        return -costs @ logs[is_true], costs[:, None] * (np.exp(logs) - is_true)


class Numbers(Goal):
    """For standardised targets."""

    outputs = 1

    def __init__(self, targets: np.ndarray, folds: np.ndarray) -> None:
        super().__init__(targets, folds)
        self.objective = SquareError(targets)

    def fit_linear(self, rows: np.ndarray) -> Solution:
        return solve_ridge(rows, self.targets[:, None].astype(float), self.folds)

    def _loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        errors = scores - self.targets[self.is_judged, None]
        return float(np.square(errors).sum() / 2), errors
