"""Table 3 of the SoSNet paper: sunrise or sunset. The easy task gives its Table 1.

Any table of two classes with a `pair` column can stand in for the webcams.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from simulated import CACHE, simulated_webcams
from sklearn.model_selection import GroupKFold

from subtlevision import Comparison, Dataset
from subtlevision._utils.partitions import number_groups
from subtlevision._utils.wording import with_interval
from subtlevision.cli import console, options
from subtlevision.cli.comparing import chosen_methods, finish, run_comparison
from subtlevision.datasets import load_data, load_sunrise_sunset
from subtlevision.evaluation.splits import Split, folds_of, mask_fold
from subtlevision.evaluation.splitting import choose_split
from subtlevision.methods import Method, find_method
from subtlevision.tasks import OVERALL

ON_PAIRS = ("siamesenet", "sosnet-rand", "sosnet")
METHODS = (
    *("chance", "pixels", "fv-sp", "fv", "vlad-aug", "bovw-aug"),
    *("alexnet", "nin", "vgg16", "resnet101", *ON_PAIRS),
    "best-sunrise",
)
# The ablation is of the losses alone, and to calibrate would train each backbone once more.
ABLATION = {
    f"{pairing}/{loss}": find_method("sosnet").with_parameters(
        pairing=pairing, pair_loss=loss, calibrate=False
    )
    for pairing in ("selective", "random")
    for loss in ("ranking", "contrastive", "none")
}
PAIR_COLUMNS = {
    limit.replace("_", " "): f"pair_{limit}"
    for limit in ("random", "same_day", "same_place", "same_day_and_place")
}
# The paper's SGD suits the scale of VGG's features. A ResNet hardly learns under it.
FOR_ANY_BACKBONE = {"optimizer": "adam", "learning_rate": 3e-4, "final_rate": 1e-4}
FOLDS = 5


def easy_split(data: Dataset, days: np.ndarray) -> Split:
    rng = np.random.default_rng(0)
    fold_of_day = np.zeros(days.max() + 1, int)
    for camera in np.unique(data.groups):
        own = rng.permutation(np.unique(days[data.groups == camera]))
        fold_of_day[own] = np.arange(len(own)) % FOLDS
    return Split(folds_of(fold_of_day[days]), days, f"{FOLDS} folds of each camera's days")


def hard_split(data: Dataset, days: np.ndarray) -> Split:
    if data.is_train is not None:
        return Split([mask_fold(data.is_train)], days, "the test cameras of cameras.csv")
    count = min(FOLDS, len(set(data.groups)))
    if count < 2:
        raise ValueError("The hard task needs two cameras or more: add one, or pass --task easy.")
    folds = list(GroupKFold(count).split(days, groups=data.groups))
    return Split(folds, days, f"{count} folds of cameras")


def score_table(result: Comparison, group: str, columns: dict[str, str]) -> pd.DataFrame:
    rows = {
        result.shown(label): {
            title: with_interval(result.score(label, metric, group), metric)
            for title, metric in columns.items()
            if metric in result.scores[label][group]
        }
        for label in result.runs
        if not result.runs[label].candidate.is_chance
    }
    return pd.DataFrame(rows).T


def add_tables(result: Comparison) -> None:
    classes = np.unique(result.data.target)
    columns = {str(name): f"recall_{name}" for name in classes} | {"mean": "macc"}
    over = ", mean over test cameras" if result.data.cameras else ""
    tables = {f"Class accuracy{over}, %": score_table(result, OVERALL, columns)}
    for camera in result.scorer.members:
        tables[f"Class accuracy on {camera}, %"] = score_table(result, camera, columns)
    pairs = score_table(result, OVERALL, PAIR_COLUMNS)
    tables["Pairs put in the right order, % of all test pairs"] = pairs
    result.tables |= {title: table for title, table in tables.items() if not table.empty}


def load(arguments: argparse.Namespace) -> Dataset:
    if not arguments.data:
        webcams, _ = simulated_webcams(arguments.cache, n_cameras=8, n_days=16, n_test_cameras=3)
        return load_sunrise_sunset(webcams, arguments.tolerance)
    if not Path(arguments.data).is_file():
        return load_sunrise_sunset(arguments.data, arguments.tolerance)
    data = load_data(arguments.data, "classify")
    if not data.has("pair_id") or len(set(data.target)) != 2:
        raise ValueError(f"{arguments.data} needs two classes, and a pair for each image.")
    if arguments.task == "easy":
        raise ValueError("--task easy is for webcams. A table is split as `compare` splits it.")
    return data


def make_split(data: Dataset, arguments: argparse.Namespace) -> Split:
    if not data.cameras:
        return choose_split(data, store=arguments.cache)
    days = number_groups(frame.pair_id for frame in data.images)
    return easy_split(data, days) if arguments.task == "easy" else hard_split(data, days)


def variants(backbone: str | None, profile: str) -> dict[str, Method]:
    """The networks that learn from pairs, on the backbone that was asked for."""
    changes = {"backbone": backbone} if backbone else {}
    if profile == "paper" and backbone not in (None, "vgg16"):
        changes |= FOR_ANY_BACKBONE
    networks = {name: find_method(name) for name in ON_PAIRS} | ABLATION
    return {label: method.with_parameters(**changes) for label, method in networks.items()}


def main(arguments: argparse.Namespace) -> int:
    data = load(arguments)
    usual = METHODS if data.cameras else ("chance", "pixels", *ON_PAIRS)
    if arguments.ablation:
        usual = list(ABLATION)
    networks = variants(arguments.backbone, arguments.profile)
    title = f"Sunrise or sunset, {arguments.task} task" if data.cameras else "Learning from pairs"
    result = run_comparison(
        arguments,
        chosen_methods(arguments, data.task, usual, variants=networks),
        data,
        make_split(data, arguments),
        title=title,
        average_groups=bool(data.cameras),
        simulated=not arguments.data,
        diagnose=False,
    )
    add_tables(result)
    result.write(arguments.out)
    return finish(result, arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", metavar="WEBCAMS|TABLE", help="default: simulated cameras")
    add("--task", choices=("hard", "easy"), default="hard", help="hard tests on unseen cameras")
    add("--tolerance", type=float, default=30, help="minutes from sunrise or sunset (default: 30)")
    add("--ablation", action="store_true", help="run each pairing with each pair loss instead")
    add(
        "--backbone", metavar="NAME", help="for the networks that learn from pairs (default: vgg16)"
    )
    options.add_comparison(parser, out="results/table3", cache=CACHE)
    sys.exit(console.run(main, parser.parse_args()))
