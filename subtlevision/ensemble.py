"""Several attribute models as one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from .base import AttributeMixin, ImageEstimator, parameters


@parameters
class AttributeEnsemble(AttributeMixin, ImageEstimator):
    """The mean of two networks' logits. `first_` and `second_` are the fitted networks."""

    first: Any
    second: Any

    def fit(self, X: Any, Y: Any) -> Self:
        self.first_, self.second_ = (clone(it).fit(X, Y) for it in (self.first, self.second))
        self.attributes_ = self.first_.attributes_
        return self

    def predict_proba(
        self, X: Any, attributes: Sequence[tuple[str, str]] | None = None
    ) -> np.ndarray:
        check_is_fitted(self)
        scores = [it.predict_proba(X, attributes) for it in (self.first_, self.second_)]
        return expit(logit(np.clip(scores, 1e-15, 1 - 1e-15)).mean(axis=0))
