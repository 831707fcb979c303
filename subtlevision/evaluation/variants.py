"""Changes to a named method, for ablations."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ..base import AttributeMixin, ImageEstimator, parameters
from ..images import as_frames


@dataclass
class Variant:
    """A named method with other parameters. Like a name, it gets the run's store and profile.

    For attributes: it trains on the labels of `trained` and on `n_images` images, and scores
    `scored`. None stands for all.
    """

    name: str
    params: dict[str, Any] = field(default_factory=dict)
    trained: list[tuple[str, str]] | None = None
    scored: list[tuple[str, str]] | None = None
    n_images: int | None = None


@parameters
class Restricted(AttributeMixin, ImageEstimator):
    """An attribute method that sees only some labels. Attributes that it does not score are NaN."""

    estimator: Any
    trained: Any = None
    scored: Any = None
    n_images: int | None = None
    random_state: int = 0

    def fit(self, X: Any, Y: Any) -> Self:
        frames, attributes = as_frames(X), self.estimator.attributes
        rows = np.random.default_rng(self.random_state).permutation(len(frames))[: self.n_images]
        is_seen = [it in (self.trained or attributes) for it in attributes]
        labels = np.where(is_seen, np.asarray(Y)[rows], np.nan)
        self.estimator_ = clone(self.estimator).fit([frames[row] for row in rows], labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        attributes = self.estimator.attributes
        scored, scores = self.scored or attributes, np.full((len(X), len(attributes)), np.nan)
        scores[:, [attributes.index(it) for it in scored]] = self.estimator_.predict_proba(
            X, scored
        )
        return scores
