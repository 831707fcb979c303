"""Running one method over the folds of a split."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from ..base import Adaptable
from ..datasets import Dataset
from ..images import shared_decodes
from ..methods import Candidate
from ..methods.parts import describe, facts_of, set_everywhere, using_store
from ..tasks import Answers
from .examples import maps_for_examples
from .sides import TrainingSide, ask, images_to_test
from .splits import Split
from .tuning import tuned

ADAPTED = " (adapted)"
_TIMED_IMAGES = 8


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How each method is run. The fields are as for `compare`."""

    seeds: int = 1
    tune: bool = False
    diagnose: bool = False


@dataclass(eq=False)
class Run:
    """What a method did on a split.

    Attributes
    ----------
    candidate : Candidate
    answers : list of Answers
        For the split's tested rows, one for each seed.
    seconds : float
        Spent on all fits and tests.
    ms_per_image : float
        What a new image costs, with nothing stored.
    weights, sizes : list of str
        Where its networks' weights are from, and at which sizes it sees images.
    notes : list of str
    maps : dict
        The evidence in some images for the first seed's predictions, by row of the data.
    """

    candidate: Candidate
    answers: list[Answers] = field(default_factory=list)
    seconds: float = 0
    ms_per_image: float = 0
    weights: list[str] = field(default_factory=list)
    sizes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    maps: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def settings(self) -> str:
        """The estimator, with all of its parameters."""
        return describe(self.candidate.estimator)


def run_method(
    candidate: Candidate, data: Dataset, split: Split, protocol: Protocol
) -> dict[str, Run]:
    """The run under the suffix "", and under ADAPTED that after the data's unlabelled frames."""
    runs = {"": Run(candidate)}
    if data.unlabelled and isinstance(candidate.estimator, Adaptable):
        runs[ADAPTED] = Run(candidate, notes=["has seen unlabelled frames of the test cameras"])
    start = time.perf_counter()
    for seed in range(protocol.seeds):
        estimator = clone(candidate.estimator, safe=False)
        if protocol.seeds > 1:
            set_everywhere(estimator, {"random_state": seed})
        by_fold: dict[str, list[Answers]] = {suffix: [] for suffix in runs}
        for train, test in split.folds:
            side = TrainingSide.of(data, split, (train, test))
            chosen = estimator
            if protocol.tune:
                chosen, note = tuned(estimator, candidate.grids(data.task), side)
                runs[""].notes.append(note)
            model = side.fit(chosen)
            for suffix, run in runs.items():
                if suffix == ADAPTED:
                    _adapt(model, data, test)
                by_fold[suffix].append(ask(model, data, test))
                run.weights += facts_of(model, "weights")
                run.sizes += facts_of(model, "size")
                if protocol.diagnose and seed == 0:
                    run.maps |= maps_for_examples(model, data, split, test, by_fold[suffix][-1])
        for suffix, run in runs.items():
            run.answers.append(Answers.join(by_fold[suffix]))
    seconds = time.perf_counter() - start
    milliseconds = _time_new_images(model, data, split.folds[-1][1])
    for run in runs.values():
        run.seconds = seconds
        run.ms_per_image = milliseconds
    return runs


def _adapt(model: Adaptable, data: Dataset, test: np.ndarray) -> None:
    cameras = {frame.camera for frame in data.images[test]}
    if theirs := [frame for frame in data.unlabelled if frame.camera in cameras]:
        model.adapt(theirs)


def _time_new_images(model: Any, data: Dataset, test: np.ndarray) -> float:
    """Milliseconds an image, from its file to its answer, once the model has started."""
    images = images_to_test(data, test[:_TIMED_IMAGES])
    classes = data.kind.classes(data.target)
    with using_store(model, None):
        data.kind.answer(model, images[:1], classes)
        shared_decodes.forget(data.images[test[:_TIMED_IMAGES]])
        start = time.perf_counter()
        data.kind.answer(model, images, classes)
        return 1000 * (time.perf_counter() - start) / len(images)
