"""What every task provides, and the plain data that it takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ..intervals import Jackknife, Score

OVERALL = "all"
type Metrics = dict[str, Score]
type Scores = dict[str, Metrics]  # OVERALL first, then each group or attribute
type Steps = list[tuple[str, Any]]


@dataclass(frozen=True)
class Metric:
    """What methods are ranked by: its name in results.csv, its title, and which way is better."""

    name: str
    title: str
    higher_is_better: bool = True


@dataclass(frozen=True)
class Grid:
    """A parameter, named as for `make_method`, and the values that tuning tries."""

    parameter: str
    values: tuple[float, ...]


@dataclass(frozen=True)
class Head:
    """What follows an encoder. `steps` is told whether the features need scaling first."""

    steps: Callable[[bool], Steps]
    grid: Grid | None = None
    max_images: int | None = None


@dataclass(frozen=True, eq=False)
class Answers:
    """A method's output, with a row for each image.

    Attributes
    ----------
    predictions : ndarray
        Classes, numbers, or each attribute's probability.
    probabilities : ndarray of shape (n_images, n_classes) or None
        For the data's sorted classes.
    ranks : ndarray or None
        A score in favour of the second of two classes, for putting pairs in order.
    """

    predictions: np.ndarray
    probabilities: np.ndarray | None = None
    ranks: np.ndarray | None = None

    def probability_of(self, labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Each image's probability of its label among the sorted classes; NaN if there is none."""
        if self.probabilities is None:
            return np.full(len(labels), np.nan)
        return self.probabilities[np.arange(len(labels)), np.searchsorted(classes, labels)]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The answers for several folds, one after another."""
        columns = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        given = {name: each for name, each in columns.items() if each[0] is not None}
        return cls(**{name: np.concatenate(each) for name, each in given.items()})


@dataclass(frozen=True)
class Plot:
    """A small plot, as data. `series` has the x and the y values under each name."""

    title: str
    x_label: str
    y_label: str
    series: dict[str, tuple[np.ndarray, np.ndarray]]
    style: Literal["line", "points", "line and points"] = "line"
    has_diagonal: bool = False
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Figures:
    """What a report shows of one method."""

    plots: list[Plot] = field(default_factory=list)
    confusion: pd.DataFrame | None = None


class Task(ABC):
    """A kind of label: its checks, head, metrics and figures.

    Attributes
    ----------
    name : str
    metric : Metric
    head : Head
    part : str
        What scores are broken down by, and `part_metric` which metric a report shows for each.
    most_bins : int
        How many times a metric may be computed for its interval.
    has_intervals : bool
        Whether a prediction comes with an interval, from the `errors` of held-out ones.
    """

    name: str
    metric: Metric
    head: Head
    part = "group"
    part_metric: str
    most_bins = 1000
    has_intervals = False

    @abstractmethod
    def check_labels(self, images: Sized, labels: Any, attributes: Sized | None) -> np.ndarray:
        """The labels as an array, or an error that says what is wrong with them."""

    def check_learnable(self, target: np.ndarray) -> None:  # noqa: B027
        """Refuse labels that are well formed, but that no method could learn from."""

    @abstractmethod
    def count_labels(self, labels: np.ndarray) -> str:
        """A few words, such as "3 classes"."""

    def describe_labels(self, labels: np.ndarray) -> str:
        """A line that shows more of them, if there is more to show."""
        return ""

    def classes(self, target: np.ndarray) -> np.ndarray | None:
        """The sorted classes, where labels are classes."""
        return None

    @abstractmethod
    def chance(self, target: np.ndarray | None = None) -> Any:
        """An estimator that ignores the images. Knowing all of `target`, it leaves out luck too."""

    @abstractmethod
    def answer(self, model: Any, X: Any, classes: np.ndarray | None) -> Answers:
        """Ask a fitted model about images."""

    @abstractmethod
    def is_served_by(self, model: Any) -> bool:
        """Whether a fitted model answers with this kind of label."""

    @abstractmethod
    def tabulate(self, model: Any, X: Any, attributes: Sequence[str]) -> pd.DataFrame:
        """A fitted model's answers as `predict` prints them: `prediction`, then any scores."""

    def predicted_labels(self, model: Any, X: Any) -> Sequence[Any]:
        """For each image, the one label that a model is surest of."""
        return model.predict(X)

    @abstractmethod
    def score(self, truth: np.ndarray, predictions: np.ndarray, sample: Jackknife) -> Scores:
        """Every metric. Parts other than `OVERALL` are columns of `truth`, by number."""

    def expected_by_chance(self, truth: np.ndarray, scores: Scores) -> Scores:
        """The scores of `chance`, with the expectation in place of one that is known exactly."""
        return scores

    def notes(self, truth: np.ndarray, names: Callable[[], list[str]]) -> list[str]:
        """What the metric leaves out. `names` gives those of the columns of `truth`."""
        return []

    @abstractmethod
    def errors(self, truth: np.ndarray, answers: Answers) -> np.ndarray:
        """How wrong each answer is; 0 for a right one."""

    @abstractmethod
    def caption(self, truth: Any, prediction: Any, names: Callable[[], list[str]]) -> str:
        """One image's truth and prediction, on two lines."""

    def figures(self, truth: np.ndarray, answers: Answers, classes: np.ndarray | None) -> Figures:
        """What a report shows of one method's answers."""
        return Figures()
