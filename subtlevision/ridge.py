"""Ridge regression whose penalty is chosen on the training rows, in closed form.

scikit-learn's `RidgeCV` has the closed form for single rows alone, and copies wide features.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import validate_data

from ._utils.algebra import FLOATS, apply_weights, centred_gram, mean_row, weights_from_duals
from ._utils.partitions import members
from ._utils.validation import check_marks, check_weights
from .base import AttributeMixin, parameters

# Penalties as factors of a row's mean squared distance from the mean row.
PENALTIES = np.logspace(-3, 2.5, 12)
_FEWEST_BLOCKS = 3  # With fewer, single rows are left out.
_SQUEEZE = 6  # Scores of 0 and 1 become 0.05 and 0.95.


class Solution(NamedTuple):
    weights: np.ndarray  # (targets, features)
    intercepts: np.ndarray
    held_out: np.ndarray  # (rows, targets): each row's prediction when its block is left out


class DualSolution(NamedTuple):
    duals: np.ndarray  # (rows, targets)
    held_out_errors: np.ndarray


class Spectrum(NamedTuple):
    """The eigenvalues of a centred Gram matrix that are not zero, and their vectors."""

    values: np.ndarray
    vectors: np.ndarray  # (rows, values)


def spectrum_of(gram: np.ndarray) -> Spectrum:
    values, vectors = np.linalg.eigh(gram)
    is_kept = values > 1e-9 * max(values.max(), 1e-12)
    return Spectrum(values[is_kept], vectors[:, is_kept])


def held_out_errors(
    spectrum: Spectrum, targets: np.ndarray, blocks: np.ndarray | None, roots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The penalties, and under each the errors (rows, targets) of rows whose block is left out.

    The centred rows and targets must each be multiplied by `roots`, the roots of their weights.
    """
    values, vectors = spectrum
    penalties = PENALTIES * values.sum() / len(targets)
    parts = [] if blocks is None else members(blocks)
    constant = roots / np.linalg.norm(roots)  # The intercept's own eigenvector, never shrunk.
    kept = (values / (values + penalties[:, None]))[:, None]  # (penalties, 1, values)
    errors = targets - vectors @ (kept.mT * (vectors.T @ targets))
    if len(parts) >= _FEWEST_BLOCKS:
        for rows in parts:
            own = vectors[rows]
            leverage = (own * kept) @ own.T + np.outer(constant[rows], constant[rows])
            errors[:, rows] = np.linalg.solve(np.eye(len(rows)) - leverage, errors[:, rows])
    elif len(targets) > 1:
        leverage = np.square(vectors) @ kept.mT + np.square(constant)[:, None]
        errors /= 1 - leverage
    return penalties, errors


def solve_duals(
    spectrum: Spectrum, targets: np.ndarray, blocks: np.ndarray | None, roots: np.ndarray
) -> DualSolution:
    """Each target's solution under its best penalty. The arguments are as for `held_out_errors`."""
    penalties, errors = held_out_errors(spectrum, targets, blocks, roots)
    best = np.einsum("pnt,pnt->pt", errors, errors).argmin(axis=0)
    loadings = spectrum.vectors.T @ targets / (spectrum.values[:, None] + penalties[best])
    return DualSolution(spectrum.vectors @ loadings, errors[best, :, np.arange(len(best))].T)


def solve_ridge(
    X: np.ndarray,
    Y: np.ndarray,
    blocks: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Solution:
    """For each column of Y, the ridge that best predicts each block, or row, from the others.

    `weights` must be positive.
    """
    weights = np.ones(len(X)) if weights is None else weights
    roots = np.sqrt(weights)[:, None]
    mean = mean_row(X, weights)
    mean_target = mean_row(Y, weights)
    targets = roots * (Y - mean_target)
    spectrum = _weighted_spectrum(X, mean, roots)
    duals, errors = solve_duals(spectrum, targets, blocks, roots[:, 0])
    coefficients = weights_from_duals((roots * duals).T, X, mean)
    return Solution(coefficients, mean_target - coefficients @ mean, Y - errors / roots)


def _weighted_spectrum(X: np.ndarray, mean: np.ndarray, roots: np.ndarray) -> Spectrum:
    if len(X) <= X.shape[1]:
        gram = centred_gram(X, mean)
        gram *= roots
        gram *= roots.T
        return spectrum_of(gram)
    centred = roots * (X - mean)
    values, axes = spectrum_of(centred.T @ centred)
    return Spectrum(values, centred @ axes / np.sqrt(values))


def solve_known(
    X: np.ndarray, Y: np.ndarray, sample_weight: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and intercepts, each column fitted on the rows where it is not NaN."""
    weights = check_weights(X, sample_weight)
    coefficients = np.zeros((Y.shape[1], X.shape[1]), X.dtype)
    intercepts = np.zeros(Y.shape[1])
    masks, mask_of_column = np.unique(~np.isnan(Y.T) & (weights > 0), axis=0, return_inverse=True)
    for is_known, columns in zip(masks, members(mask_of_column.ravel())):
        if is_known.any():
            rows = slice(None) if is_known.all() else is_known  # A slice copies nothing.
            solution = solve_ridge(X[rows], Y[rows][:, columns], weights=weights[rows])
            coefficients[columns] = solution.weights
            intercepts[columns] = solution.intercepts
    return coefficients, intercepts


@parameters
class Ridge(RegressorMixin, BaseEstimator):
    """Ridge regression with the penalty that has the least leave-one-out error.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float

    Examples
    --------
    >>> Ridge().fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0]).predict([[3.0]]).round(1).tolist()
    [7.0]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the penalty, and fit the weights.

        Returns
        -------
        self
        """
        X, y = validate_data(self, X, y, dtype=FLOATS, y_numeric=True)
        coefficients, intercepts = solve_known(X, y[:, None].astype(float), sample_weight)
        self.coef_ = coefficients[0]
        self.intercept_ = float(intercepts[0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each row.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return apply_weights(self, X)


@parameters
class AttributeRidge(AttributeMixin, BaseEstimator):
    """A ridge for each attribute, on its known labels. It puts any encoder on that task.

    Attributes
    ----------
    coef_ : ndarray of shape (n_attributes, n_features)
    intercept_ : ndarray of shape (n_attributes,)

    Examples
    --------
    >>> AttributeRidge().fit([[0.0], [0.1], [1.0]], [[1, 0], [1, 0], [0, 1]]).predict([[0.9]])
    array([[0, 1]])
    """

    def fit(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        """Choose each attribute's penalty, and fit its weights.

        Returns
        -------
        self
        """
        X = validate_data(self, X, dtype=FLOATS)
        self.coef_, self.intercept_ = solve_known(X, check_marks(X, Y), sample_weight)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Squeeze the scores into 0..1 in their own order. They are not calibrated.

        Returns
        -------
        ndarray of shape (n_samples, n_attributes)
        """
        return expit(_SQUEEZE * (apply_weights(self, X) - 0.5))
