"""Table 4 of the SoSNet paper: temperature from a webcam, with a model for each scene."""

import argparse
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
from simulated import CACHE, simulated_webcams

from subtlevision import Comparison, Dataset, make_method
from subtlevision._utils.partitions import number_groups
from subtlevision._utils.wording import number, with_interval
from subtlevision.cli import console, options
from subtlevision.cli.comparing import chosen_methods, finish, run_comparison
from subtlevision.datasets import load_temperature
from subtlevision.drawing import overlay
from subtlevision.evaluation.splits import Split, folds_of, mask_fold
from subtlevision.methods import find_method
from subtlevision.reporting import figures
from subtlevision.tasks import OVERALL

METHODS = (
    *("calendar", "pixels", "local-regression", "lr-temporal", "global-ridge", "fv"),
    *("cnn", "transient", "fc6", "pool4", "sosnet-pool4"),
    *("best-temperature", "best-temperature-date"),
)
# The paper's C = 100 is for labels in °C.
IN_DEGREES = {
    name: find_method(name).with_parameters(unit_free=False)
    for name in ("pixels", "fv", "cnn", "transient", "fc6", "pool4", "sosnet-pool4")
}
STAND_IN = (
    "transient learns the weather records' sky, rain, fog, snow and visibility from the training "
    "frames, standing in for the Transient Attributes data set."
)
FOLDS = 5


def make_split(data: Dataset, kind: str, train_until: date | None) -> Split:
    days = np.array([frame.time.date() for frame in data.images])
    weeks = number_groups((scene, day.isocalendar()[:2]) for scene, day in zip(data.groups, days))
    starts = {scene: days[data.groups == scene].min() for scene in set(data.groups)}
    if kind == "months":
        months = [months_between(starts[scene], day) for scene, day in zip(data.groups, days)]
        return Split(folds_of(np.array(months) % FOLDS), weeks, "every fifth month in turn")
    ends = {scene: train_until or start + timedelta(days=365) for scene, start in starts.items()}
    is_train = days < np.array([ends[scene] for scene in data.groups])
    for scene, end in sorted(ends.items()):
        if len(set(is_train[data.groups == scene])) < 2:
            raise ValueError(
                f"{scene} has frames on only one side of {end}: pass another --train-until, or "
                "--split months."
            )
    description = f"forward, from {train_until or 'the second year'} on"
    return Split([mask_fold(is_train)], weeks, description)


def months_between(start: date, end: date) -> int:
    return 12 * (end.year - start.year) + end.month - start.month


def add_table(result: Comparison) -> None:
    def cell(label: str, scene: str) -> str:
        r2, _, _ = result.score(label, "r2", scene)
        return f"{number(r2, 'r2')} / {with_interval(result.score(label, 'rmse', scene), 'rmse')}"

    columns = {scene: scene for scene in result.scorer.members} | {"mean": OVERALL}
    table = {
        result.shown(label): {title: cell(label, scene) for title, scene in columns.items()}
        for label in result.runs
    }
    result.tables["R² / RMSE in °C [95% interval]"] = pd.DataFrame(table).T


def add_signal_maps(result: Comparison, cache: str) -> None:
    training = result.data.take(result.split.folds[0][0])
    maps = []
    for scene in result.scorer.members:
        own = training.take(training.groups == scene)
        model = make_method("local-regression", store=cache, patch_sizes=(2,))
        model.fit(own.images, own.target)
        maps.append((scene, overlay(own.images[0], model[-1].signal_)))
    title = "Where the signal is: each patch's held-out R², on training frames"
    result.figures[title] = figures.gallery(maps, columns=min(len(maps) + 1, 4))


def main(arguments: argparse.Namespace) -> int:
    if bool(arguments.data) != bool(arguments.weather):
        raise ValueError("Pass both --data and --weather, or neither for simulated scenes.")
    folders = (arguments.data, arguments.weather)
    if not arguments.data:
        folders = simulated_webcams(arguments.cache, n_cameras=2, n_days=40, every=14)
    data = load_temperature(*folders, arguments.hour, arguments.tolerance)
    methods = chosen_methods(arguments, data.task, METHODS, variants=IN_DEGREES)
    if "transient" in methods:
        data.notes.append(STAND_IN)
    result = run_comparison(
        arguments,
        methods,
        data,
        make_split(data, arguments.split, arguments.train_until),
        title="Temperature from a webcam",
        average_groups=True,
        simulated=not arguments.data,
        diagnose=False,
    )
    if result.runs:
        add_table(result)
        add_signal_maps(result, arguments.cache)
    result.write(arguments.out)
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
    options.add_comparison(parser, out="results/table4", cache=CACHE)
    sys.exit(console.run(main, parser.parse_args()))
