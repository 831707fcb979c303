"""Scores with 95% intervals, by leaving out one unit of the test images at a time."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.special import ndtri, stdtrit

type Interval = tuple[float, float, float]  # the value, then its ends
Scale = Literal["percent", "error", "r2"]

_UPPER_END = 0.975
# In cross-validation two images each help to decide the other's answer, so the luck of a pair
# counts twice. That can double a pooled score's variance beyond what its units show.
_CROSS_VALIDATION_INFLATION = 2.0


@dataclass(frozen=True, eq=False)
class Score:
    """A metric's value, with what its interval is made from.

    Attributes
    ----------
    values : ndarray of shape (1 + n_units,)
        The value on all test images, then with each unit left out. NaN where nothing is left.
    scale : {"percent", "error", "r2"}
        Which ends the interval has to respect.
    trials : float
        For a percentage, how many independent answers it rests on. The interval is at least as
        wide as that many coin tosses make it, also where the units happen to agree.
    inflation : float
        A factor on the variance. 0 marks a value that is known exactly.
    """

    values: np.ndarray
    scale: Scale
    trials: float = np.inf
    inflation: float = 1.0

    @property
    def value(self) -> float:
        """The metric on all test images."""
        return float(self.values[0])

    def exactly(self, value: float) -> Self:
        """A value on the same scale that owes nothing to the sample."""
        return replace(self, values=np.full(len(self.values), value), inflation=0.0)

    def interval(self) -> Interval:
        """The value, and the ends of its 95% interval, which are NaN for a single unit."""
        value = self.value
        if not self.inflation:
            return value, value, value
        margin = _margin(self.values, self.inflation)
        if self.scale == "percent":
            least = self.inflation * ndtri(_UPPER_END) ** 2 / self.trials
            return value, *_wilson(value, margin, least)
        if self.scale == "error":
            return value, *_about_positive(value, margin)
        least_unexplained, most_unexplained = _about_positive(1 - value, margin)
        return value, 1 - most_unexplained, 1 - least_unexplained

    def minus(self, other: Score) -> Interval:
        """The difference from another score on the same units, with its interval."""
        difference = self.value - other.value
        if not other.inflation:
            _, low, high = self.interval()
            return difference, low - other.value, high - other.value
        if not self.inflation:
            _, low, high = other.minus(self)
            return difference, -high, -low
        margin = _margin(self.values - other.values, self.inflation)
        return difference, difference - margin, difference + margin


def mean_of(scores: Sequence[Score], *, are_independent: bool = False) -> Score:
    """The mean of scores on the same units: of repeats, or of independent parts such as groups."""
    with warnings.catch_warnings(action="ignore"):  # A left-out unit may be a whole part.
        values = np.nanmean([score.values for score in scores], axis=0)
    with np.errstate(divide="ignore"):
        trials = 1 / np.mean([1 / score.trials for score in scores])
    if are_independent:
        trials *= len(scores)
    return replace(scores[0], values=values, trials=float(trials))


def _margin(values: np.ndarray, inflation: float) -> float:
    """Half the width of Student's interval, from the jackknife's variance."""
    left_out = values[1:][np.isfinite(values[1:])]
    count = len(left_out)
    if count < 2:
        return np.nan
    variance = (count - 1) * np.mean((left_out - values[0]) ** 2)
    return float(stdtrit(count - 1, _UPPER_END) * np.sqrt(inflation * variance))


def _wilson(percent: float, margin: float, least_spread: float) -> tuple[float, float]:
    """Wilson's interval, for the number of trials that would give this margin."""
    if np.isnan(margin):
        return np.nan, np.nan
    share = percent / 100
    variance = max(share * (1 - share), 0)
    spread = max((margin / 100) ** 2 / variance if variance > 1e-9 else 0, least_spread)
    centre = (share + spread / 2) / (1 + spread)
    radius = np.sqrt(spread * variance + spread**2 / 4) / (1 + spread)
    return min(percent, 100 * float(centre - radius)), max(percent, 100 * float(centre + radius))


def _about_positive(value: float, margin: float) -> tuple[float, float]:
    """An interval that is symmetric in the logarithm, since large errors are the rare ones."""
    with np.errstate(over="ignore"):
        factor = float(np.exp(margin / value)) if value > 0 else 1 + 0 * margin
    return value / factor, value * factor


@dataclass(frozen=True, eq=False)
class Jackknife:
    """Sums over test images: over all of them, then with each unit left out in turn.

    Attributes
    ----------
    units : ndarray of shape (n_images,)
        What a user generalises over, such as subjects, numbered from 0.
    bins : ndarray of shape (n_images,)
        The units again, or bundles of them where there are too many to leave out singly.
    count : int
        The number of bins.
    inflation : float
        As for `Score`.
    """

    units: np.ndarray
    bins: np.ndarray
    count: int
    inflation: float

    @classmethod
    def over(cls, units: np.ndarray, *, is_cross_validated: bool, most_bins: int = 1000) -> Self:
        """Leave out these units, which every method of a comparison then shares."""
        distinct, numbers = np.unique(units, return_inverse=True)
        count = min(len(distinct), most_bins)
        bins = np.random.default_rng(0).permutation(len(distinct))[numbers] % count
        return cls(numbers, bins, count, _CROSS_VALIDATION_INFLATION if is_cross_validated else 1.0)

    def of(self, rows: np.ndarray) -> Self:
        """Some of the images, with sums that still line up with those of all."""
        return replace(self, units=self.units[rows], bins=self.bins[rows])

    def sums(self, values: Any, columns: np.ndarray) -> np.ndarray:
        """Add each image's value to its column, giving shape (1 + count, n_columns)."""
        values = np.broadcast_to(np.asarray(values, float), self.bins.shape)
        shape = (self.count, columns.max() + 1)
        by_bin = coo_array((values, (self.bins, columns)), shape).toarray()
        whole = by_bin.sum(axis=0)
        return np.vstack([whole, whole - by_bin])

    def sum(self, values: Any) -> np.ndarray:
        """Add up a value for each image, giving shape (1 + count,)."""
        return self.sums(values, np.zeros_like(self.bins))[:, 0]

    def score(self, values: np.ndarray, scale: Scale, trials: float = np.inf) -> Score:
        """Wrap a metric that was computed from these sums."""
        return Score(values, scale, float(trials), self.inflation)

    def trials(self, labels: np.ndarray, weights: np.ndarray) -> float:
        """How many independent answers a weighted share of right classes rests on.

        A method can give a whole unit one answer. A unit of one class is then a single trial,
        however many images it has, while a mix of classes cancels out such luck.
        """
        weights = weights / weights.sum()
        classes = labels.max() + 1
        by_unit = coo_array((weights, (self.units, labels))).tocsr()
        unit_totals = by_unit.sum(axis=1)
        if classes == 1:
            return float(1 / np.sum(unit_totals**2))
        variance = np.sum(by_unit.data**2) / classes - np.sum(unit_totals**2) / classes**2
        per_trial = (classes - 1) / classes**2
        return float(1 / max(variance / per_trial, np.sum(weights**2)))
