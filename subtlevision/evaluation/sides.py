"""The two sides of one fold, as an estimator gets them."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..base import ImageEstimator, PairRanker
from ..datasets import Dataset
from ..folds import Fold
from ..images import Frame, as_frame
from ..pipeline import ImagePipeline
from ..store import StoreLike
from ..tasks import Answers
from .pairs import has_pairs
from .splits import Split
from .splitting import kept_whole, search

_CONTEXT = [field.name for field in fields(Frame) if field.name != "source"]


@dataclass(frozen=True, eq=False)
class TrainingSide:
    """Images to learn from, with the blocks that any folds of them must keep whole."""

    data: Dataset
    blocks: np.ndarray

    @classmethod
    def of(cls, data: Dataset, split: Split, fold: Fold) -> Self:
        """A fold's training images, less any test image in their context."""
        train, test = fold
        training = data.take(train)
        hidden = {_identity(frame) for frame in data.images[test]}
        frames = [_without(frame, hidden) for frame in training.images]
        units = split.units(data)[train]
        can_be_split = len(np.unique(units)) > 1
        return cls(training.replace(images=frames), units if can_be_split else split.blocks[train])

    @classmethod
    def of_all(cls, data: Dataset, store: StoreLike) -> Self:
        """Every image, for a model that will be tested on none of them."""
        return cls(data, kept_whole(data, search(data, store)))

    def take(self, rows: np.ndarray) -> Self:
        """Some of the images."""
        return replace(self, data=self.data.take(rows), blocks=self.blocks[rows])

    def images_for(self, estimator: Any) -> Any:
        """The images, which carry their blocks if the estimator is one of ours."""
        if not _takes_frames(estimator):
            return as_given(list(self.data.images))
        blocks = self.blocks.tolist()
        return [frame.with_(group=block) for frame, block in zip(self.data.images, blocks)]

    def fit(self, estimator: Any) -> Any:
        """A fitted copy of an estimator."""
        model = clone(estimator, safe=False)
        model.fit(self.images_for(model), self.data.target)
        return model


def images_to_test(data: Dataset, rows: np.ndarray) -> Any:
    """Images without the context that holds labels."""
    return as_given([frame.with_(scores=None, same_day=None) for frame in data.images[rows]])


def ask(model: Any, data: Dataset, rows: np.ndarray) -> Answers:
    """A fitted model's answers for some rows."""
    images = images_to_test(data, rows)
    answers = data.kind.answer(model, images, data.kind.classes(data.target))
    expected = data.target[rows].shape
    if answers.predictions.size != np.prod(expected):
        raise ValueError(f"The predictions have shape {answers.predictions.shape}, not {expected}.")
    ranks = _ranks(model, images, answers) if has_pairs(data) else None
    return replace(answers, predictions=answers.predictions.reshape(expected), ranks=ranks)


def _ranks(model: Any, images: Any, answers: Answers) -> np.ndarray | None:
    if isinstance(model, PairRanker):
        return model.rank(images)
    if hasattr(model, "decision_function"):  # scikit-learn's way to ask
        return np.asarray(model.decision_function(images)).reshape(len(images), -1)[:, -1]
    return None if answers.probabilities is None else answers.probabilities[:, -1]


def as_given(frames: list[Frame]) -> Any:
    """Images with no context go as they came, so that any estimator of the user's can read them."""
    if any(getattr(frame, name) is not None for frame in frames for name in _CONTEXT):
        return frames
    sources = [frame.source for frame in frames]
    are_arrays = all(isinstance(source, np.ndarray) for source in sources)
    if are_arrays and len({(source.shape, source.dtype) for source in sources}) == 1:
        return np.stack(sources)
    return sources


def _takes_frames(estimator: Any) -> bool:
    if isinstance(estimator, ImageEstimator | ImagePipeline):
        return True
    return isinstance(estimator, Pipeline) and _takes_frames(estimator[0])


def _identity(image: Any) -> Any:
    frame = as_frame(image)
    return frame.path or id(frame.source)


def _without(frame: Frame, hidden: set[Any]) -> Frame:
    if frame.previous:
        previous = [image for image in frame.previous if _identity(image) not in hidden]
        frame = frame.with_(previous=tuple(previous))
    if frame.same_day:
        same_day = [pair for pair in frame.same_day if _identity(pair[0]) not in hidden]
        frame = frame.with_(same_day=tuple(same_day))
    return frame
