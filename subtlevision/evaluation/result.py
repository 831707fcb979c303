"""The scores and predictions of several methods on one split."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._utils.wording import listed
from ..datasets import Dataset
from ..intervals import Interval
from ..tasks import OVERALL, Answers, Scores
from .fits import Run
from .learning import LearningCurve
from .scoring import Scorer, mean_over_seeds
from .splits import Split

SIMULATED = "Simulated images: these scores show that the pipeline runs, and are not accuracy."


class Result:
    """The scores and predictions of several methods on one split.

    Attributes
    ----------
    data : Dataset
    split : Split
    runs : dict
        A method's label to its `Run`.
    scores : dict
        A label, then a group or attribute, then a metric, to a `Score`.
    not_run : dict
        Each method that could not run, with the reason.
    has_failures : bool
        Whether one of those crashed, rather than lacking a package or weights.
    notes : list of str
    suspects : DataFrame or None
        The images whose labels the best method doubts: image, truth, suggestion, score.
    learning_curve : LearningCurve or None
        The best method's score with fewer training images.
    latest : Result or None
        For cameras that were cross-validated, the same methods on their latest days.
    """

    def __init__(
        self,
        data: Dataset,
        split: Split,
        *,
        average_groups: bool = False,
        simulated: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        self.data = data
        self.split = split
        self.simulated = simulated
        self.scorer = Scorer(data, split, average_groups)
        self.tested = self.scorer.tested
        self.metric = data.kind.metric
        self.runs: dict[str, Run] = {}
        self.scores: dict[str, dict] = {}
        self.not_run: dict[str, str] = {}
        self.has_failures = False
        self.suspects: pd.DataFrame | None = None
        self.learning_curve: LearningCurve | None = None
        self.latest: Result | None = None
        self.notes = [SIMULATED] if simulated else []
        self.notes += [*notes, *data.notes, *split.notes, *self._unlearnt_classes()]
        self.notes += data.kind.notes(self.tested.target, lambda: data.attribute_names)

    def _unlearnt_classes(self) -> list[str]:
        target = self.data.target
        if self.data.kind.classes(target) is None:
            return []
        unlearnt = [np.setdiff1d(target[test], target[train]) for train, test in self.split.folds]
        names = [str(name) for name in np.unique(np.concatenate(unlearnt))]
        if not names:
            return []
        return [f"Tested in a fold that has no training image of the class: {listed(names)}."]

    def add(self, label: str, run: Run) -> None:
        """Score a method's run."""
        seeds = [self.scorer.score(answers, run.candidate.is_chance) for answers in run.answers]
        self.runs[label] = run
        self.scores[label] = self._with_named_parts(mean_over_seeds(seeds))
        if len(seeds) > 1 and OVERALL in seeds[0]:
            spread = np.std([seed[OVERALL][self.metric.name].value for seed in seeds], ddof=1)
            run.notes.append(f"SD {spread:.2g} over {len(seeds)} seeds")

    def _with_named_parts(self, scores: Scores) -> Scores:
        if self.data.kind.part == "group":
            return scores
        names = {str(column): name for column, name in enumerate(self.data.attribute_names)}
        return {names.get(part, part): metrics for part, metrics in scores.items()}

    def score(self, method: str, metric: str | None = None, group: str = OVERALL) -> Interval:
        """Look up a score.

        Parameters
        ----------
        method : str
            The method's label.
        metric : str, optional
            As in `results`. By default the one that methods are ranked by.
        group : str, default="all"
            A group or an attribute.

        Returns
        -------
        value, low, high : float
            The score, and the ends of its 95% interval.
        """
        return self.scores[method][group][metric or self.metric.name].interval()

    def shown(self, label: str) -> str:
        """A method's label in every output."""
        return f"{label} (random weights)" if "random" in self.runs[label].weights else label

    def best_first(self) -> list[str]:
        """The labels of the methods that have an overall score, in order of it."""
        labels = [label for label in self.runs if OVERALL in self.scores[label]]
        return sorted(labels, key=self._merit, reverse=True)

    def _merit(self, label: str) -> float:
        value = self.scores[label][OVERALL][self.metric.name].value
        return value if self.metric.higher_is_better else -value

    def best_learner(self) -> str | None:
        """The label of the best method that looks at the images. In a tie, the later one."""
        learners = [label for label in self.best_first() if not self.runs[label].candidate.is_blind]
        return max(reversed(learners), key=self._merit, default=None)

    @property
    def results(self) -> pd.DataFrame:
        """Every score: method, group, metric, value, low, high."""
        rows = [
            (self.shown(label), part, metric, *score.interval())
            for label, parts in self.scores.items()
            for part, metrics in parts.items()
            for metric, score in metrics.items()
        ]
        columns = ["method", "group", "metric", "value", "low", "high"]
        return self.marked(pd.DataFrame(rows, columns=columns))

    @property
    def predictions(self) -> pd.DataFrame:
        """Every answer: method, image, group, truth, prediction; for classes, confidence."""
        return pd.concat(map(self.predictions_of, self.runs), ignore_index=True)

    @property
    def probabilities(self) -> pd.DataFrame:
        """For the methods that give them: method, image, and each class's probability."""
        return pd.concat(map(self.probabilities_of, self.runs), ignore_index=True)

    def predictions_of(self, label: str) -> pd.DataFrame:
        """One method's rows of `predictions`."""
        tables = [self._predictions(label, answers) for answers in self.runs[label].answers]
        return self._over_seeds(tables)

    def _predictions(self, label: str, answers: Answers) -> pd.DataFrame:
        is_answered = ~pd.isna(answers.predictions)
        rows, *columns = np.nonzero(is_answered)
        table = pd.DataFrame({"method": self.shown(label), "image": self._names()[rows]})
        table["group"] = self.scorer.groups[rows]
        table["truth"] = self.tested.target[is_answered]
        table["prediction"] = answers.predictions[is_answered]
        if columns:
            table["attribute"] = np.array(self.data.attribute_names, object)[columns[0]]
        if (classes := self.data.kind.classes(self.data.target)) is not None:
            table["confidence"] = answers.probability_of(answers.predictions, classes)[rows]
        return table

    def probabilities_of(self, label: str) -> pd.DataFrame:
        """One method's rows of `probabilities`, of which there may be none."""
        tables = []
        for answers in self.runs[label].answers:
            if answers.probabilities is None:
                return pd.DataFrame()
            who = pd.DataFrame({"method": self.shown(label), "image": self._names()})
            names = [f"p_{name}" for name in np.unique(self.data.target)]
            tables.append(who.join(pd.DataFrame(answers.probabilities, columns=names)))
        return self._over_seeds(tables)

    def _names(self) -> np.ndarray:
        return self.data.names[self.split.tested]

    def _over_seeds(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        if len(tables) > 1:
            tables = [table.assign(seed=seed) for seed, table in enumerate(tables)]
        return self.marked(pd.concat(tables))

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table that says so in each row if the images are simulated."""
        return table.assign(data="simulated") if self.simulated else table
