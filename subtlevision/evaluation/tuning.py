"""Choosing a method's main parameter inside the training side."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .. import __name__ as _package
from ..folds import held_out_folds
from ..methods.parts import paths_to
from ..tasks import OVERALL, Answers, Grid
from .scoring import Scorer
from .sides import TrainingSide, ask
from .splits import Split

_FOLDS = 3


def tuned(estimator: Any, grids: list[Grid], side: TrainingSide) -> tuple[Any, str]:
    """A copy with the best value of the first grid that it has a parameter for, and a note."""
    folds = held_out_folds(side.blocks, _FOLDS, side.data.target)
    for grid in grids:
        paths = [path for path in paths_to(estimator, grid.parameter) if _is_ours(estimator, path)]
        if paths and folds:
            split = Split(folds, side.blocks, "folds of the training side")
            candidates = [
                clone(estimator).set_params(**dict.fromkeys(paths, value)) for value in grid.values
            ]
            best = int(np.argmax([_merit(candidate, side, split) for candidate in candidates]))
            name = "__".join(paths[0].split("__")[-2:])
            return candidates[best], f"tuned {name}={grid.values[best]:g}"
    return estimator, "not tuned"


def _is_ours(estimator: Any, path: str) -> bool:
    """Another library's parameter of the same name may be on another scale."""
    owner_path, _, _ = path.rpartition("__")
    owner = estimator.get_params()[owner_path] if owner_path else estimator
    return any(base.__module__.partition(".")[0] == _package for base in type(owner).__mro__)


def _merit(estimator: Any, side: TrainingSide, split: Split) -> float:
    data = side.data
    answers = [
        ask(TrainingSide.of(data, split, fold).fit(estimator), data, fold[1])
        for fold in split.folds
    ]
    metric = data.kind.metric
    score = Scorer(data, split).score(Answers.join(answers))[OVERALL][metric.name]
    return score.value if metric.higher_is_better else -score.value
