"""The result of `compare`, and the files that it writes."""

import json
import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from .._utils.files import as_csv, write_text
from .._utils.parallel import is_first_process
from ..store import make_key
from .problem import OVERALL, Problem, portable_names
from .ranking import Ranking
from .runs import ADAPTED, Run
from .scores import MAIN_METRIC, Metrics, Scorer, interval, mean_of
from .splits import Split

SIMULATED = "Simulated images: these scores show that the pipeline runs, and are not accuracy."
_LEAST_POSITIVES = 10
_PACKAGES = ("numpy", "scikit-learn", "numba", "pillow", "libsvm-official", "torch", "timm")


class Comparison:
    """Scores and predictions of several methods on one split. Printing it shows the ranking.

    Attributes
    ----------
    results : DataFrame of method, group, metric, value, low, high
    predictions : DataFrame of method, image, group, truth, prediction
    not_run : each method that could not run, with the reason
    tables, figures : further titled DataFrames and PNG images for the report
    """

    def __init__(
        self,
        problem: Problem,
        split: Split,
        title: str,
        notes: list[str],
        simulated: bool,
        settings: dict[str, Any],
        average_groups: bool,
    ) -> None:
        self.problem, self.split, self.simulated, self.settings = (
            problem,
            split,
            simulated,
            settings,
        )
        self.title = f"{title}, on simulated images" if simulated else title
        self.notes = [SIMULATED] * simulated + notes + split.notes
        self.tested, self.metric = problem.take(split.tested), MAIN_METRIC[problem.task]
        self.runs: dict[str, Run] = {}
        self.scores: dict[str, dict[str, Metrics]] = {}
        self.not_run: dict[str, str] = {}
        self.has_failures = False
        self.tables: dict[str, pd.DataFrame] = {}
        self.figures: dict[str, bytes] = {}
        self._csv: dict[str, str] = {}
        least = self._note_rare_labels()
        self._scorer = Scorer(self.tested, split.blocks[split.tested], average_groups, least)
        parts: Any = (
            self._scorer.members.items() if average_groups else [("the test set", slice(None))]
        )
        if few := [name for name, rows in parts if len(set(self._scorer.blocks[rows])) < 5]:
            names = ", ".join(few)
            self.notes.append(f"Intervals are too narrow: under 5 blocks to resample in {names}.")

    def _note_rare_labels(self) -> int:
        """Note what cannot be scored or learnt; return the positives that an attribute needs."""
        y, least = self.problem.y, 1
        if self.problem.task == "classify":
            unlearnt = {
                it for train, test in self.split.folds for it in set(y[test]) - set(y[train])
            }
            if unlearnt:
                names = ", ".join(sorted(map(str, unlearnt)))
                self.notes.append(f"Tested in a fold that has no training image of it: {names}.")
        elif self.problem.task == "attributes":
            positives = (self.tested.y == 1).sum(axis=0)
            if not positives.any():
                raise ValueError("No attribute has a positive among the test images.")
            least = _LEAST_POSITIVES if np.median(positives) >= _LEAST_POSITIVES else 1
            if rare := [it for it, n in zip(self.problem.attribute_names, positives) if n < least]:
                why = f"fewer than {least} positives" if least > 1 else "no positives"
                self.notes.append(
                    f"mAP is over {len(positives) - len(rare)} of {len(positives)} attributes. "
                    f"Left out, with {why} in the test images: {', '.join(rare)}."
                )
        return least

    def add(self, label: str, run: Run) -> None:
        seeds = [self._scorer.score(*output) for output in zip(run.predictions, run.ranks)]
        self.runs[label] = run
        self.scores[label] = {
            group: {name: mean_of([seed[group][name] for seed in seeds]) for name in metrics}
            for group, metrics in seeds[0].items()
        }
        if len(seeds) > 1 and OVERALL in seeds[0]:
            spread = np.std([seed[OVERALL][self.metric][0] for seed in seeds], ddof=1)
            run.notes.append(f"SD {spread:.2g} over {len(seeds)} seeds")
        if label.endswith(ADAPTED):
            run.notes.append("has seen unlabelled frames of the test cameras")

    def score(
        self, method: str, metric: str | None = None, group: str = OVERALL
    ) -> tuple[float, float, float]:
        """A value with the ends of its 95% interval."""
        return interval(self.scores[method][group][metric or self.metric])

    def shown(self, label: str) -> str:
        """A method's label in every output."""
        return label + " (random weights)" * ("random" in self.runs[label].weights)

    @property
    def results(self) -> pd.DataFrame:
        rows = [
            (self.shown(label), group, metric, *interval(draws))
            for label, groups in self.scores.items()
            for group, metrics in groups.items()
            for metric, draws in metrics.items()
        ]
        return self._marked(
            pd.DataFrame(rows, columns=["method", "group", "metric", "value", "low", "high"])
        )

    @property
    def predictions(self) -> pd.DataFrame:
        return pd.concat(map(self._predictions, self.runs), ignore_index=True)

    def _predictions(self, label: str) -> pd.DataFrame:
        parts, tested = [], self.tested
        names = self.problem.names[self.split.tested]
        groups = np.full(len(names), OVERALL) if tested.groups is None else tested.groups
        for seed, output in enumerate(self.runs[label].predictions):
            cells: tuple[np.ndarray, ...] = (np.arange(len(names)),)
            extra: dict[str, Any] = {}
            if tested.task == "attributes":
                cells = np.nonzero(~np.isnan(output))
                extra = {"attribute": np.array(tested.attribute_names, object)[cells[-1]]}
            extra |= {"seed": seed} if self.settings["seeds"] > 1 else {}
            who = {"method": self.shown(label), "image": names[cells[0]], "group": groups[cells[0]]}
            parts.append(
                pd.DataFrame(who | {"truth": tested.y[cells], "prediction": output[cells]} | extra)
            )
        return self._marked(pd.concat(parts))

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="simulated") if self.simulated else table

    def ranking(self) -> Ranking:
        names, split = np.array(portable_names(self.problem.names[self.split.tested])), self.split
        sizes = [[len(side) for side in fold] for fold in split.folds]
        trained = [portable_names(self.problem.names[train]) for train, _ in split.folds]
        scorer = self._scorer
        key = make_key(
            names,
            trained,
            sizes,
            self.tested.y,
            scorer.blocks,
            scorer.weights[:3],
            scorer.average_groups,
        )
        entries = [
            {
                "method": self.shown(label),
                "draws": self.scores[label][OVERALL][self.metric].round(6).tolist(),
                "seconds": run.seconds,
                "ms_per_image": 1000 * run.predict_seconds / len(names) / len(run.predictions),
                "notes": list(dict.fromkeys(run.notes)),
                "settings": run.settings,
                "weights": sorted(run.weights),
            }
            for label, run in self.runs.items()
            if OVERALL in self.scores[label]
        ]
        about = f"{self.problem.describe()} Split: {split.description}; {len(names):,} tested."
        about += f" Profile: {self.settings['profile']}."
        settings = self.settings | {"versions": _versions()}
        return Ranking(
            self.title, about, self.metric, str(key), entries, self.not_run, self.notes, settings
        )

    def __repr__(self) -> str:
        tables = [f"{title}\n{table.to_string()}" for title, table in self.tables.items()]
        return self.ranking().text(tables)

    def write(self, out: str | os.PathLike, report: bool = True) -> None:
        """Write predictions.csv, results.csv, split.csv, run.json and report.html."""
        if not (is_first_process() and self.runs):
            return
        folder = Path(out)
        (folder / "report.html").unlink(missing_ok=True)  # It would be another run's.
        for label in self.runs:
            if label not in self._csv:
                self._csv[label] = as_csv(self._predictions(label), header=not self._csv)
        write_text(folder / "predictions.csv", "".join(self._csv.values()))
        write_text(folder / "results.csv", as_csv(self.results))
        write_text(folder / "split.csv", as_csv(self._marked(self.split.table(self.problem))))
        write_text(folder / "run.json", json.dumps(vars(self.ranking())))
        if report:
            from .report import render

            write_text(folder / "report.html", render(self.ranking(), self))


def _versions() -> dict[str, str]:
    versions = {"subtlevision": __version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
