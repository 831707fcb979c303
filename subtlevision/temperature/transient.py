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
    images : sequence of images or None
        Other images to learn from. None takes the training frames and their `Frame.scores`.
    scores : DataFrame, array-like of shape (n_images, n_attributes) or None
        The scores of `images`. NaN is unknown.

    Attributes
    ----------
    attributes_ : list of str
        The name of each output.
    encoder_ : transformer
    coef_ : ndarray of shape (n_attributes, n_features)
    intercept_ : ndarray of shape (n_attributes,)
    """

    encoder: Any
    images: Any = None
    scores: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the encoder, and a ridge for each attribute.

        Returns
        -------
        self
        """
        frames = as_frames(X if self.images is None else self.images)
        given = self.scores if self.images is not None else context(frames, "scores", "transient")
        check_lengths(frames, given)
        table = pd.DataFrame(given).astype(float).dropna(axis=1, how="all")
        if table.empty:
            raise ValueError("transient needs attribute scores to learn from, and none is known.")
        self.attributes_ = [str(name) for name in table]
        self.encoder_ = clone(self.encoder)
        features = np.asarray(self.encoder_.fit_transform(frames))
        self.coef_, self.intercept_ = solve_known(features, table.to_numpy())
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Predict each attribute's score.

        Returns
        -------
        ndarray of shape (n_samples, n_attributes)
        """
        check_is_fitted(self)
        return np.asarray(self.encoder_.transform(X)) @ self.coef_.T.astype(float) + self.intercept_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the attributes.

        Parameters
        ----------
        input_features : array-like of str or None
            Ignored.

        Returns
        -------
        ndarray of n_attributes str
        """
        check_is_fitted(self)
        return np.array(self.attributes_, object)
