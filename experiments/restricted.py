"""Attribute methods that must do without some labels, for the few-shot and zero-shot tables."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from subtlevision.base import AttributeMixin, ImageEstimator, parameters
from subtlevision.images import as_frames
from subtlevision.methods import Method


@parameters
class Restricted(AttributeMixin, ImageEstimator):
    """Learns the attributes `trained` from `n_images` images. All but `scored` come out as NaN."""

    estimator: Any
    trained: list[tuple[str, str]]
    scored: list[tuple[str, str]]
    n_images: int | None = None
    random_state: int = 0

    def fit(self, X: Any, Y: Any) -> Self:
        frames = as_frames(X)
        rows = np.random.default_rng(self.random_state).permutation(len(frames))[: self.n_images]
        is_seen = [attribute in self.trained for attribute in self.estimator.attributes]
        labels = np.where(is_seen, np.asarray(Y)[rows], np.nan)
        self.estimator_ = clone(self.estimator).fit([frames[row] for row in rows], labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        attributes = self.estimator.attributes
        columns = [attributes.index(attribute) for attribute in self.scored]
        scores = np.full((len(X), len(attributes)), np.nan)
        scores[:, columns] = self.estimator_.predict_proba(X, self.scored)
        return scores


def restricted(method: Method, **limits: Any) -> Method:
    """A method inside `Restricted`. It is not tuned, which would use the hidden labels."""
    return replace(
        method, recipe=lambda request: Restricted(method.recipe(request), **limits), tunable={}
    )
