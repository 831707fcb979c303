"""The tables of the Concept Sharing Network paper: part attributes, few-shot and zero-shot."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from subtlevision import console
from subtlevision.datasets import load_data, simulate_creatures, with_landmarks
from subtlevision.evaluation import Comparison, figures
from subtlevision.evaluation.engine import prepare
from subtlevision.evaluation.experiment import finish, method_names, run_comparison
from subtlevision.evaluation.pointing import pointing
from subtlevision.evaluation.problem import Problem
from subtlevision.evaluation.ranking import with_interval
from subtlevision.evaluation.scores import mean_of
from subtlevision.evaluation.splits import given_split, honest_split
from subtlevision.evaluation.survey import survey
from subtlevision.evaluation.variants import Variant

BASELINES = ("multitask", "multitask-conv4", "cam", "stn", "part-crops")
SHARING = {"csn-no-sharing": "none", "csn-parts": "parts", "csn": "both"}
SIZES = (500, 200)
# The paper's choices for its Tables 1 and 2, 5, and 8. Other data gets choices of the same kind.
FEW_SHOT = "belly::solid breast::white bill::grey bill::black"
SHARED = "bill::curved_(up_or_down) bill::brown bill::orange bill::red"
UNSEEN = """belly::solid upperparts::black crown::black underparts::black breast::multi-colored
    crown::buff underparts::brown belly::striped wing::yellow belly::brown wing::spotted
    bill::yellow throat::red belly::red wing::olive upperparts::orange wing::iridescent
    belly::olive underparts::green forehead::purple"""
STAND_IN = "part-crops crops at the marked parts. It stands in for PANDA and the R-CNN method."


def chosen(attributes: list, papers: str, otherwise: list) -> list:
    wanted = [tuple(name.split("::")) for name in papers.split()]
    return wanted if set(wanted) <= set(attributes) else otherwise


def composable(attributes: list) -> list:
    """Up to a fifth of the attributes, such that the rest still teach each part and pattern."""
    hidden = []
    for index in np.random.default_rng(0).permutation(len(attributes)):
        rest = [it for it in attributes if it not in (*hidden, attributes[index])]
        is_taught = all(attributes[index][side] in [it[side] for it in rest] for side in (0, 1))
        if is_taught and len(hidden) < min(20, len(attributes) // 5):
            hidden.append(attributes[index])
    return hidden


def related(attributes: list, targets: list, sides: tuple = (0, 1)) -> list:
    """The attributes that share a part (0) or a pattern (1) with a target."""
    return [it for it in attributes if any(it[s] == target[s] for target in targets for s in sides)]


def make_variants(attributes: list, common: list, n_train: int, profile: str) -> dict[str, Variant]:
    variants = {"multitask-conv4": Variant("multitask", {"top_layer": "conv4"})}
    variants |= {label: Variant("csn", {"sharing": kind}) for label, kind in SHARING.items()}
    variants["csn-soft"] = Variant("csn", {"soft": "one-hot"})
    variants["csn-soft-1"] = Variant("csn", {"soft": "ones"})
    few = chosen(attributes, FEW_SHOT, common[:4])
    for size in [size for size in SIZES if size < n_train]:
        longer = {"epochs": 30} if profile == "quick" else {}  # A small set has few steps an epoch.
        for label, kind in SHARING.items():
            trained = few if kind == "none" else related(attributes, few)
            variants[f"{label}@{size}"] = Variant(
                "csn", {"sharing": kind} | longer, trained, few, size
            )
    four = chosen(attributes, SHARED, related(common, common[:1], (0,))[:4])
    for kind, trained in (
        ("none", four),
        ("parts", four),
        ("parts", related(attributes, four, (0,))),
        ("both", related(attributes, four)),
    ):
        variants[f"share-{kind}-of-{len(trained)}"] = Variant(
            "csn", {"sharing": kind}, trained, four
        )
    if unseen := chosen(attributes, UNSEEN, composable(attributes)):
        variants["zero-shot"] = Variant(
            "csn", {}, [it for it in attributes if it not in unseen], unseen
        )
    return variants


def precision_table(
    result: Comparison, labels: list, attributes: list, each: bool = True
) -> pd.DataFrame:
    table = {}
    for label in filter(result.scores.__contains__, labels):
        scores = result.scores[label]
        draws = {name: scores[name]["ap"] for name in map("::".join, attributes) if name in scores}
        mean = {f"mean of {len(draws)}": mean_of(list(draws.values()))} if draws else {}
        rows = (draws if each else {}) | mean
        table[result.shown(label)] = {name: with_interval(it, "ap") for name, it in rows.items()}
    return pd.DataFrame(table) if each else pd.DataFrame(table).T


def add_tables(result: Comparison, variants: dict[str, Variant], common: list) -> None:
    def partial_table(mark: str, *others: str) -> pd.DataFrame:
        labels = [label for label in result.scores if mark in label and label in variants]
        return precision_table(
            result, [*labels, *others], variants[labels[0]].scored if labels else []
        )

    accuracies = {
        result.shown(label): {"accuracy": with_interval(scores["all"]["accuracy"], "macc")}
        for label, scores in result.scores.items()
        if "all" in scores
    }
    tables = {
        "Table 1: AP with 500 training images": partial_table("@500"),
        "Table 2: AP with 200 training images": partial_table("@200"),
        "Table 3: AP on the commonest attributes": precision_table(
            result, [*BASELINES, "csn"], common[:32], False
        ),
        "Table 4: AP with soft sharing": precision_table(
            result, [*SHARING, "csn-soft", "csn-soft-1"], common[:32], False
        ),
        "Table 5: AP by what is shared, and among how many attributes": partial_table("share-"),
        "Table 6: AP by attribute": precision_table(
            result, ["multitask", "csn"], common if len(common) <= 40 else []
        ),
        "Table 7: mean accuracy, %": pd.DataFrame(accuracies).T,
        "Table 8: AP with no labels, and supervised": partial_table("zero-shot", "csn-no-sharing"),
    }
    result.tables |= {title: table for title, table in tables.items() if not table.empty}
    baselines = [label for label in BASELINES[:2] if label in result.scores]
    if baselines and "csn" in result.scores:
        best, ours = max(baselines, key=lambda label: result.score(label)[0]), result.scores["csn"]
        gains = {
            it: ours[it]["ap"][0] - result.scores[best][it]["ap"][0] for it in ours if it != "all"
        }
        result.figures["Figure 5: gain by attribute"] = figures.bars(
            gains, f"AP of csn less {best}"
        )


def add_attention(result: Comparison, marks: list | None, arguments: argparse.Namespace) -> None:
    (train, test), problem, shares = result.split.folds[0], result.problem, {}
    images = [problem.frames[row] for row in test]
    for label in filter(result.runs.__contains__, ("csn", "best-attributes")):
        model = prepare(label, problem, arguments.cache, arguments.profile, dict(arguments.weights))
        model.fit(problem.take(train).frames, problem.y[train])  # From the store.
        model = getattr(model, "first_", model)  # Of an ensemble, the network on DINOv2.
        parts, shown = (
            list(dict.fromkeys(part for part, _ in model.labelled_))[:12],
            images[:: len(images) // 3 + 1],
        )
        pictures = [(part, model.heat_maps([image], part)[0]) for image in shown for part in parts]
        result.figures[f"Attention of {result.shown(label)}"] = figures.gallery(pictures)
        if marks and (hits := pointing(model, images, [marks[row] for row in test])):
            shares[result.shown(label)] = hits | {"mean": np.mean(list(hits.values()))}
    if shares:
        result.tables["Pointing: peaks within 15% of the side from the mark"] = pd.DataFrame(
            shares
        ).round(3)


def main(arguments: argparse.Namespace) -> int:
    data = load_data(arguments.data, "attributes") if arguments.data else simulate_creatures()
    if data.marks:  # Only part-crops reads them.
        data.images = with_landmarks(data.images, data.marks)
    problem = Problem.of(data.images, data.target, data.groups, data.task, data.attributes)
    seen = survey(problem.frames).check()
    split = (
        honest_split(problem, seen)
        if data.is_train is None
        else given_split(problem, seen, data.is_train)
    )
    train = split.folds[0][0]
    common = [
        data.attributes[column]
        for column in np.argsort(-(data.target[train] == 1).sum(0), kind="stable")
    ]
    variants = make_variants(data.attributes, common, len(train), arguments.profile)
    baselines = BASELINES if data.marks else BASELINES[:-1]
    names = method_names(arguments, ["chance", *baselines, *variants, "best-attributes"])
    data.notes += [STAND_IN] * ("part-crops" in names)
    result = run_comparison(
        arguments, names, data, split, "Part attributes", variants, simulated=not arguments.data
    )
    add_tables(result, variants, common)
    add_attention(result, data.marks, arguments)
    return finish(result, arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="CUB|CELEBA|CSV", help="default: simulated creatures")
    console.add_comparison_options(parser, "results/csn", str(Path(__file__).parents[1] / "cache"))
    sys.exit(console.run(main, parser.parse_args()))
