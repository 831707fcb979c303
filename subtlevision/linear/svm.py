"""A linear support vector classifier, with thresholds and probabilities from held-out scores."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.algebra import FLOATS, apply_weights
from .._utils.arrays import best_classes, score_columns
from .._utils.parallel import in_threads, thread_count
from .._utils.partitions import number_groups
from .._utils.roles import LinearHead, TakesGroups
from .._utils.validation import check_count, check_positive, check_weights, encode_classes
from ..base import parameters
from ..calibration import FOLD_COUNT, fit_offsets, fit_sharpness, probabilities
from ..folds import held_out_folds
from ._kernels.descent import descend

_LARGEST_GRAM = 16_384  # samples: 1 GB in float32
_HELD_OUT_TOLERANCE = 0.02  # Far below the spread of held-out scores.


class _Solution(NamedTuple):
    duals: np.ndarray  # (machines, samples)
    scores: np.ndarray  # likewise
    passes: int


class _Machines:
    """One machine for each class, or one for two classes, on rows that every fold shares."""

    def __init__(self, X: np.ndarray, labels: np.ndarray, max_iter: int) -> None:
        self.max_iter = int(max_iter)
        self.is_gram = len(X) <= min(X.shape[1], _LARGEST_GRAM)
        self.rows = (X @ X.T if self.is_gram else X).view()
        self.rows.flags.writeable = False  # One compiled version then serves every array.
        positives = np.unique(labels)
        if len(positives) == 2:
            positives = positives[1:]
        self.signs = np.where(labels == positives[:, None], 1.0, -1.0)

    def solve(self, costs: np.ndarray, tol: float) -> _Solution:
        def solve_one(signs: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
            return descend(self.rows, self.is_gram, signs, costs, float(tol), self.max_iter)

        threads = min(thread_count(), len(self.signs))
        duals, scores, passes = zip(*in_threads(solve_one, self.signs, threads))
        return _Solution(np.array(duals), np.array(scores), max(passes))


@parameters
class LinearSVM(ClassifierMixin, TakesGroups, LinearHead, BaseEstimator):
    """A one-vs-rest hinge SVM by dual coordinate descent, which never copies float features.

    Where features outnumber samples it works on one Gram matrix for all classes and folds. As in
    LIBLINEAR and VLFeat, the intercept is the weight of a constant feature of 1.

    Parameters
    ----------
    C : float
        The cost of a margin violation.
    class_weight : dict, "balanced" or None
        A factor on each class's C. "balanced" gives every class the same total. A dict also says
        how much each class's accuracy counts.
    tol : float
        The largest violation of the optimality conditions at which to stop.
    max_iter : int
        The most work, in passes over all samples.
    calibrate : bool
        Whether to score five held-out folds, and from them to fit `predict_proba` and to move the
        intercepts for mean class accuracy. With classes of one size they do not move. False gives
        LIBLINEAR's machine for the same class weights.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
    sharpness_ : ndarray of shape (n_classes,)
        With `calibrate`: what turns scores into probabilities.
    n_iter_ : int
        The most passes that any class took.

    Examples
    --------
    >>> LinearSVM().fit([[0.0], [1.0]], ["dawn", "dusk"]).predict([[0.9]]).tolist()
    ['dusk']
    """

    C: float = 10
    class_weight: Any = "balanced"
    _: KW_ONLY
    tol: float = 1e-3
    max_iter: int = 10_000
    calibrate: bool = True

    __metadata_request__fit: ClassVar = {"groups": True}

    @property
    def uses_groups(self) -> bool:
        """Only calibration holds rows out."""
        return self.calibrate

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit a machine for each class.

        Parameters
        ----------
        groups : array-like of shape (n_samples,) or None
            Rows that share one are held out together.

        Returns
        -------
        self
        """
        check_positive("C", self.C)
        check_count("max_iter", self.max_iter)
        X, y = validate_data(self, X, y, dtype=FLOATS, order="C")
        self.classes_, labels = encode_classes(X, y)
        weights = check_weights(X, sample_weight)
        blocks = number_groups([None] * len(X) if groups is None else groups)
        if len(blocks) != len(X):
            raise ValueError(f"There are {len(X)} rows but {len(blocks)} groups.")
        costs = float(self.C) * compute_sample_weight(self.class_weight, y) * weights
        machines = _Machines(X, labels, self.max_iter)
        solution = machines.solve(costs, self.tol)
        self.coef_ = solution.duals.astype(X.dtype) @ X
        self.intercept_ = solution.duals.sum(axis=1)
        self.n_iter_ = solution.passes
        if self.n_iter_ >= self.max_iter:
            message = "LinearSVM did not converge: scale the features, lower C or raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        if self.calibrate:
            self._calibrate(self._held_out_scores(machines, labels, costs, blocks), labels, weights)
        return self

    def _held_out_scores(
        self, machines: _Machines, labels: np.ndarray, costs: np.ndarray, blocks: np.ndarray
    ) -> np.ndarray:
        scores = np.full((len(labels), len(self.classes_)), np.nan)
        for train, held_out in held_out_folds(blocks, FOLD_COUNT, labels):
            seen = np.unique(labels[train])
            if len(seen) < 2:
                continue
            fold_costs = costs.copy()
            fold_costs[held_out] = 0
            solution = machines.solve(fold_costs, max(self.tol, _HELD_OUT_TOLERANCE))
            # A machine that never saw a row's class says nothing of the final one's answer.
            rows = held_out[np.isin(labels[held_out], seen)]
            scores[rows] = score_columns(_one_score_for_two(solution.scores.T[rows]))
        return scores

    def _calibrate(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        importance = None
        if isinstance(self.class_weight, dict):
            importance = compute_sample_weight(self.class_weight, self.classes_)
        offsets = fit_offsets(scores, labels, weights, importance)
        self.sharpness_ = fit_sharpness(scores + offsets, labels, weights)
        self.intercept_ += offsets[-len(self.intercept_) :]

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, (n_samples,) in favour of `classes_[1]`.
        """
        return _one_score_for_two(apply_weights(self, X))

    def predict(self, X: Any) -> np.ndarray:
        """Give each row the class with the highest score.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scores = self.decision_function(X)
        return best_classes(self.classes_, scores)

    @available_if(lambda self: self.calibrate)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Give calibrated probabilities, of which the highest is that of `predict`'s class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows of features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        check_is_fitted(self, "sharpness_")
        return probabilities(self.decision_function(X), self.sharpness_)

    def weights_for(self, labels: Sequence[Any]) -> list[np.ndarray]:
        """Look up the weights of the score in favour of each label.

        Parameters
        ----------
        labels : sequence
            Members of `classes_`.

        Returns
        -------
        list of ndarray of shape (n_features,)
        """
        check_is_fitted(self)
        rows = [-self.coef_[0], self.coef_[0]] if len(self.coef_) == 1 else self.coef_
        by_class = dict(zip(self.classes_.tolist(), rows))
        for label in labels:
            if label not in by_class:
                raise ValueError(f"{label!r} is not one of the classes {list(by_class)}.")
        return [by_class[label] for label in labels]


def _one_score_for_two(scores: np.ndarray) -> np.ndarray:
    return scores[:, 0] if scores.shape[1] == 1 else scores
