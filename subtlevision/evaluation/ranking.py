"""Methods in order of their scores, as text, Markdown or LaTeX, from one run or several."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .scores import interval

METRIC_TITLES = {"macc": "mAcc", "rmse": "RMSE", "map": "mAP"}
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


class Place(NamedTuple):
    value: float
    low: float
    high: float
    verdict: str
    entry: dict[str, Any]


def number(value: float, metric: str) -> str:
    if not np.isfinite(value):
        return "n/a"
    if metric in ("rmse", "mae"):
        return f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"
    return f"{value:.2f}" if metric == "r2" else f"{value:.1f}"


def with_interval(draws: np.ndarray, metric: str) -> str:
    value, low, high = (number(it, metric) for it in interval(draws))
    return value if low == "n/a" else f"{value} [{low}, {high}]"


@dataclass
class Ranking:
    """What run.json holds. Runs with one `split_key` share their resamples, so they compare."""

    title: str
    about: str
    metric: str
    split_key: str
    entries: list[dict[str, Any]]
    not_run: dict[str, str]
    notes: list[str]
    settings: dict[str, Any]

    def places(self) -> list[Place]:
        """Best first. Two methods differ if the 95% interval of their difference leaves out 0."""
        sign = -1 if self.metric == "rmse" else 1
        gains = {it["method"]: sign * np.array(it["draws"], float) for it in self.entries}
        entries = sorted(self.entries, key=lambda it: -gains[it["method"]][0])
        control = next((name for name in ("calendar", "chance") if name in gains), None)
        places = []
        for entry in entries:
            name, verdicts = entry["method"], []
            if entry is entries[0]:
                verdicts.append("best")
            elif not interval(gains[entries[0]["method"]] - gains[name])[1] > 0:
                verdicts.append("cannot be told from the best")
            if control is not None and name != control:
                _, low, high = interval(gains[name] - gains[control])
                if not low > 0:
                    verdicts.append(
                        f"{'worse than' if high < 0 else 'cannot be told from'} {control}"
                    )
            verdicts += ["the control"] * (name == control)
            verdict = "; ".join(verdicts + entry["notes"])
            places.append(Place(*interval(sign * gains[name]), verdict, entry))
        return places

    def cells(self) -> list[list[str]]:
        """The header, then a row for each method."""
        rows = [["Method", METRIC_TITLES[self.metric], "95% interval", "ms/image", "Verdict"]]
        for value, low, high, verdict, entry in self.places():
            ends = f"{number(low, self.metric)} to {number(high, self.metric)}"
            score = number(value, self.metric), ends if np.isfinite(low) else "n/a"
            rows.append(
                [" ".join(entry["method"].split()), *score, f"{entry['ms_per_image']:.1f}", verdict]
            )
        return rows

    def footnotes(self) -> list[str]:
        reasons: dict[str, list[str]] = {}
        for name, reason in self.not_run.items():
            reasons.setdefault(reason, []).append(name)
        return [
            f"Not run: {', '.join(names)}. {reason}" for reason, names in reasons.items()
        ] + self.notes

    def text(self, tables: Sequence[str] = ()) -> str:
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        parts = [
            f"{self.title}\n{self.about}",
            *tables,
            "\n".join(lines),
            "\n".join(self.footnotes()),
        ]
        return "\n\n".join(filter(None, parts))

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return (
                re.sub(r"[\\`*_\[\]|#$~]", r"\\\g<0>", text)
                .replace("&", "&amp;")
                .replace("<", "&lt;")
            )

        lines = ["| " + " | ".join(map(escape, row)) + " |" for row in self.cells()]
        lines.insert(1, "|---|--:|--:|--:|---|")
        prose = [escape(text) for text in (f"{self.title}. {self.about}", *self.footnotes())]
        return "\n\n".join([prose[0], "\n".join(lines), *prose[1:]]) + "\n"

    def latex(self) -> str:
        marks = str.maketrans(_LATEX)
        lines = [" & ".join(cell.translate(marks) for cell in row) + r" \\" for row in self.cells()]
        caption = " ".join(" ".join([f"{self.title}.", self.about, *self.footnotes()]).split())
        table = [
            r"\begin{tabular}{lrrrl}",
            r"\hline",
            lines[0],
            r"\hline",
            *lines[1:],
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join(
            [r"\begin{table}", rf"\caption{{{caption.translate(marks)}}}", *table, "\\end{table}\n"]
        )


def merge(runs: Sequence[str | os.PathLike]) -> Ranking:
    """One ranking from the output folders of runs on the same split."""
    rankings = [_read(Path(run)) for run in runs]
    entries: dict[str, dict[str, Any]] = {}
    for run, ranking in zip(runs, rankings):
        if ranking.split_key != rankings[0].split_key:
            raise ValueError(
                f"{run} and {runs[0]} were scored on different splits or labels. Run one again "
                f"with --split {Path(runs[0]) / 'split.csv'}."
            )
        for entry in ranking.entries:
            name = entry["method"]
            if ranking.settings["profile"] != rankings[0].settings["profile"]:
                entry["notes"].append(f"profile {ranking.settings['profile']}")
            if name in entries and str(entries[name]["draws"]) != str(entry["draws"]):
                name = f"{name} ({run})"
            entries.setdefault(name, entry | {"method": name})
    not_run = {
        name: why for it in rankings for name, why in it.not_run.items() if name not in entries
    }
    notes = list(dict.fromkeys(note for it in rankings for note in it.notes))
    return replace(rankings[0], entries=list(entries.values()), not_run=not_run, notes=notes)


def _read(run: Path) -> Ranking:
    path = run if run.is_file() else run / "run.json"
    try:
        return Ranking(**json.loads(path.read_text(encoding="utf-8")))
    except (FileNotFoundError, ValueError, TypeError):
        raise ValueError(f"{run} is not the output folder of a run: it needs a run.json.") from None
