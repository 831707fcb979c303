"""Linear support vector regression."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.algebra import FLOATS, apply_weights, centred_gram, mean_row, weights_from_duals
from .._utils.roles import LinearHead
from .._utils.validation import check_positive, check_weights
from ..base import parameters
from .interior import solve_nu_svr

MAX_SVR_SAMPLES = 20_000  # The Gram matrix and its factor then hold 6.4 GB.
_LARGEST_COST = 1e8  # C times the kernel's scale. Past this, rounding swamps the predictions.


@parameters
class LinearNuSVR(RegressorMixin, LinearHead, BaseEstimator):
    """ν-SVR with a linear kernel, as LIBSVM defines it, solved on a Gram matrix.

    Parameters
    ----------
    C : float
        The cost of an error outside the tube.
    nu : float
        A lower bound on the share of support vectors, in (0, 1].
    tol : float
        The stopping tolerance, in standard deviations of the labels.
    unit_free : bool
        Whether errors are measured in standard deviations of the labels, so that the fit is the
        same in any unit. False measures them in the labels' own unit, as LIBSVM does.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float

    Examples
    --------
    >>> model = LinearNuSVR().fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> model.predict([[3.0]]).round(2).tolist()
    [7.0]
    """

    C: float = 100
    nu: float = 0.5
    _: KW_ONLY
    tol: float = 1e-3
    unit_free: bool = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the weights.

        Returns
        -------
        self
        """
        X, y = validate_data(self, X, y, dtype=FLOATS, order="C", y_numeric=True)
        self._check(len(X))
        weights = check_weights(X, sample_weight)
        if not weights.all():  # The solver needs room between each sample's bounds.
            X, y, weights = (values[weights > 0] for values in (X, y, weights))
        centre = np.average(y, weights=weights)
        spread = np.sqrt(np.average((y - centre) ** 2, weights=weights)) if np.ptp(y) else 1.0
        unit = spread if self.unit_free else 1.0
        # Centring leaves the solution as it is, and keeps the Gram matrix's entries small.
        mean = mean_row(X, weights)
        duals, offset = self._solve(
            centred_gram(X, mean), (y - centre) / unit, weights, spread / unit
        )
        self.coef_ = unit * weights_from_duals(duals, X, mean)
        self.intercept_ = float(centre + unit * offset - self.coef_ @ mean)
        return self

    def _check(self, sample_count: int) -> None:
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        if not 0 < self.nu <= 1:
            raise ValueError(f"nu must lie in (0, 1], not {self.nu!r}.")
        if sample_count > MAX_SVR_SAMPLES:
            raise ValueError(
                f"LinearNuSVR takes up to {MAX_SVR_SAMPLES:,} samples, not {sample_count:,}: "
                "use fewer, or scikit-learn's Ridge."
            )

    def _solve(
        self, gram: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> tuple[np.ndarray, float]:
        """The dual coefficients and the intercept."""
        kernel_scale = gram.diagonal().mean() or 1.0
        cost = min(float(self.C), _LARGEST_COST * spread / kernel_scale)
        duals, intercept = solve_nu_svr(gram, targets, cost * weights, self.nu, self.tol)
        if cost < self.C and (np.abs(duals) > cost * weights / 2).any():
            message = (
                f"The features are too large for C={self.C}, so {cost:.3g} was used: scale them."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return duals, intercept

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each row.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return apply_weights(self, X)

    def weights_for(self, labels: Sequence[Any]) -> list[np.ndarray]:
        """Give the weights once for each label: evidence is always for a higher number.

        Parameters
        ----------
        labels : sequence
            Only their number matters.

        Returns
        -------
        list of ndarray of shape (n_features,)
        """
        check_is_fitted(self)
        return [self.coef_] * len(labels)
