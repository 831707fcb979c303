"""Min-max scaling that nearly dead features cannot upset."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.algebra import FLOATS
from ..base import parameters


@parameters
class RangeScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Each feature's training range mapped to 0..1.

    Plain min-max magnifies a unit that barely fired in training, without limit.

    Parameters
    ----------
    floor : float
        No range counts as less than this share of the mean range.
    margin : float
        Later values are held within this many ranges of the training ones.

    Attributes
    ----------
    low_, range_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> RangeScaler().fit([[0, 0], [2, 1e-9]]).transform([[1, 50]]).tolist()
    [[0.5, 1.5]]
    """

    floor: float = 0.1
    margin: float = 0.5

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure each feature's range.

        Returns
        -------
        self
        """
        X = validate_data(self, X, dtype=FLOATS)
        self.low_ = X.min(axis=0)
        ranges = X.max(axis=0) - self.low_
        self.range_ = np.maximum(ranges, self.floor * ranges.mean() or 1)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Scale each feature.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        scaled = validate_data(self, X, dtype=FLOATS, reset=False) - self.low_
        scaled /= self.range_
        return scaled.clip(-self.margin, 1 + self.margin, out=scaled)
