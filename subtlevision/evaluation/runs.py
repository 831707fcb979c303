"""Running one method over the folds of a split."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..images import Frame, as_frame
from .methods import set_everywhere
from .problem import OVERALL, Problem
from .scores import MAIN_METRIC, Scorer
from .splits import Split, honest_split
from .survey import Survey
from .variants import Restricted

ADAPTED = " (adapted)"
_GRIDS = {"svm__C": (1, 10, 100), "svr__C": (0.01, 1, 100), "learning_rate": (3e-4, 1e-3, 3e-3)}


@dataclass
class Run:
    """A method's output for the tested rows: one array for each seed."""

    settings: str
    predictions: list[np.ndarray] = field(default_factory=list)
    ranks: list[np.ndarray | None] = field(default_factory=list)  # only with two classes
    seconds: float = 0
    predict_seconds: float = 0
    weights: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def run_method(
    estimator: Any,
    problem: Problem,
    split: Split,
    seeds: int = 1,
    unlabelled: list[Frame] | None = None,
    tuning: Survey | None = None,
) -> dict[str, Run]:
    """The run under the suffix "", and under ADAPTED that of a method that takes `unlabelled`."""
    suffixes = ["", ADAPTED] if unlabelled and hasattr(estimator, "adapt") else [""]
    runs = {suffix: Run(describe(estimator)) for suffix in suffixes}
    for seed in range(seeds):
        outputs: dict[str, list[Any]] = {suffix: [] for suffix in suffixes}
        for train, test in split.folds:
            start, model = time.perf_counter(), clone(estimator, safe=False)
            if seeds > 1 and hasattr(model, "get_params"):
                set_everywhere(model, {"random_state": seed})
            training = problem.take(train)
            training.frames = _without(training.frames, [problem.frames[row] for row in test])
            if tuning is not None:
                runs[""].notes += tune(model, training, tuning.of(train))
            model.fit(as_given(training.frames), training.y)
            fitting = time.perf_counter() - start
            unseen = [problem.frames[row].with_(scores=None, same_day=None) for row in test]
            for suffix, run in runs.items():
                if suffix:
                    cameras = {frame.camera for frame in unseen}
                    theirs = [frame for frame in unlabelled or [] if frame.camera in cameras]
                    model = model.adapt(theirs) if theirs else model
                start = time.perf_counter()
                predictions = _predict(model, as_given(unseen), problem)
                run.predict_seconds += time.perf_counter() - start
                outputs[suffix].append((predictions, _rank(model, as_given(unseen), problem)))
                run.seconds += fitting + time.perf_counter() - start
                run.weights |= set(weight_origins(model))
        for suffix, run in runs.items():
            by_fold, ranks = zip(*outputs[suffix])
            run.predictions.append(np.concatenate(by_fold))
            run.ranks.append(None if ranks[0] is None else np.concatenate(ranks))
    return runs


def tune(model: Any, training: Problem, seen: Survey) -> list[str]:
    """Set the model's main parameter by three folds of the training side; return a note."""
    name, paths = _tunable(model)
    if not paths:
        return ["not tuned"]
    inner = honest_split(training, seen, 3)
    scorer, scores = Scorer(training.take(inner.tested), inner.blocks[inner.tested], False, 1), []
    for value in _GRIDS[name]:
        candidate = clone(model).set_params(**dict.fromkeys(paths, value))
        run = run_method(candidate, training, inner)[""]
        scores.append(
            scorer.score(run.predictions[0], None)[OVERALL][MAIN_METRIC[training.task]][0]
        )
    best = _GRIDS[name][np.argmin(scores) if training.task == "regress" else np.argmax(scores)]
    model.set_params(**dict.fromkeys(paths, best))
    return [f"tuned {name}={best:g}"]


def _tunable(model: Any) -> tuple[str, list[str]]:
    """The first of the grids' parameters that the model has at any depth, and its full names."""
    # To score a restricted method's settings would use the labels that it must do without.
    is_open = hasattr(model, "get_params") and not isinstance(model, Restricted)
    known = model.get_params() if is_open else {}
    # Other libraries' learning rates are on other scales. Ours come with a final rate.
    ours = [path for path in known if path.replace("learning_rate", "final_rate") in known]
    found = ((name, [path for path in ours if path.endswith(name)]) for name in _GRIDS)
    return next((it for it in found if it[1]), ("", []))


def as_given(frames: list[Frame]) -> Any:
    """Images with no context go as they came, so that any estimator of the user's can read them."""
    names = [it.name for it in fields(Frame)][1:]
    if any(getattr(frame, name) is not None for frame in frames for name in names):
        return frames
    sources = [frame.source for frame in frames]
    forms = {(it.shape, it.dtype) if isinstance(it, np.ndarray) else None for it in sources}
    return np.stack(sources) if len(forms) == 1 and None not in forms else sources


def _without(frames: list[Frame], tested: list[Frame]) -> list[Frame]:
    """Training frames, less any test frame in their context."""

    def identity(image: Any) -> Any:
        return as_frame(image).path or id(as_frame(image).source)

    hidden = set(map(identity, tested))
    return [
        frame.with_(
            previous=frame.previous
            and tuple(it for it in frame.previous if identity(it) not in hidden),
            same_day=frame.same_day
            and tuple(it for it in frame.same_day if identity(it[0]) not in hidden),
        )
        for frame in frames
    ]


def _predict(model: Any, X: Any, problem: Problem) -> np.ndarray:
    output = np.asarray(
        model.predict_proba(X) if problem.task == "attributes" else model.predict(X)
    )
    expected = (len(X), *problem.y.shape[1:])
    if output.size != np.prod(expected):
        raise ValueError(f"The predictions have shape {output.shape}, not {expected}.")
    if problem.task == "regress" and not np.isfinite(output).all():
        raise ValueError("Some predictions are NaN or infinite.")
    return output.reshape(expected)


def _rank(model: Any, X: Any, problem: Problem) -> np.ndarray | None:
    """A score for the second class, where there are pairs to put in order."""
    if problem.task == "classify" and len(problem.classes) == 2 and problem.has("pair_id"):
        for name in ("rank", "decision_function", "predict_proba"):
            if hasattr(model, name):
                return np.asarray(getattr(model, name)(X)).reshape(len(X), -1)[:, -1]
    return None


def describe(estimator: Any) -> str:
    """An estimator and all of its plain parameters."""
    if isinstance(estimator, Pipeline):
        return " → ".join(describe(step) for _, step in estimator.steps)
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    shown = [
        f"{name}={describe(value) if hasattr(value, 'get_params') else format(repr(value), '.40')}"
        for name, value in params.items()
        if name not in ("store", "attributes")
    ]
    return f"{type(estimator).__name__}({', '.join(shown)})"


def weight_origins(model: Any) -> Iterator[str]:
    """Where the weights of each network inside a fitted model are from."""
    if hasattr(model, "backbone_"):
        yield model.backbone_.origin
    elif isinstance(model, list | tuple | dict):
        for part in model.values() if isinstance(model, dict) else model[:100]:
            yield from weight_origins(part)
    elif hasattr(model, "get_params"):
        yield from weight_origins(vars(model))
