"""`compare`: several methods on one split."""

import os
import sys
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from .._utils.validation import check_count
from ..base import MethodUnavailableError
from ..images import as_frames
from ..store import StoreLike
from ..temperature import PerCamera
from .comparison import Comparison
from .methods import make_method, set_everywhere, set_weights
from .problem import Problem
from .runs import run_method
from .splits import Split, honest_split, users_split
from .survey import survey
from .variants import Restricted, Variant


def compare(
    methods: Mapping[str, Any] | Sequence[str],
    X: Any,
    y: Any,
    groups: Any = None,
    cv: Any = None,
    *,
    task: str | None = None,
    attributes: Sequence[tuple[str, str]] | None = None,
    store: StoreLike = None,
    profile: str = "quick",
    seeds: int = 1,
    tune: bool = False,
    unlabelled: Any = None,
    average_groups: bool = False,
    weights: Mapping[str, str] | None = None,
    title: str = "Comparison",
    notes: Sequence[str] = (),
    simulated: bool = False,
    out: str | os.PathLike | None = None,
    keep_going: bool = False,
) -> Comparison:
    """Fit and score each method on the same folds.

    Parameters
    ----------
    methods : a label to a method name or any estimator; or a list of names
    X, y, groups : images, labels, and what must never be on both sides, such as cameras
    cv : None or a number of folds, for a split that also keeps pairs, blocks of time and copies
        whole; or a scikit-learn splitter or a list of (train, test), which is taken as it is
    task : "classify", "regress" or "attributes"; by default told from `y`
    attributes : (part, pattern) for each column of `y`
    store, profile : for the named methods
    seeds : how many times to repeat, with `random_state` 0, 1, ...
    tune : whether to choose C or the learning rate inside each training side
    unlabelled : Frames chosen without their labels. A method that has `adapt` gets a second,
        marked row in which it has seen those of the test cameras.
    average_groups : whether the overall score is the mean of the groups', not of the images'
    weights : a backbone's name to a file of weights, or to "random"
    title, notes, simulated : for the outputs
    out : a folder that is brought up to date after each method
    keep_going : whether any method that fails is reported as not run. One that lacks its
        weights or torch always is.

    Examples
    --------
    >>> import numpy as np
    >>> images = np.random.default_rng(0).random((20, 8, 8, 3)) / 2
    >>> images[10:, :, :, 0] += 0.5
    >>> result = compare(["pixels"], images, ["blue"] * 10 + ["red"] * 10)
    >>> result.score("pixels")[0]
    100.0
    """
    check_count("seeds", seeds)
    if not isinstance(methods, Mapping):
        methods = {name: name for name in ([methods] if isinstance(methods, str) else methods)}
    problem = Problem.of(X, y, groups, task, attributes)
    is_ours = cv is None or isinstance(cv, Integral)
    seen = survey(problem.frames).check() if is_ours or tune else None
    if seen is not None and is_ours:
        cv = honest_split(problem, seen, cv)
    split = cv if isinstance(cv, Split) else users_split(problem, cv)
    settings = {"profile": profile, "seeds": seeds, "tuned": tune}
    result = Comparison(problem, split, title, list(notes), simulated, settings, average_groups)
    others = None if unlabelled is None or not len(unlabelled) else as_frames(unlabelled)
    estimators = {}
    for label, method in methods.items():  # A wrong name is reported before any long work.
        try:
            estimators[label] = prepare(method, problem, store, profile, weights or {})
        except MethodUnavailableError as error:
            result.not_run[label] = str(error)
    try:
        for number, (label, estimator) in enumerate(estimators.items(), 1):
            if out is not None:
                print(f"[{number}/{len(estimators)}] {label}", file=sys.stderr, flush=True)
            try:
                runs = run_method(estimator, problem, split, seeds, others, seen if tune else None)
            except Exception if keep_going else MethodUnavailableError as error:  # noqa: B030
                result.not_run[label] = " ".join(str(error).split()) or type(error).__name__
                result.has_failures |= not isinstance(error, MethodUnavailableError)
                continue
            for suffix, run in runs.items():
                result.add(f"{label}{suffix}", run)
            if out is not None:
                result.write(out, report=False)
    finally:
        if out is not None and result.runs:
            result.write(out)
    return result


def prepare(
    method: Any, problem: Problem, store: StoreLike, profile: str, weights: Mapping[str, str]
) -> Any:
    """The user's estimator as it is, or a named method set up for this problem."""
    if not isinstance(method, str | Variant):
        if not hasattr(method, "fit"):
            raise TypeError(f"{method!r:.60} is neither a method's name nor an estimator.")
        return method
    variant = Variant(method) if isinstance(method, str) else method
    estimator = make_method(variant.name, problem.task, store, profile, **variant.params)
    set_everywhere(estimator, {"attributes": problem.attributes})
    set_weights(estimator, weights)
    if variant.trained or variant.scored or variant.n_images:
        return Restricted(estimator, variant.trained, variant.scored, variant.n_images)
    # A view's pixels say something of its own temperature only.
    if problem.is_by_scene and len({frame.camera for frame in problem.frames}) > 1:
        return PerCamera(estimator)
    return estimator
