"""Methods in order of their scores, with verdicts, from one run or several."""

import json
import os
import platform
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .. import __version__
from ..evaluation import Result
from ..evaluation.scoring import WITHOUT_LOOK_ALIKES
from ..evaluation.splits import portable_names
from ..intervals import Score
from ..methods.building import BLIND_CONTROLS
from ..store import digest
from ..tasks import OVERALL, Metric, find_task

_PACKAGES = ("numpy", "scikit-learn", "numba", "pillow", "torch", "timm")


class Place(NamedTuple):
    """A row of a ranking. `entry` is the method's record in run.json."""

    value: float
    low: float
    high: float
    verdict: str
    entry: dict[str, Any]


@dataclass
class Ranking:
    """What run.json holds. Runs with one `split_key` share their units, so they compare.

    `shortage` says what the data lacks for a verdict on anything but a large effect.
    """

    title: str
    about: str
    task: str
    split_key: str
    entries: list[dict[str, Any]]
    not_run: dict[str, str]
    notes: list[str]
    shortage: str | None
    settings: dict[str, Any]

    @classmethod
    def of(cls, result: Result, title: str, settings: dict[str, Any]) -> Self:
        """The ranking of one run."""
        about = (
            f"Task: {result.data.describe()} Split: {result.split.description}; "
            f"{len(result.tested):,} tested. Profile: {settings['profile']}."
        )
        labels = [label for label in result.runs if OVERALL in result.scores[label]]
        return cls(
            title=title,
            about=about,
            task=result.data.task,
            split_key=_split_key(result),
            entries=[_entry(result, label) for label in labels],
            not_run=result.not_run,
            notes=result.notes,
            shortage=result.scorer.shortage(),
            settings=settings | {"versions": _versions()},
        )

    @classmethod
    def read(cls, run: Path) -> Self:
        """The ranking in a run's folder."""
        path = run if run.is_file() else run / "run.json"
        try:
            return cls(**json.loads(path.read_text(encoding="utf-8")))
        except FileNotFoundError, ValueError, TypeError:
            raise ValueError(
                f"{run} is not the output folder of a run: it needs a run.json from this release."
            ) from None

    @property
    def metric(self) -> Metric:
        """What the methods are ranked by."""
        return find_task(self.task).metric

    def places(self) -> list[Place]:
        """Best first. Two methods differ if the 95% interval of their difference leaves out 0."""
        scores = {entry["method"]: _score(entry) for entry in self.entries}
        entries = sorted(
            self.entries,
            key=lambda entry: scores[entry["method"]].value,
            reverse=self.metric.higher_is_better,
        )
        places = []
        for entry in entries:
            name = entry["method"]
            verdict = self._verdict(name, entries[0]["method"], scores)
            places.append(
                Place(*scores[name].interval(), "; ".join(verdict + entry["notes"]), entry)
            )
        return places

    def _verdict(self, name: str, best: str, scores: dict[str, Score]) -> list[str]:
        control = next((control for control in BLIND_CONTROLS if control in scores), None)
        if name == control:
            return ["the control"]
        if name == best:
            standing = "best"
        elif self._beats(scores[best], scores[name]):
            standing = "behind the best"
        else:
            standing = "cannot be told from the best"
        if control is None:
            return [standing]
        if self._beats(scores[name], scores[control]):
            return [standing, "beats the control"]
        if self.shortage:
            return [f"too little data to tell it from {control}"]
        if self._beats(scores[control], scores[name]):
            return [f"worse than {control}"]
        return [f"cannot be told from {control}"]

    def _beats(self, first: Score, second: Score) -> bool:
        _, low, high = first.minus(second)
        return low > 0 if self.metric.higher_is_better else high < 0

    def footnotes(self) -> list[str]:
        """What a reader has to know beside the table."""
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in self.not_run.items():
            names_by_reason.setdefault(reason, []).append(name)
        notes = [f"Not run: {', '.join(names)}. {why}" for why, names in names_by_reason.items()]
        if self.shortage:
            notes.append(self.shortage)
        return notes + self.notes

    def sizes(self) -> str:
        """A line on the size at which each method sees the images, or nothing."""
        seen = [
            f"{entry['method']}, {' or '.join(entry['sizes'])}"
            for entry in self.entries
            if entry["sizes"]
        ]
        return f"Sizes seen: {'; '.join(seen)}." if seen else ""


def merge(runs: list[str | os.PathLike]) -> Ranking:
    """One ranking from the output folders of runs on the same split."""
    rankings = [Ranking.read(Path(run)) for run in runs]
    first = rankings[0]
    entries: dict[str, dict[str, Any]] = {}
    for run, ranking in zip(runs, rankings):
        if ranking.split_key != first.split_key:
            raise ValueError(
                f"{run} and {runs[0]} were scored on different splits or labels. Run one again "
                f"with --split {Path(runs[0]) / 'split.csv'}."
            )
        for entry in ranking.entries:
            name = entry["method"]
            if ranking.settings["profile"] != first.settings["profile"]:
                entry["notes"].append(f"profile {ranking.settings['profile']}")
            if name in entries and json.dumps(entries[name]["score"]) != json.dumps(entry["score"]):
                name = f"{name} ({run})"
            entries.setdefault(name, entry | {"method": name})
    not_run = {name: why for ranking in rankings for name, why in ranking.not_run.items()}
    not_run = {name: why for name, why in not_run.items() if name not in entries}
    notes = list(dict.fromkeys(note for ranking in rankings for note in ranking.notes))
    return replace(first, entries=list(entries.values()), not_run=not_run, notes=notes)


def _entry(result: Result, label: str) -> dict[str, Any]:
    run = result.runs[label]
    metrics = result.scores[label][OVERALL]
    score = metrics[result.metric.name]
    beside = {}
    if apart := metrics.get(result.metric.name + WITHOUT_LOOK_ALIKES):
        beside["Without look-alikes"] = apart.interval()
    if result.latest is not None:
        beside["Latest days"] = result.latest.score(label)
    return {
        "method": result.shown(label),
        "score": vars(score) | {"values": score.values.tolist()},
        "beside": beside,
        "seconds": run.seconds,
        "ms_per_image": run.ms_per_image,
        "notes": list(dict.fromkeys(run.notes)),
        "settings": run.settings,
        "weights": sorted(set(run.weights)),
        "sizes": list(dict.fromkeys(run.sizes)),
    }


def _score(entry: dict[str, Any]) -> Score:
    stored = entry["score"]
    return Score(**stored | {"values": np.array(stored["values"], float)})


def _split_key(result: Result) -> str:
    """A digest of all that two runs must share for their scores to be subtracted."""
    sides = [
        portable_names(result.data.names[side]) for fold in result.split.folds for side in fold
    ]
    scorer = result.scorer
    return digest(sides, result.tested.target, scorer.sample.bins, scorer.average_groups)


def _versions() -> dict[str, str]:
    versions = {"subtlevision": __version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
