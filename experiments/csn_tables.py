"""The tables of the Concept Sharing Network paper: part attributes, few-shot and zero-shot."""

import argparse
import sys

import numpy as np
import pandas as pd
from csn_variants import SHARING, Attribute, Variants, with_all_layers
from pointing import pointing
from simulated import CACHE

from subtlevision import Comparison
from subtlevision._utils.wording import with_interval
from subtlevision.cli import console, options
from subtlevision.cli.comparing import chosen_methods, finish, run_comparison
from subtlevision.datasets import load_data, simulate_creatures, with_landmarks
from subtlevision.ensemble import AttributeEnsemble
from subtlevision.evaluation.sides import TrainingSide
from subtlevision.evaluation.splitting import choose_split
from subtlevision.intervals import mean_of
from subtlevision.reporting import figures
from subtlevision.tasks import OVERALL

BASELINES = ("multitask", "multitask-conv4", "cam", "stn", "part-crops")
STAND_IN = "part-crops crops at the marked parts. It stands in for PANDA and the R-CNN method."
COMMONEST = 32
MOST_LISTED = 40
PARTS_SHOWN = 12


def precisions(result: Comparison, labels: list[str], attributes: list[Attribute]) -> pd.DataFrame:
    """A column for each method that ran: its AP on each attribute, and last their mean."""
    table = {}
    for label in labels:
        scores = result.scores.get(label, {})
        rows = {name: scores[name]["ap"] for name in map("::".join, attributes) if name in scores}
        if rows:
            rows[f"mean of {len(rows)}"] = mean_of(list(rows.values()), are_independent=True)
            cells = {name: with_interval(score.interval(), "ap") for name, score in rows.items()}
            table[result.shown(label)] = cells
    return pd.DataFrame(table)


def add_tables(result: Comparison, variants: Variants, common: list[Attribute]) -> None:
    def of_restricted(mark: str, *others: str) -> pd.DataFrame:
        labels = [label for label in variants.scored if mark in label and label in result.runs]
        return precisions(result, [*labels, *others], variants.scored[labels[0]] if labels else [])

    def on_commonest(*labels: str) -> pd.DataFrame:
        return precisions(result, list(labels), common[:COMMONEST]).tail(1).T

    accuracies = {
        result.shown(label): with_interval(result.score(label, "accuracy"), "accuracy")
        for label in result.best_first()
    }
    listed = common if len(common) <= MOST_LISTED else []
    tables = {
        "Table 1: AP with 500 training images": of_restricted("@500"),
        "Table 2: AP with 200 training images": of_restricted("@200"),
        "Table 3: AP on the commonest attributes": on_commonest(*BASELINES, "csn"),
        "Table 4: AP with soft sharing": on_commonest(*SHARING, "csn-soft", "csn-soft-1"),
        "Table 5: AP by what is shared, and among how many attributes": of_restricted("share-"),
        "Table 6: AP by attribute": precisions(result, ["multitask", "csn"], listed),
        "Table 7: mean accuracy, %": pd.DataFrame({"accuracy": accuracies}),
        "Table 8: AP with no labels, and supervised": of_restricted("zero-shot", "csn-no-sharing"),
    }
    result.tables |= {title: table for title, table in tables.items() if not table.empty}


def add_gains(result: Comparison) -> None:
    baselines = [label for label in result.best_first() if label in BASELINES[:2]]
    if not baselines or "csn" not in result.runs:
        return
    ours = result.scores["csn"]
    theirs = result.scores[baselines[0]]
    names = [name for name in ours if name != OVERALL]
    gains = {name: ours[name]["ap"].value - theirs[name]["ap"].value for name in names}
    label = f"AP of csn less {baselines[0]}"
    result.figures["Figure 5: gain by attribute"] = figures.bars(gains, label)


def add_attention(result: Comparison) -> None:
    fold = result.split.folds[0]
    side = TrainingSide.of(result.data, result.split, fold)
    tested = result.data.take(fold[1])
    shown = tested.images[:: len(tested) // 3 + 1]
    shares = {}
    for label in [label for label in ("csn", "best-attributes") if label in result.runs]:
        model = side.fit(result.runs[label].candidate.estimator)  # From the store.
        if isinstance(model, AttributeEnsemble):
            model = model.first_  # The network on DINOv2.
        parts = list(dict.fromkeys(part for part, _ in model.labelled_))[:PARTS_SHOWN]
        pictures = [(part, model.heat_maps([image], part)[0]) for image in shown for part in parts]
        result.figures[f"Attention of {result.shown(label)}"] = figures.gallery(pictures)
        if tested.marks and (hits := pointing(model, tested.images, tested.marks)):
            shares[result.shown(label)] = hits | {"mean": np.mean(list(hits.values()))}
    if shares:
        title = "Pointing: peaks within 15% of the side from the mark"
        result.tables[title] = pd.DataFrame(shares).round(3)


def main(arguments: argparse.Namespace) -> int:
    data = load_data(arguments.data, "attributes") if arguments.data else simulate_creatures()
    if data.marks:  # Only part-crops reads them.
        data = data.replace(images=with_landmarks(data.images, data.marks))
    split = choose_split(data, store=arguments.cache)
    train, _ = split.folds[0]
    positives = (data.target[train] == 1).sum(axis=0)
    common = [data.attributes[column] for column in np.argsort(-positives, kind="stable")]
    variants = Variants(data.attributes, common, len(train), arguments.profile)
    baselines = BASELINES if data.marks else BASELINES[:-1]
    usual = ["chance", *baselines, *variants.methods, "best-attributes"]
    methods = chosen_methods(arguments, data.task, usual, variants=variants.methods)
    if arguments.all_layers:
        methods = {label: with_all_layers(method) for label, method in methods.items()}
    if "part-crops" in methods:
        data.notes.append(STAND_IN)
    result = run_comparison(
        arguments,
        methods,
        data,
        split,
        title="Part attributes",
        simulated=not arguments.data,
        diagnose=False,
    )
    add_tables(result, variants, common)
    add_gains(result)
    add_attention(result)
    result.write(arguments.out)
    return finish(result, arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", metavar="CUB|CELEBA|CSV", help="default: simulated creatures")
    add("--all-layers", action="store_true", help="train the backbones in the quick profile too")
    options.add_comparison(parser, out="results/csn", cache=CACHE)
    sys.exit(console.run(main, parser.parse_args()))
