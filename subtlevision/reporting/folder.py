"""The folder that a run writes."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from .._utils.files import as_csv, write_text
from .._utils.outputs import check_replaceable, check_writable, opens_with
from ..evaluation import Result
from .ranking import Ranking

REPORT = "report.html"
# How each file starts, which tells it from a file of the user's under the same name.
_OPENINGS = {
    "predictions.csv": "method,image,group,truth,prediction",
    "probabilities.csv": "method,image,p_",
    "results.csv": "method,group,metric,value,low,high",
    "split.csv": "image,fold,side,block",
    "suspects.csv": "image,truth,suggestion,score",
    "run.json": '{"title": ',
}


def is_report(path: Path) -> bool:
    """Whether a file is an HTML report of ours."""
    return b'<table id="ranking">' in path.read_bytes()


class RunFolder:
    """Brings a folder up to date with a result.

    Parameters
    ----------
    path : path
        It is checked at once, so that nothing fails or is lost after long work.
    inputs : sequence of paths
        The files that the run reads.
    split_file : path, optional
        The split that the run reuses. If that is the folder's own, it is left as it is.
    """

    def __init__(
        self,
        path: str | os.PathLike,
        inputs: Sequence[str | os.PathLike] = (),
        split_file: str | os.PathLike | None = None,
    ) -> None:
        self.path = Path(path)
        check_writable(path)
        tables = [source for source in inputs if Path(source).name in _OPENINGS]
        for name, opening in _OPENINGS.items():
            check_replaceable(self.path / name, opens_with(opening.encode()), tables)
        check_replaceable(self.path / REPORT, is_report)
        reused = None if split_file is None else Path(split_file).resolve()
        self._keeps_split = reused == (self.path / "split.csv").resolve()
        self._texts: dict[tuple[str, str], str] = {}

    def write(self, result: Result, ranking: Ranking, render: Callable[[], str]) -> None:
        """Replace the files of any earlier run. The report, which takes longest, comes last."""
        (self.path / REPORT).unlink(missing_ok=True)  # It would not match the tables.
        self._write_by_method("predictions.csv", result, result.predictions_of)
        self._write_by_method("probabilities.csv", result, result.probabilities_of)
        self._write("results.csv", as_csv(result.results))
        if not self._keeps_split:
            self._write("split.csv", as_csv(result.marked(result.split.table(result.data))))
        suspects = result.suspects
        self._write("suspects.csv", "" if suspects is None else as_csv(result.marked(suspects)))
        self._write("run.json", json.dumps(vars(ranking)))
        self._write(REPORT, render())

    def _write_by_method(
        self, name: str, result: Result, rows_of: Callable[[str], pd.DataFrame]
    ) -> None:
        """Each method's rows become text once, though the file is written after every method."""
        text = ""
        for label in result.runs:
            if (name, label) not in self._texts:
                rows = rows_of(label)
                self._texts[name, label] = as_csv(rows, header=not text) if len(rows) else ""
            text += self._texts[name, label]
        self._write(name, text)

    def _write(self, name: str, text: str) -> None:
        if text:
            write_text(self.path / name, text)
        else:
            (self.path / name).unlink(missing_ok=True)
