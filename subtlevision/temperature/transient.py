"""Transient attributes: an image described by scores such as "rain" or "fog"."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._utils.validation import check_lengths
from ..base import ImageEstimator, parameters
from ..images import as_frames, context
from ..ridge import solve_known


@parameters
class TransientAttributes(TransformerMixin, ImageEstimator):
    """Images to predicted attribute scores, by a ridge for each attribute on an encoder's rows.

    Parameters
    ----------
    encoder : any transformer over images
    images, scores : other images to learn from, and their table of scores: a DataFrame or an
        (n, attributes) array. By default the training frames and their `Frame.scores`. NaN is
        unknown.
    """

    encoder: Any
    images: Any = None
    scores: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        frames = as_frames(X if self.images is None else self.images)
        given = self.scores if self.images is not None else context(frames, "scores", "transient")
        check_lengths(frames, given)
        table = pd.DataFrame(given).astype(float).dropna(axis=1, how="all")
        if table.empty:
            raise ValueError("transient needs attribute scores to learn from, and none is known.")
        self.attributes_ = [str(name) for name in table]
        self.encoder_ = clone(self.encoder)
        self.coef_, self.intercept_ = solve_known(
            self.encoder_.fit_transform(frames), table.to_numpy()
        )
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.encoder_.transform(X) @ self.coef_.T.astype(float) + self.intercept_
