"""Table 4 of the SoSNet paper: temperature from a webcam, with a model for each scene."""

import argparse
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from subtlevision import console, make_method
from subtlevision._utils.partitions import join
from subtlevision.datasets import load_temperature
from subtlevision.drawing import overlay
from subtlevision.evaluation import Comparison, Split, figures
from subtlevision.evaluation.experiment import (
    finish,
    method_names,
    run_comparison,
    simulated_webcams,
)
from subtlevision.evaluation.ranking import number, with_interval
from subtlevision.evaluation.splits import folds_of, mask_fold

METHODS = (
    *("calendar", "pixels", "local-regression", "lr-temporal", "global-ridge", "fv"),
    *("cnn", "transient", "fc6", "pool4", "sosnet-pool4"),
    *("best-temperature", "best-temperature-date"),
)
STAND_IN = (
    "transient learns the weather records' sky, rain, fog, snow and visibility from the training "
    "frames, standing in for the Transient Attributes data set."
)


def make_split(data, kind: str, train_until: date | None) -> Split:
    days = np.array([frame.time.date() for frame in data.images])
    weeks = join([(scene, day.isocalendar()[:2]) for scene, day in zip(data.groups, days)])
    starts = {scene: days[data.groups == scene].min() for scene in set(data.groups)}
    if kind == "months":
        months = [
            12 * (day.year - starts[it].year) + day.month - starts[it].month
            for it, day in zip(data.groups, days)
        ]
        return Split(folds_of(np.array(months) % 5), weeks, "every fifth month in turn")
    ends = {scene: train_until or start + timedelta(days=365) for scene, start in starts.items()}
    is_train = days < np.array([ends[scene] for scene in data.groups])
    for scene, end in sorted(ends.items()):
        if len(set(is_train[data.groups == scene])) < 2:
            raise ValueError(
                f"{scene} has frames on only one side of {end}: pass another --train-until, or "
                "--split months."
            )
    return Split(
        [mask_fold(is_train)], weeks, f"forward, from {train_until or 'the second year'} on"
    )


def add_table(result: Comparison) -> None:
    table = {
        result.shown(label): {
            "mean"
            if scene == "all"
            else scene: f"{number(it['r2'][0], 'r2')} / {with_interval(it['rmse'], 'rmse')}"
            for scene, it in reversed(scenes.items())
        }
        for label, scenes in result.scores.items()
    }
    result.tables["R² / RMSE in °C [95% interval]"] = pd.DataFrame(table).T


def add_figures(result: Comparison, cache: str) -> None:
    best = sorted(result.runs, key=lambda label: result.score(label)[0])[:2]
    shown = [label for label in result.runs if label in (*best, "calendar", "pool4")]
    tested, training, maps = result.tested, result.problem.take(result.split.folds[0][0]), []
    for scene in np.unique(tested.groups):
        rows = np.flatnonzero(tested.groups == scene)
        times = [tested.frames[row].time for row in rows]
        lines = {result.shown(label): result.runs[label].predictions[0][rows] for label in shown}
        result.figures[f"Temperature at {scene}, °C"] = figures.over_time(
            times, tested.y[rows], lines
        )
        own = training.take(np.flatnonzero(training.groups == scene))
        model = make_method("local-regression", store=cache, patch_sizes=(2,)).fit(
            own.frames, own.y
        )
        maps.append((scene, overlay(own.frames[0], model[-1].signal_)))
    title = "Where the signal is: each patch's held-out R², on training frames"
    result.figures[title] = figures.gallery(maps, columns=min(len(maps) + 1, 4))


def main(arguments: argparse.Namespace) -> int:
    if bool(arguments.data) != bool(arguments.weather):
        raise ValueError("Pass both --data and --weather, or neither for simulated scenes.")
    folders = arguments.data, arguments.weather
    if not arguments.data:
        folders = simulated_webcams(arguments.cache, n_cameras=2, n_days=40, every=14)
    data = load_temperature(*folders, arguments.hour, arguments.tolerance)
    names = method_names(arguments, METHODS)
    data.notes += [STAND_IN] * ("transient" in names)
    split = make_split(data, arguments.split, arguments.train_until)
    options = {"average_groups": True, "simulated": not arguments.data}
    result = run_comparison(arguments, names, data, split, "Temperature from a webcam", **options)
    if result.runs:
        add_table(result)
        add_figures(result, arguments.cache)
    return finish(result, arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", metavar="WEBCAMS", help="a webcam folder (default: simulated scenes)")
    add("--weather", metavar="DIR", help="a folder of CSV files for each camera")
    add("--split", choices=("forward", "months"), default="forward", help="default: forward")
    add("--train-until", type=date.fromisoformat, metavar="DATE", help="default: after a year")
    add("--hour", default="11", help="of the daily frame, on the camera's clock (default: 11)")
    add("--tolerance", type=float, default=30, help="minutes from the hour, and from a reading")
    console.add_comparison_options(
        parser, "results/table4", str(Path(__file__).parents[1] / "cache")
    )
    sys.exit(console.run(main, parser.parse_args()))
