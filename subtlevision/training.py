"""`train`: one method, scored on held-out images and then fitted for daily use."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._utils.wording import with_interval
from .comparison import as_dataset
from .datasets import Dataset
from .evaluation import Result, Split
from .evaluation.fits import Protocol, Run, run_method
from .evaluation.scoring import WITHOUT_LOOK_ALIKES
from .evaluation.sides import TrainingSide, ask
from .evaluation.splitting import choose_split
from .evaluation.tuning import tuned
from .images import learn_levels, shared_decodes, with_levels
from .methods import Candidate, Setup, TrainedModel
from .methods.familiarity import (
    MOST_ROWS,
    Neighbourhood,
    encoding_steps,
    learnt_times,
    own_features,
    training_range,
)
from .methods.registry import recommended_method
from .previews import preview
from .store import StoreLike
from .tasks import OVERALL

_COVERAGE = 0.9


@shared_decodes.during_run()
def train(
    data: Dataset,
    method: Any = None,
    *,
    store: StoreLike = None,
    profile: str = "quick",
    weights: Mapping[str, str] | None = None,
    size: int | None = None,
    epochs: int | None = None,
    device: str | None = None,
    tune: bool = False,
    score: bool = True,
) -> TrainedModel:
    """Fit one method, with its held-out score, and what it needs to flag unfamiliar images.

    Parameters
    ----------
    data : Dataset
        Images that it marks as test images are scored, and not learnt from. Without any, the
        score is cross-validated, and then all images are learnt from.
    method : str, Method or estimator, optional
        By default the one that is recommended for the data.
    store, profile, weights, size, epochs, device, tune
        As for `compare`.
    score : bool, default=True
        False saves the fits of a cross-validation. A regression then has no intervals.

    Returns
    -------
    TrainedModel
    """
    data = as_dataset(data, None)
    method = recommended_method(data) if method is None else method
    setup = Setup(
        store=store, profile=profile, weights=weights or {}, size=size, epochs=epochs, device=device
    )
    candidate = setup.prepare(method, data)
    setup.check_weights_are_used([candidate.estimator])
    protocol = Protocol(tune=tune)
    if data.is_train is not None and not data.is_train.all():
        split = choose_split(data, store=store)
        side = TrainingSide.of(data, split, split.folds[0])
    else:
        split = None
        side = TrainingSide.of_all(data, store)
    estimator = candidate.estimator
    notes = []
    if tune:
        estimator, note = tuned(estimator, candidate.grids(data.task), side)
        notes.append(note)
    model = _for_daily_use(side.fit(estimator), side)
    model.method = candidate.method.name_for(data.task) if candidate.method else ""
    model.notes = notes
    if split is not None:
        _keep_score(model, Run(candidate, [ask(model.estimator, data, split.tested)]), data, split)
    # Nothing is fitted on test images, so an interval's margin always takes training folds.
    if score and (split is None or data.kind.has_intervals):
        try:
            _cross_validate(model, candidate, side.data.replace(is_train=None), store, protocol)
        except ValueError as error:  # The model itself is whole, and is kept.
            model.notes.append(f"It could not be cross-validated. {error}")
    return model


def _cross_validate(
    model: TrainedModel, candidate: Candidate, data: Dataset, store: StoreLike, protocol: Protocol
) -> None:
    split = choose_split(data, store=store)
    run = run_method(candidate, data, split, protocol)[""]
    if model.held_out is None:
        _keep_score(model, run, data, split)
    if data.kind.has_intervals:
        model.margin = _margin(data.kind.errors(data.target[split.tested], run.answers[0]))


def _for_daily_use(estimator: Any, side: TrainingSide) -> TrainedModel:
    data = side.data
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:MOST_ROWS])
    frames = list(data.images[rows])
    levels = learn_levels(frames)
    model = TrainedModel(estimator, cameras=data.cameras, levels=levels)
    model.limits = training_range(preview(with_levels(frames, levels)).check().thumbnails)
    if data.target.ndim == 2:
        model.attributes = data.attribute_names
    if (features := own_features(estimator, frames)) is not None:
        bias = encoding_steps(estimator)[-1].in_sample_bias
        model.neighbourhood = Neighbourhood.around(features, side.blocks[rows], bias)
    if data.per_camera and data.has("time"):
        model.times = learnt_times(list(data.images))
    return model


def _keep_score(model: TrainedModel, run: Run, data: Dataset, split: Split) -> None:
    result = Result(data, split)
    result.add(model.method, run)
    metric = result.metric.name
    model.held_out = dict(zip(("value", "low", "high"), result.score(model.method)))
    model.held_out |= {"metric": metric, "split": split.description}
    notes = [*split.notes, result.scorer.shortage()]
    if apart := result.scores[model.method][OVERALL].get(metric + WITHOUT_LOOK_ALIKES):
        notes.append(f"Without look-alikes: {with_interval(apart.interval(), metric)}.")
    model.notes += filter(None, notes)


def _margin(errors: np.ndarray) -> float:
    """The conformal bound: a new error falls under it with probability `_COVERAGE`."""
    level = min(1, _COVERAGE * (len(errors) + 1) / len(errors))
    return float(np.quantile(errors, level, method="higher"))
