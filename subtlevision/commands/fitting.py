"""`compare` and `train`: the commands that read labelled images."""

import os
from argparse import Namespace
from datetime import date
from importlib.util import find_spec

import numpy as np

from .._utils.parallel import is_first_process
from ..console import say
from ..datasets import Dataset
from ..datasets.sources import load_data
from ..evaluation.engine import prepare
from ..evaluation.estimates import estimate, usual_methods
from ..evaluation.experiment import check_writable, finish, method_names, run_comparison
from ..evaluation.methods import METHODS
from ..evaluation.problem import Problem
from ..evaluation.runs import tune, weight_origins
from ..evaluation.splits import given_split, honest_split, pair_numbers, read_split
from ..evaluation.survey import Survey, survey
from ..evaluation.trained import TrainedModel, training_range
from ..persistence import save


def compare(arguments: Namespace) -> int:
    data, problem, seen = _read(arguments)
    if arguments.split:
        split = read_split(arguments.split, problem)
    elif data.is_train is not None and not arguments.folds:
        split = given_split(problem, seen, data.is_train)
    else:
        split = honest_split(problem, seen, arguments.folds)
    names = method_names(arguments, usual_methods(problem))
    runnable = [
        it for it in names if ":" not in it and (find_spec("torch") or not METHODS[it].is_deep)
    ]
    fits = [len(train) for train, _ in split.folds] * arguments.seeds * (3 if arguments.tune else 1)
    say(f"Split: {split.description}.")
    say(estimate(runnable, problem, seen.shapes, fits, arguments.profile))
    return finish(
        run_comparison(arguments, names, data, split, f"Comparison on {arguments.data}"), arguments
    )


def train(arguments: Namespace) -> None:
    if os.path.isdir(arguments.out):
        raise IsADirectoryError(f"--out {arguments.out} is a folder: name a file.")
    check_writable(os.path.dirname(arguments.out) or ".")
    data, problem, seen = _read(arguments)
    keep = np.ones(len(problem.y), bool) if data.is_train is None else data.is_train.copy()
    if arguments.train_until:
        if not problem.has("time"):
            raise ValueError("--train-until needs a time for every image.")
        keep &= [it.time.date() < date.fromisoformat(arguments.train_until) for it in data.images]
    if not keep.any():
        raise ValueError("No image is left to train on.")
    problem, seen = problem.take(rows := np.flatnonzero(keep)), seen.of(rows)
    model = prepare(
        arguments.method, problem, arguments.cache, arguments.profile, dict(arguments.weights)
    )
    say("\n".join([*data.notes, f"Training on {len(rows):,} of {len(keep):,} images."]))
    say(estimate([arguments.method], problem, seen.shapes, [len(rows)], arguments.profile))
    for note in tune(model, problem, seen) if arguments.tune else []:
        say(note)
    model.fit(problem.frames, problem.y)
    attributes = problem.attribute_names if problem.task == "attributes" else ()
    limits = training_range(seen.thumbnails)
    if is_first_process():
        save(
            TrainedModel(model, arguments.method, data.cameras or (), limits, attributes),
            arguments.out,
        )
        say(
            f"Saved {arguments.out}"
            + "".join(f"; weights: {it}" for it in set(weight_origins(model)))
            + "."
        )


def _read(arguments: Namespace) -> tuple[Dataset, Problem, Survey]:
    """The data, after a look at every image."""
    data = load_data(arguments.data, arguments.task, weather=arguments.weather, hour=arguments.hour)
    if arguments.max_images and arguments.max_images < len(data.images):
        data.notes.append(f"A random sample of the {len(data.images):,} images was used.")
        data = data.take(_sample(data, arguments.max_images))
    seen = survey(list(data.images))
    if seen.errors and arguments.skip_unreadable and len(seen.errors) < len(data.images):
        data.notes += [f"Skipped {error}" for error in seen.errors.values()]
        rows = np.setdiff1d(np.arange(len(data.images)), list(seen.errors))
        data, seen = data.take(rows), seen.of(rows)
    seen.check("Mend them, or pass --skip-unreadable.")
    problem = Problem.of(data.images, data.target, data.groups, data.task, data.attributes)
    say(
        problem.describe()
        + (" Pass --task if that is wrong." if os.path.isfile(arguments.data) else "")
    )
    return data, problem, seen


def _sample(data: Dataset, count: int) -> np.ndarray:
    """Rows drawn evenly through the classes, with pairs kept whole."""
    tickets = np.random.default_rng(0).random(len(data.images))
    if data.task == "classify":
        for label in np.unique(data.target):
            rows = np.flatnonzero(data.target == label)
            tickets[rows] = np.argsort(np.argsort(tickets[rows])) / len(rows)
        pairs = pair_numbers(list(data.images), data.task)
        tickets = tickets[np.unique(pairs, return_index=True)[1]][pairs]
    return np.sort(np.argsort(tickets, kind="stable")[:count])
