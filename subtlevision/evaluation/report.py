"""The HTML report: one file that needs nothing else."""

import base64
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..images import ImageError
from . import figures
from .methods import CONTROLS
from .problem import OVERALL
from .ranking import Ranking, with_interval

if TYPE_CHECKING:
    from .comparison import Comparison

_MOST_CLASSES = 40  # in a confusion matrix
_MOST_GROUPS = 300
_MISTAKES = 12


def render(ranking: Ranking, comparison: "Comparison | None" = None) -> str:
    """The page. Without a `comparison`, as for merged runs, it has the ranking and settings."""
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    places, (header, *rows) = ranking.places(), ranking.cells()
    ends = np.nan_to_num([[it.low, it.value, it.high] for it in places], nan=0).reshape(-1, 3)
    bars = (100 * ends / (ends.max(initial=0) or 1)).round(1).tolist()
    page: dict[str, Any] = {
        "tables": {},
        "figures": {},
        "confusions": {},
        "scatters": {},
        "mistakes": None,
    }
    if comparison is not None:
        labels = {comparison.shown(label): label for label in comparison.runs}
        page |= _details(comparison, [labels[it.entry["method"]] for it in places])
    template = environment.get_template("report.html.jinja")
    return template.render(page, ranking=ranking, header=header, rows=list(zip(rows, bars)))


def _details(result: "Comparison", labels: list[str]) -> dict[str, Any]:
    tested = result.tested
    outputs = {result.shown(label): result.runs[label].predictions[0] for label in labels}
    details: dict[str, Any] = {"tables": dict(result.tables), "figures": dict(result.figures)}
    metric = "ap" if tested.task == "attributes" else result.metric
    by_group = {
        result.shown(label): {
            group: with_interval(metrics[metric], metric)
            for group, metrics in list(result.scores[label].items())[: _MOST_GROUPS + 1]
            if group != OVERALL
        }
        for label in labels
    }
    if len(table := pd.DataFrame(by_group)) > 1:
        details["tables"]["AP by attribute" if metric == "ap" else "Scores by group"] = table
    if tested.task == "classify" and len(result.problem.classes) <= _MOST_CLASSES:
        classes = result.problem.classes
        details["confusions"] = {
            name: pd.crosstab(tested.y, output).reindex(
                index=tested.classes, columns=classes, fill_value=0
            )
            for name, output in outputs.items()
        }
    elif tested.task == "regress":
        details["scatters"] = {name: figures.scatter(tested.y, it) for name, it in outputs.items()}
    if best := next((name for name in outputs if name not in CONTROLS), next(iter(outputs), None)):
        details["mistakes"] = best, _mistakes(result, outputs, best)
    return details


def _mistakes(result: "Comparison", outputs: dict[str, np.ndarray], best: str) -> list[tuple]:
    """The largest errors. Among wrong classes, the worst are those that most methods get wrong."""
    tested, output = result.tested, outputs[best]
    if tested.task == "classify":
        errors = (output != tested.y) * sum(it != tested.y for it in outputs.values())
    else:
        errors = np.nan_to_num(np.abs(output - tested.y)).reshape(len(output), -1).max(axis=1)
    mistakes = []
    for row in np.argsort(-errors, kind="stable")[: min(_MISTAKES, np.count_nonzero(errors))]:
        truth, guess = tested.y[row], output[row]
        if tested.task == "attributes":
            column = np.nanargmax(np.abs(guess - truth))
            truth, guess = (
                f"{tested.attribute_names[column]} = {truth[column]:.0f}",
                f"{guess[column]:.2f}",
            )
        elif tested.task == "regress":
            truth, guess = f"{truth:.4g}", f"{guess:.4g}"
        try:
            picture = figures.thumbnail(tested.frames[row])
        except ImageError:  # The file has gone since it was scored.
            continue
        name = result.problem.names[result.split.tested[row]]
        mistakes.append((picture, name.replace("\\", "/").rsplit("/", 1)[-1], truth, guess))
    return mistakes
