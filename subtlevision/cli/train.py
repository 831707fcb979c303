"""`subtlevision train`."""

import os
from argparse import Namespace
from datetime import date

import numpy as np

from .._utils.outputs import check_replaceable, check_writable
from .._utils.parallel import is_first_process
from .._utils.partitions import first_rows, number_groups
from .._utils.wording import number, with_interval
from ..datasets import Dataset
from ..evaluation.splitting import FOLDS
from ..images import shared_decodes
from ..methods import Method, TrainedModel
from ..methods.costs import estimate_cost
from ..methods.parts import facts_of
from ..methods.registry import recommended_method
from ..persistence import check_classes, is_model_file, save
from ..training import train
from .comparing import method_or_estimator
from .console import say
from .options import setup_of
from .reading import read_data


@shared_decodes.during_run()
def main(arguments: Namespace) -> None:
    """Fit one method, and save it."""
    check_replaceable(arguments.out, is_model_file)
    check_writable(os.path.dirname(arguments.out) or ".")
    data, previews = read_data(arguments)
    if arguments.train_until:
        data = _tested_from(data, arguments.train_until)
    rows = np.arange(len(data)) if data.is_train is None else np.flatnonzero(data.is_train)
    if not len(rows):
        raise ValueError("No image is left to train on.")
    name = arguments.method or recommended_method(data)
    method = method_or_estimator(name, data.task)
    if not isinstance(method, Method):
        check_classes(method)
    say(f"Training {name} on {len(rows):,} of {len(data):,} images.")
    has_folds = not arguments.no_folds and (len(rows) == len(data) or data.kind.has_intervals)
    fits = [rows] * (1 + FOLDS if has_folds else 1)
    if isinstance(method, Method):
        say(estimate_cost([method], data, previews.shapes, fits, arguments.profile))
    model = train(
        data, method, tune=arguments.tune, score=not arguments.no_folds, **setup_of(arguments)
    )
    model.method = name
    if is_first_process():
        save(model, arguments.out)
        print("\n".join(_summary(model, data)))
        say(f"Saved {arguments.out}.")


def _tested_from(data: Dataset, day: date) -> Dataset:
    if not data.has("time"):
        raise ValueError("--train-until needs a time for every image.")
    is_train = np.array([frame.time.date() < day for frame in data.images])
    is_train = is_train[first_rows(number_groups(frame.pair_id for frame in data.images))]
    if data.is_train is not None:
        is_train &= data.is_train
    # The question is now about later days, on which the same groups come again.
    frames = [frame.with_(group=None) for frame in data.images]
    return data.replace(images=frames, is_train=is_train, groups=None)


def _summary(model: TrainedModel, data: Dataset) -> list[str]:
    metric = data.kind.metric
    lines = []
    if score := model.held_out:
        interval = with_interval([score["value"], score["low"], score["high"]], metric.name)
        lines.append(f"Held-out score ({metric.title}): {interval}. Split: {score['split']}.")
    if model.margin is not None:
        lines.append(f"Nine in ten held-out errors were under {number(model.margin, metric.name)}.")
    lines += model.notes
    for fact, title in (("size", "Size seen"), ("weights", "Weights")):
        if stated := facts_of(model.estimator, fact):
            lines.append(f"{title}: {', '.join(stated)}.")
    return lines
