"""Table 3 of the SoSNet paper: sunrise or sunset. The easy task gives its Table 1."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from subtlevision import console
from subtlevision._utils.partitions import join
from subtlevision.datasets import load_sunrise_sunset
from subtlevision.evaluation import Comparison, Split
from subtlevision.evaluation.experiment import (
    finish,
    method_names,
    run_comparison,
    simulated_webcams,
)
from subtlevision.evaluation.ranking import with_interval
from subtlevision.evaluation.splits import mask_fold
from subtlevision.evaluation.variants import Variant

METHODS = (
    *("chance", "pixels", "fv-sp", "fv", "vlad-aug", "bovw-aug"),
    *("alexnet", "nin", "vgg16", "resnet101", "siamesenet", "sosnet-rand", "sosnet"),
    "best-sunrise",
)
ABLATION = {
    f"{pairing}/{loss}": Variant("sosnet", {"pairing": pairing, "pair_loss": loss})
    for pairing in ("selective", "random")
    for loss in ("ranking", "contrastive", "none")
}
ROWS = {"sunrise": "recall_sunrise", "sunset": "recall_sunset", "mAcc": "macc"}
PAIR_LIMITS = ("random", "same_day", "same_place", "same_day_and_place")


def make_split(data, task: str) -> Split:
    days = join([frame.pair_id for frame in data.images])
    if task == "easy":
        rng, tested = np.random.default_rng(0), []
        for camera in np.unique(data.groups):
            own = rng.permutation(np.unique(days[data.groups == camera]))
            tested += list(own[: -(-len(own) // 5)])
        return Split(
            [mask_fold(~np.isin(days, tested))], days, "a random fifth of each camera's days"
        )
    if data.is_train is not None:
        return Split([mask_fold(data.is_train)], days, "the test cameras of cameras.csv")
    count = min(5, len(set(data.groups)))
    if count < 2:
        raise ValueError("The hard task needs two cameras or more: add one, or pass --task easy.")
    return Split(
        list(GroupKFold(count).split(days, groups=data.groups)), days, f"{count} folds of cameras"
    )


def add_tables(result: Comparison) -> None:
    scores = {result.shown(label): groups for label, groups in result.scores.items()}
    for group in next(iter(scores.values()), []):
        table = {
            label: {
                row: with_interval(groups[group][metric], metric) for row, metric in ROWS.items()
            }
            for label, groups in scores.items()
        }
        title = "Mean over test cameras" if group == "all" else f"Camera {group}"
        result.tables[f"{title}, % [95% interval]"] = pd.DataFrame(table).T
    pairs = {
        label: {
            it.replace("_", " "): with_interval(groups["all"][f"pair_{it}"], "macc")
            for it in PAIR_LIMITS
        }
        for label, groups in scores.items()
        if "pair_random" in groups["all"]
    }
    if pairs:
        result.tables["Which of a pair is the sunrise, % of all test pairs"] = pd.DataFrame(pairs).T


def main(arguments: argparse.Namespace) -> int:
    webcams = (
        arguments.data
        or simulated_webcams(arguments.cache, n_cameras=8, n_days=16, n_test_cameras=3)[0]
    )
    data = load_sunrise_sunset(webcams, arguments.tolerance)
    names = method_names(
        arguments, list(ABLATION) if arguments.ablation else METHODS, list(ABLATION)
    )
    split, title = make_split(data, arguments.task), f"Sunrise or sunset, {arguments.task} task"
    options = {"average_groups": True, "simulated": not arguments.data}
    result = run_comparison(arguments, names, data, split, title, ABLATION, **options)
    add_tables(result)
    return finish(result, arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", metavar="WEBCAMS", help="a webcam folder (default: simulated cameras)")
    add("--task", choices=("hard", "easy"), default="hard", help="hard tests on unseen cameras")
    add("--tolerance", type=float, default=30, help="minutes from sunrise or sunset (default: 30)")
    add("--ablation", action="store_true", help="run each pairing with each pair loss instead")
    console.add_comparison_options(
        parser, "results/table3", str(Path(__file__).parents[1] / "cache")
    )
    sys.exit(console.run(main, parser.parse_args()))
