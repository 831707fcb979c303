"""Ridge regression whose penalty is chosen on the training rows, in closed form."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import validate_data

from ._utils.validation import check_marks
from .base import AttributeMixin, parameters
from .linear import apply_weights, centred_gram, weights_from_duals

# Penalties as factors of a row's mean squared distance from the mean row.
PENALTIES = np.logspace(-3, 2.5, 12)


class Solution(NamedTuple):
    weights: np.ndarray  # (targets, features)
    intercepts: np.ndarray
    held_out: np.ndarray  # (rows, targets): each row's prediction when its block is left out


def solve_ridge(X: np.ndarray, Y: np.ndarray, blocks: np.ndarray | None = None) -> Solution:
    """For each column of Y, the ridge that best predicts each block, or row, from the others."""
    n, mean, centred = len(X), X.mean(axis=0, dtype=float), Y - Y.mean(axis=0)
    if n <= X.shape[1]:
        spectrum, basis = np.linalg.eigh(centred_gram(X, mean))
    else:
        spectrum, axes = np.linalg.eigh((X - mean).T @ (X - mean))
        basis = (X - mean) @ axes / np.sqrt(spectrum.clip(1e-300))
    kept = spectrum > 1e-9 * max(spectrum.max(), 1e-12)
    spectrum, basis = spectrum[kept], basis[:, kept]
    loadings, codes = (
        basis.T @ centred,
        np.unique([] if blocks is None else blocks, return_inverse=True)[1],
    )
    members = [np.flatnonzero(codes == code) for code in range(codes.max(initial=0) + 1)]
    least, duals, errors = np.full(Y.shape[1], np.inf), np.zeros(Y.shape), centred.copy()
    for penalty in PENALTIES * spectrum.sum() / n if n > 1 else []:
        shrunk = basis * (spectrum / (spectrum + penalty))
        residuals = centred - shrunk @ loadings
        if len(members) > 2:
            for rows in members:
                spare = np.eye(len(rows)) - shrunk[rows] @ basis[rows].T - 1 / n
                residuals[rows] = np.linalg.solve(spare, residuals[rows])
        else:
            residuals /= 1 - 1 / n - (shrunk * basis).sum(axis=1, keepdims=True)
        better = (loss := (residuals**2).sum(axis=0)) < least
        least[better], errors[:, better] = loss[better], residuals[:, better]
        duals[:, better] = basis @ (loadings[:, better] / (spectrum + penalty)[:, None])
    weights = weights_from_duals(duals.T, X, mean)
    return Solution(weights, Y.mean(axis=0) - weights @ mean, Y - errors)


def solve_known(X: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and intercepts, each column fitted on the rows where it is not NaN."""
    weights, intercepts = np.zeros((Y.shape[1], X.shape[1]), np.float32), np.zeros(Y.shape[1])
    masks, which = np.unique(~np.isnan(Y.T), axis=0, return_inverse=True)
    for index, known in enumerate(masks):
        if known.any():
            columns = which.ravel() == index
            solution = solve_ridge(
                X if known.all() else X[known], Y[known][:, columns].astype(float)
            )
            weights[columns], intercepts[columns] = solution[:2]
    return weights, intercepts


@parameters
class Ridge(RegressorMixin, BaseEstimator):
    """Ridge regression with the penalty that has the least leave-one-out error.

    Examples
    --------
    >>> Ridge().fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0]).predict([[3.0]]).round(1).tolist()
    [7.0]
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float32, np.float64], y_numeric=True)
        weights, intercepts, _ = solve_ridge(X, y[:, None].astype(float))
        self.coef_, self.intercept_ = weights[0], float(intercepts[0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        return apply_weights(self, X)


@parameters
class AttributeRidge(AttributeMixin, BaseEstimator):
    """A ridge for each attribute, on its known labels. It puts any encoder on that task."""

    def fit(self, X: Any, Y: Any) -> Self:
        X = validate_data(self, X, dtype=[np.float32, np.float64])
        self.coef_, self.intercept_ = solve_known(X, check_marks(X, Y))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Scores squeezed into 0..1 in their own order. They are not calibrated."""
        return expit(6 * (apply_weights(self, X) - 0.5))
