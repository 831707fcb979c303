"""Two attribute models as one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from .base import AttributeMixin, ImageEstimator, parameters

_LEAST_DOUBT = 1e-15  # A probability of 0 or 1 has no finite logit.


@parameters
class AttributeEnsemble(AttributeMixin, ImageEstimator):
    """The mean of two attribute networks' logits.

    Parameters
    ----------
    first, second : estimator
        A network such as `ConceptSharingNetwork`. Both have the same attributes.

    Attributes
    ----------
    first_, second_ : estimator
        The fitted networks.
    attributes_ : list of (str, str)
        The (part, pattern) of each column.
    """

    first: Any
    second: Any

    def fit(self, X: Any, Y: Any) -> Self:
        """Fit a copy of each network.

        Returns
        -------
        self
        """
        self.first_ = clone(self.first).fit(X, Y)
        self.second_ = clone(self.second).fit(X, Y)
        self.attributes_ = self.first_.attributes_
        return self

    def predict_proba(
        self, X: Any, attributes: Sequence[tuple[str, str]] | None = None
    ) -> np.ndarray:
        """Give the probability of each attribute.

        Parameters
        ----------
        attributes : sequence of (str, str), or None
            The (part, pattern) pairs to score. None takes those of `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_attributes)
        """
        check_is_fitted(self)
        scores = [network.predict_proba(X, attributes) for network in (self.first_, self.second_)]
        return expit(logit(np.clip(scores, _LEAST_DOUBT, 1 - _LEAST_DOUBT)).mean(axis=0))
