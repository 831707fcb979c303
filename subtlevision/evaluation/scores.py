"""Metrics with bootstrap intervals. Each metric is an array: the score, then its resamples."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from .._utils.partitions import join
from .problem import OVERALL, Problem

MAIN_METRIC = {"classify": "macc", "regress": "rmse", "attributes": "map"}
Metrics = dict[str, np.ndarray]


def interval(draws: np.ndarray) -> tuple[float, float, float]:
    """The score, and its 95% interval."""
    resampled = draws[1:][np.isfinite(draws[1:])]
    low, high = np.percentile(resampled, (2.5, 97.5)) if len(resampled) else (np.nan, np.nan)
    return float(draws[0]), float(np.minimum(low, draws[0])), float(np.maximum(high, draws[0]))


def mean_of(draws: Any) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # A resample may lack a class or a group.
        return np.nanmean(draws, axis=0)


class Scorer:
    """Scores predictions for the tested rows. Every method gets the same resamples of blocks.

    With `average_groups` the overall score is the mean of the groups', and each group is
    resampled on its own.
    """

    def __init__(
        self, tested: Problem, blocks: np.ndarray, average_groups: bool, least_positives: int
    ) -> None:
        self.tested, self.average_groups, self.least_positives = (
            tested,
            average_groups,
            least_positives,
        )
        self.members: dict[str, list[int]] = {}
        for row, group in enumerate([] if tested.groups is None else tested.groups.tolist()):
            self.members.setdefault(group, []).append(row)
        is_by_group = average_groups and tested.groups is not None
        self.blocks = join(list(zip(tested.groups, blocks)) if is_by_group else blocks)  # type: ignore[arg-type]
        count, rng = self.blocks.max() + 1, np.random.default_rng(0)
        draws = 200 if tested.task == "attributes" else int(np.clip(2e7 // count, 200, 1000))
        self.weights = np.ones((1 + draws, count), np.float32)
        strata = [np.unique(self.blocks[rows]) for rows in self.members.values()]
        for stratum in strata if is_by_group and count > len(strata) else [np.arange(count)]:
            shares = np.full(len(stratum), 1 / len(stratum))
            self.weights[1:, stratum] = rng.multinomial(len(stratum), shares, draws)

    def score(self, predictions: np.ndarray, ranks: np.ndarray | None) -> dict[str, Metrics]:
        """Metrics by group, or by attribute, with the overall ones first."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.tested.task == "attributes":
                return self._attributes(predictions)
            metrics = self._classes if self.tested.task == "classify" else self._numbers
            groups = {
                name: metrics(np.array(rows), predictions) for name, rows in self.members.items()
            }
            overall = metrics(np.arange(len(predictions)), predictions)
            if self.average_groups and groups:
                overall = {
                    name: mean_of([it[name] for it in groups.values() if name in it])
                    for name in overall
                }
            if ranks is not None:
                overall |= dict(self._pairs(ranks))
        if self.tested.task == "classify":
            self._widen_perfect(np.arange(len(predictions)), overall)
            for name, rows in self.members.items():
                self._widen_perfect(np.array(rows), groups[name])
        for name, rows in {**self.members, OVERALL: list(range(len(predictions)))}.items():
            if len(np.unique(self.blocks[rows])) < 2:  # One block says nothing of the spread.
                for draws in groups.get(name, overall).values():
                    draws[1:] = np.nan
        return {OVERALL: overall, **groups}

    def _widen_perfect(self, rows: np.ndarray, metrics: Metrics) -> None:
        """With no mistake, or no hit, resampling shows no spread: use the exact binomial one."""
        for name, draws in metrics.items():
            if draws[0] in (0, 100):
                own = np.char.add("recall_", self.tested.y[rows].astype(str)) == name
                trials = len(np.unique(self.blocks[rows[own] if own.any() else rows]))
                shares = np.linspace(0, 1, len(draws) - 1) ** (1 / trials)
                draws[1:] = 100 * (shares if draws[0] else 1 - shares)

    def _totals(self, rows: np.ndarray, values: Any, columns: Any = 0) -> np.ndarray:
        """Sums of the rows' values, in each resample and each column."""
        present, places = np.unique(self.blocks[rows], return_inverse=True)
        values, columns = np.broadcast_arrays(np.asarray(values, float), columns, rows)[:2]
        return self.weights[:, present] @ coo_array((values, (places, columns))).tocsc()

    def _classes(self, rows: np.ndarray, predictions: np.ndarray) -> Metrics:
        classes, labels = np.unique(self.tested.y[rows], return_inverse=True)
        right = self._totals(rows, predictions[rows] == self.tested.y[rows], labels)
        counts = self._totals(rows, 1, labels)
        recalls = 100 * right / counts
        metrics = {"macc": mean_of(recalls.T), "accuracy": 100 * right.sum(1) / counts.sum(1)}
        return metrics | {
            f"recall_{name}": draws for name, draws in zip(classes.tolist(), recalls.T)
        }

    def _numbers(self, rows: np.ndarray, predictions: np.ndarray) -> Metrics:
        truth = self.tested.y[rows]
        errors, centred = predictions[rows] - truth, truth - truth.mean()
        count, squared, absolute, first, second = (
            self._totals(rows, values)[:, 0]
            for values in (1, errors**2, abs(errors), centred, centred**2)
        )
        variation = second - first**2 / count
        r2 = np.where(variation > 1e-9 * second, 1 - squared / variation, np.nan)
        return {"rmse": np.sqrt(squared / count), "r2": r2, "mae": absolute / count}

    def _attributes(self, predictions: np.ndarray) -> dict[str, Metrics]:
        scored, accuracies = {}, []
        for name, truth, scores in zip(self.tested.attribute_names, self.tested.y.T, predictions.T):
            rows = np.flatnonzero(truth >= 0)
            if np.isnan(scores).any() or not len(rows):
                continue
            right = (scores[rows] > 0.5) == truth[rows]
            accuracies.append(100 * (self._totals(rows, right) / self._totals(rows, 1))[:, 0])
            if truth[rows].sum() >= self.least_positives:
                scored[name] = {
                    "ap": self._precision(rows, truth[rows], scores[rows]),
                    "accuracy": accuracies[-1],
                }
        if np.isnan(predictions).any():  # A method for some attributes has no overall score.
            return scored
        return {
            OVERALL: {
                "map": mean_of([it["ap"] for it in scored.values()]),
                "accuracy": mean_of(accuracies),
            },
            **scored,
        }

    def _precision(self, rows: np.ndarray, truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Average precision, as scikit-learn defines it."""
        thresholds = np.unique(-scores[truth == 1])
        steps = np.searchsorted(thresholds, -scores)
        hits, calls = (
            self._totals(rows, values, steps)[:, : len(thresholds)] for values in (truth, 1)
        )
        precisions = hits.cumsum(1) / np.maximum(calls.cumsum(1), 1)
        draws = 100 * (hits * precisions).sum(1) / hits.sum(1)
        # Repeated positives flatter a resample, so the resamples are centred on the score.
        draws[1:] += draws[0] - mean_of(draws[1:])
        return draws.clip(0, 100)

    def _pairs(self, ranks: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """How often one image of each class is put in the right order, under Table 2's limits."""
        frames, is_higher = self.tested.frames, self.tested.y == self.tested.classes[-1]
        limits: dict[str, list[Any]] = {}
        if self.tested.has("pair_id"):
            limits = {"random": [0] * len(frames), "same_pair": [it.pair_id for it in frames]}
        if limits and self.tested.has("time") and self.tested.has("camera"):
            pairs = join(limits.pop("same_pair"))
            # A pair's day is its first frame's, since a clock on UTC can turn between the two.
            days = [
                frames[row].time.date() for row in np.unique(pairs, return_index=True)[1][pairs]
            ]  # type: ignore[union-attr]
            limits |= {
                "same_day": days,
                "same_place": [it.camera for it in frames],
                "same_day_and_place": list(pairs),
            }
        for name, keys in limits.items():
            cells, won, played = join(keys), 0.0, 0.0
            for rows in np.split(
                np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1]
            ):
                if 0 < is_higher[rows].sum() < len(rows):
                    levels = np.unique(ranks[rows], return_inverse=True)[1]
                    high, low = (
                        self._totals(rows, side, levels)
                        for side in (is_higher[rows], ~is_higher[rows])
                    )
                    share = (high * (low.cumsum(1) - low / 2)).sum(1) / (high.sum(1) * low.sum(1))
                    size = np.minimum(high.sum(1), low.sum(1))
                    won, played = won + np.nan_to_num(share) * size, played + size
            if np.ndim(played):
                yield f"pair_{name}", 100 * np.divide(won, played)
