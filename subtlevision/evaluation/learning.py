"""Whether more labels would help: a method's score with a quarter and a half of its images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._utils.wording import with_interval
from ..base import ImageEncoder
from ..datasets import Dataset
from ..folds import held_out_folds
from ..intervals import Interval, Score
from ..pipeline import ImagePipeline
from ..tasks import OVERALL, Answers, Metric
from .scoring import Scorer
from .sides import TrainingSide, ask
from .splits import Split

_NOTABLE = 0.01  # of the score
_PARTS = 4
_PARTS_TAKEN = (1, 2)
_ENOUGH_TESTED = 300  # Further folds would cost more than they add.


@dataclass(frozen=True)
class LearningCurve:
    """A method's scores on the same test images, for each mean number of training images."""

    method: str
    metric: Metric
    sizes: list[int]
    scores: list[Score]

    def reading(self) -> str:
        """A sentence on what the last doubling gained."""
        quarter, half, whole = self.scores
        gain = self._gain(half, whole)
        last_gain, least_last_gain, _ = gain
        _, least_gain_in_all, _ = self._gain(quarter, whole)
        if least_last_gain > 0:
            outlook = "more labels should help"
        elif least_gain_in_all > 0 and last_gain > _NOTABLE * whole.value:
            outlook = "the curve still rises, so more labels will probably help"
        else:
            outlook = "that is no clear gain, so more labels of the same kind may not help"
        return (
            f"From {self.sizes[-2]:,} to {self.sizes[-1]:,} training images, {self.method} gains "
            f"{with_interval(gain, self.metric.name)}: {outlook}."
        )

    def _gain(self, fewer: Score, more: Score) -> Interval:
        return more.minus(fewer) if self.metric.higher_is_better else fewer.minus(more)


def learning_curve(
    label: str, estimator: Any, data: Dataset, split: Split, answers: Answers
) -> LearningCurve:
    """Fit on parts of the training sides. `answers` are those with the whole of them."""
    tested = np.cumsum([len(test) for _, test in split.folds])
    folds = split.folds[: np.searchsorted(tested, _ENOUGH_TESTED) + 1]
    sizes: list[list[int]] = []
    by_fold: list[list[Answers]] = []
    for fold in folds:
        side = TrainingSide.of(data, split, fold)
        parts = [rows for _, rows in held_out_folds(side.blocks, _PARTS, side.data.target)]
        if len(parts) < _PARTS:
            raise ValueError(f"The training side has fewer than {_PARTS} independent parts.")
        learner = with_fitted_encoder(estimator, side)
        subsets = [side.take(np.sort(np.concatenate(parts[:taken]))) for taken in _PARTS_TAKEN]
        sizes.append([len(subset.data) for subset in (*subsets, side)])
        by_fold.append([ask(subset.fit(learner), data, fold[1]) for subset in subsets])
    predictions = [Answers.join(each).predictions for each in zip(*by_fold)]
    predictions.append(answers.predictions[: tested[len(folds) - 1]])
    scorer = Scorer(data, Split(folds, split.blocks, split.description))
    metric = data.kind.metric
    scores = [scorer.score(Answers(each))[OVERALL][metric.name] for each in predictions]
    return LearningCurve(label, metric, np.mean(sizes, axis=0).round().astype(int).tolist(), scores)


def with_fitted_encoder(estimator: Any, side: TrainingSide) -> Any:
    """The estimator with an encoder that needs no labels fixed, so that its rows are reused."""
    if not isinstance(estimator, ImagePipeline):
        return estimator
    (name, encoder), *head = estimator.steps
    if not isinstance(encoder, ImageEncoder) or get_tags(encoder).target_tags.required:
        return estimator
    fitted = clone(encoder).fit(side.images_for(encoder))
    return ImagePipeline([(name, FrozenEstimator(fitted)), *head])
