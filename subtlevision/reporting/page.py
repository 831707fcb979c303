"""The HTML report: one file that needs nothing else."""

import base64
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from .._utils.wording import with_interval
from ..evaluation import Result
from ..images import camera_names
from . import figures
from .galleries import Galleries, Gallery
from .ranking import Ranking
from .tables import WRITTEN_BY, cells

_MOST_ROWS = 300  # of a table
_MOST_CAMERAS = 12
_RECALL = "recall_"


@dataclass(frozen=True)
class Panel:
    """One method's plots, as PNG under their titles, and its confusion matrix."""

    plots: dict[str, bytes]
    confusion: pd.DataFrame | None


@dataclass
class Details:
    """All that a report has beyond the ranking. Merged runs have none of it."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, bytes] = field(default_factory=dict)
    panels: dict[str, Panel] = field(default_factory=dict)
    galleries: list[Gallery] = field(default_factory=list)
    learning: tuple[str, bytes] | None = None


def render(ranking: Ranking, details: Details | None = None) -> str:
    """The whole page."""
    return _fill("report.html.jinja", ranking, details=details or Details(), written_by=WRITTEN_BY)


def render_table(ranking: Ranking) -> str:
    """The ranking and its notes alone, for a notebook."""
    return _fill("ranking.html.jinja", ranking)


def _fill(template: str, ranking: Ranking, **values: Any) -> str:
    loader = PackageLoader(__package__, ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    header, *rows = cells(ranking)
    ends = np.nan_to_num([[place.low, place.value, place.high] for place in ranking.places()])
    longest = ends[:, 1].max() * 1.25 if len(rows) else 0
    bars = np.minimum(100 * ends / (longest or 1), 100).round(1).tolist()
    values |= {"ranking": ranking, "header": header, "rows": list(zip(rows, bars))}
    return environment.get_template(template).render(values)


def details_of(result: Result, drawn: dict[str, Panel]) -> Details:
    """A result's details. `drawn` keeps the methods' panels from one writing to the next."""
    labels = result.best_first()
    details = Details(tables=_score_tables(result, labels), galleries=Galleries(result).all())
    for label in labels:
        if result.runs[label].candidate.is_chance:
            continue
        if label not in drawn:
            drawn[label] = _panel(result, label)
        if drawn[label].plots or drawn[label].confusion is not None:
            details.panels[result.shown(label)] = drawn[label]
    details.figures = _over_time(result, labels)
    if curve := result.learning_curve:
        details.learning = (curve.reading(), figures.learning(curve))
    return details


def _over_time(result: Result, labels: list[str]) -> dict[str, bytes]:
    """For each of the first cameras: the truth, the best methods and the calendar, by date."""
    tested = result.tested
    if not (tested.per_camera and tested.has("time")):
        return {}
    shown = dict.fromkeys(labels[:2] + [label for label in labels if label == "calendar"])
    cameras = camera_names(list(tested.images), "A plot for each camera")
    plots = {}
    for camera in np.unique(cameras)[:_MOST_CAMERAS]:
        rows = np.flatnonzero(cameras == camera)
        times = [frame.time for frame in tested.images[rows]]
        lines = {
            result.shown(each): result.runs[each].answers[0].predictions[rows] for each in shown
        }
        plots[f"Over time at {camera}"] = figures.over_time(times, tested.target[rows], lines)
    return plots


def _panel(result: Result, label: str) -> Panel:
    task = result.data.kind
    answers = result.runs[label].answers[0]
    shown = task.figures(result.tested.target, answers, task.classes(result.data.target))
    return Panel({plot.title: figures.small_plot(plot) for plot in shown.plots}, shown.confusion)


def _score_tables(result: Result, labels: list[str]) -> dict[str, pd.DataFrame]:
    task = result.data.kind
    recalls = {}
    by_part = {}
    for label in labels:
        if result.runs[label].candidate.is_chance:
            continue
        (_, overall), *parts = result.scores[label].items()
        recalls[result.shown(label)] = {
            name.removeprefix(_RECALL): with_interval(score.interval(), name)
            for name, score in list(overall.items())[:_MOST_ROWS]
            if name.startswith(_RECALL)
        }
        by_part[result.shown(label)] = {
            part: with_interval(metrics[task.part_metric].interval(), task.part_metric)
            for part, metrics in parts[:_MOST_ROWS]
        }
    tables = {
        "Recall of each class, %": pd.DataFrame(recalls),
        f"Scores by {task.part}": pd.DataFrame(by_part),
    }
    return {title: table for title, table in tables.items() if len(table) > 1}
