"""`compare`: several methods on one split, from the data to the report."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ._utils.parallel import is_first_process
from ._utils.validation import check_count
from ._utils.wording import with_interval
from .base import MethodUnavailableError
from .datasets import Dataset
from .evaluation import Result, Split, diagnosis
from .evaluation.fits import Protocol, run_method
from .evaluation.splitting import choose_split
from .images import shared_decodes
from .methods import Candidate, Setup
from .methods.parts import store_or_temporary
from .reporting import tables
from .reporting.folder import RunFolder
from .reporting.ranking import Ranking
from .store import StoreLike
from .tasks import OVERALL


class Comparison(Result):
    """What `compare` returns. Printing it, or showing it in a notebook, gives the ranking.

    Attributes
    ----------
    results, predictions, probabilities : DataFrame
        As in the files of those names.
    suspects, learning_curve
        After `diagnose`.
    not_run : dict
        Each method that could not run, with the reason.
    notes : list of str
    tables, figures : dict
        Further DataFrames and PNG images for the report, under their titles.
    """

    def __init__(
        self, data: Dataset, split: Split, title: str, settings: dict[str, Any], **options: Any
    ) -> None:
        super().__init__(data, split, **options)
        self.title = f"{title}, on simulated images" if self.simulated else title
        self.settings = settings
        self.tables: dict[str, pd.DataFrame] = {}
        self.figures: dict[str, bytes] = {}
        self._panels: dict[str, Any] = {}

    def ranking(self) -> Ranking:
        """The methods in order, with their verdicts in `places()`."""
        return Ranking.of(self, self.title, self.settings)

    def __repr__(self) -> str:
        added = [f"{title}\n{table.to_string()}" for title, table in self.tables.items()]
        return tables.as_text(self.ranking(), added)

    def _repr_html_(self) -> str:
        from .reporting.page import render_table

        return render_table(self.ranking())

    def markdown(self) -> str:
        """The ranking as a Markdown table."""
        return tables.as_markdown(self.ranking())

    def latex(self) -> str:
        """The ranking as a LaTeX table for booktabs, with the best score in bold."""
        return tables.as_latex(self.ranking())

    def write(self, out: str | os.PathLike | RunFolder) -> None:
        """Write the CSV files, run.json and report.html.

        Parameters
        ----------
        out : path
            A folder. Only the files of an earlier run in it are replaced.
        """
        if is_first_process() and self.runs:
            folder = out if isinstance(out, RunFolder) else RunFolder(out, self.data.files)
            ranking = self.ranking()
            folder.write(self, ranking, lambda: self._report(ranking))

    def _report(self, ranking: Ranking) -> str:
        from .reporting.page import details_of, render  # Only a report waits for matplotlib.

        details = details_of(self, self._panels)
        details.tables = self.tables | details.tables
        details.figures |= self.figures
        return render(ranking, details)


@shared_decodes.during_run()
def compare(
    methods: Mapping[str, Any] | Sequence[str],
    X: Any,
    y: Any = None,
    groups: Any = None,
    cv: Any = None,
    *,
    task: str | None = None,
    attributes: Sequence[tuple[str, str]] | None = None,
    per_camera: bool = False,
    unlabelled: Any = None,
    store: StoreLike = None,
    profile: str = "quick",
    weights: Mapping[str, str] | None = None,
    size: int | None = None,
    epochs: int | None = None,
    device: str | None = None,
    seeds: int = 1,
    tune: bool = False,
    diagnose: bool | None = None,
    average_groups: bool = False,
    title: str = "Comparison",
    notes: Sequence[str] = (),
    simulated: bool = False,
    out: str | os.PathLike | RunFolder | None = None,
    keep_going: bool = False,
) -> Comparison:
    """Fit and score each method on the same folds.

    Parameters
    ----------
    methods : sequence of str, or mapping
        Names as for `make_method`; or a label to a name, a `Method` or any estimator.
    X : Dataset or sequence of images
    y : array-like, optional
        The labels, unless `X` is a Dataset.
    groups : array-like, optional
        What must never be on both sides, such as subjects.
    cv : int, splitter or list of (train, test), optional
        None takes a Dataset's own split, or else five folds. Those, and any other number of folds,
        keep groups, pairs, blocks of time and look-alikes whole. Anything else is taken as it is.
    task, attributes, per_camera, unlabelled : optional
        As for `Dataset`, whose own they replace. With `unlabelled`, a method that can adapt gets a
        second, marked row in which it has seen those of the test cameras.
    store : FeatureStore or path, optional
        For the named methods. By default a temporary one lasts for the call.
    profile : {"quick", "paper"}, default="quick"
    weights : mapping, optional
        A backbone's name to a file of weights, or to "random".
    size : int, optional
        The side at which the named networks see images.
    epochs : int, optional
        How long the named networks train.
    device : str, optional
        Where the named networks run, such as "cpu" or "cuda".
    seeds : int, default=1
        How many times to repeat, with `random_state` 0, 1, ...
    tune : bool, default=False
        Whether to choose C or the learning rate inside each training side.
    diagnose : bool, optional
        Whether to find the best method's maps, doubtful labels and learning curve, which takes a
        few more fits. By default, if there is an `out`.
    average_groups : bool, default=False
        Whether the overall score is the mean of the groups', not of the images'.
    title, notes, simulated
        For the outputs.
    out : path, optional
        A folder that is brought up to date after each method, as its score is printed.
    keep_going : bool, default=False
        Whether a method that crashes is reported as not run. One that lacks its weights or torch
        always is.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import numpy as np
    >>> images = np.random.default_rng(0).random((20, 8, 8, 3)) / 2
    >>> images[10:, :, :, 0] += 0.5
    >>> result = compare(["pixels"], images, ["blue"] * 10 + ["red"] * 10)
    >>> result.score("pixels")[0]
    100.0
    """
    check_count("seeds", seeds)
    stated = {"groups": groups, "task": task, "attributes": attributes, "unlabelled": unlabelled}
    data = as_dataset(X, y, **stated, per_camera=per_camera or None)
    if out is not None and not isinstance(out, RunFolder):
        out = RunFolder(out, data.files)
    protocol = Protocol(
        seeds=seeds, tune=tune, diagnose=bool(out) if diagnose is None else diagnose
    )
    with store_or_temporary(store) as store:  # Folds share what does not depend on them.
        setup = Setup(
            store=store,
            profile=profile,
            weights=weights or {},
            size=size,
            epochs=epochs,
            device=device,
        )
        candidates, unavailable = prepare_all(methods, data, setup)
        result = Comparison(
            data,
            choose_split(data, cv, store),
            title,
            settings={"profile": profile, "seeds": seeds, "tuned": tune},
            average_groups=average_groups,
            simulated=simulated,
            notes=notes,
        )
        result.not_run |= unavailable
        _run_all(result, candidates, protocol, out, keep_going)
    return result


def as_dataset(X: Any, y: Any, **fields: Any) -> Dataset:
    """A Dataset from images and labels, or with some fields changed. None leaves a field."""
    stated = {name: value for name, value in fields.items() if value is not None}
    if not isinstance(X, Dataset):
        data = Dataset(X, y, **stated)
    elif y is None:
        data = X.replace(**stated)
    else:
        data = X.replace(target=y, **{"task": None} | stated)
    data.kind.check_learnable(data.target)
    return data


def prepare_all(
    methods: Mapping[str, Any] | Sequence[str], data: Dataset, setup: Setup
) -> tuple[dict[str, Candidate], dict[str, str]]:
    """The methods that can run and the reasons of the rest. A wrong name is an error at once."""
    if isinstance(methods, str):
        methods = [methods]
    if not isinstance(methods, Mapping):
        methods = {name: name for name in methods}
    candidates = {}
    unavailable = {}
    for label, choice in methods.items():
        try:
            candidates[label] = setup.prepare(choice, data)
        except MethodUnavailableError as error:
            unavailable[label] = str(error)
    setup.check_weights_are_used(each.estimator for each in candidates.values() if each.method)
    return candidates, unavailable


def _run_all(
    result: Comparison,
    candidates: dict[str, Candidate],
    protocol: Protocol,
    folder: RunFolder | None,
    keep_going: bool,
) -> None:
    def tell(message: str) -> None:
        if folder is not None:
            print(message, file=sys.stderr, flush=True)

    def publish() -> None:
        if folder is not None:
            result.write(folder)

    for number, (label, candidate) in enumerate(candidates.items(), 1):
        tell(f"[{number}/{len(candidates)}] {label}")
        try:
            runs = run_method(candidate, result.data, result.split, protocol)
        except Exception as error:
            is_crash = not isinstance(error, MethodUnavailableError)
            if is_crash and not keep_going:
                raise
            result.not_run[label] = " ".join(str(error).split()) or type(error).__name__
            result.has_failures |= is_crash
            tell(f"  not run: {result.not_run[label]}")
            runs = {}
        for suffix, run in runs.items():
            result.add(label + suffix, run)
            if OVERALL in result.scores[label + suffix]:
                score = with_interval(result.score(label + suffix), result.metric.name)
                tell(f"  {result.metric.title}{suffix}: {score}")
        publish()
    if protocol.diagnose and (best := result.best_learner()):
        tell(f"Looking further into {best}")
        diagnosis.diagnose(result, best)
        publish()
