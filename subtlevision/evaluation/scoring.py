"""From a method's answers on a split to its scores: overall, by group, and without look-alikes."""

import numpy as np

from .._utils.partitions import members, number_groups
from .._utils.wording import counted
from ..datasets import Dataset
from ..intervals import Jackknife, mean_of
from ..tasks import OVERALL, Answers, Metrics, Scores
from .pairs import pair_accuracies
from .splits import Split

WITHOUT_LOOK_ALIKES = "_without_look_alikes"  # ends the main metric's name
_ENOUGH_UNITS = 10


class Scorer:
    """Scores answers for the test rows of a split. Every method is scored on the same units.

    Parameters
    ----------
    data : Dataset
    split : Split
    average_groups : bool, default=False
        Whether the overall score is the mean of the groups', not of the images'.
    """

    def __init__(self, data: Dataset, split: Split, average_groups: bool = False) -> None:
        self.split = split
        self.tested = data.take(split.tested)
        self.task = data.kind
        self.groups = group_names(self.tested)
        self.members = self._members() if self.task.part == "group" else {}
        self.average_groups = average_groups and bool(self.members)
        self.unit = "group" if split.holds_out_groups(data) else "block"
        self.units = split.units(data)[split.tested]
        self.sample = self._jackknife(self.units)
        self.unseen = np.arange(len(self.tested))
        if split.look_alikes is not None:
            self.unseen = np.flatnonzero(~split.shares_with_training(split.look_alikes.sets))

    def _members(self) -> dict[str, np.ndarray]:
        if self.tested.groups is None:
            return {}
        return {str(self.groups[rows[0]]): rows for rows in members(number_groups(self.groups))}

    def _jackknife(self, units: np.ndarray) -> Jackknife:
        return Jackknife.over(
            units, is_cross_validated=self.split.is_cross_validated, most_bins=self.task.most_bins
        )

    def score(self, answers: Answers, is_chance: bool = False) -> Scores:
        """Every metric: overall, then for each group or attribute."""
        with np.errstate(divide="ignore", invalid="ignore"):  # A unit may hold a whole class.
            scores = self._overall(answers)
            if is_chance:
                scores = self.task.expected_by_chance(self.tested.target, scores)
            if answers.ranks is not None:
                scores[OVERALL] |= pair_accuracies(self.tested, answers.ranks, self.sample)
            if OVERALL in scores and 0 < len(self.unseen) < len(self.tested):
                scores[OVERALL] |= self._without_look_alikes(answers, is_chance)
            # A group's own interval can only be over the blocks inside it.
            blocks = self.split.blocks[self.split.tested]
            for name, rows in self.members.items():
                scores[name] = self._of(rows, answers, self._jackknife(blocks[rows]))[OVERALL]
        return scores

    def _of(self, rows: np.ndarray, answers: Answers, sample: Jackknife) -> Scores:
        return self.task.score(self.tested.target[rows], answers.predictions[rows], sample)

    def _overall(self, answers: Answers) -> Scores:
        scores = self.task.score(self.tested.target, answers.predictions, self.sample)
        if self.average_groups:
            each = self.members.values()
            groups = [self._of(rows, answers, self.sample.of(rows))[OVERALL] for rows in each]
            for name in scores[OVERALL]:
                parts = [metrics[name] for metrics in groups if name in metrics]
                scores[OVERALL][name] = mean_of(parts, are_independent=True)
        return scores

    def _without_look_alikes(self, answers: Answers, is_chance: bool) -> Metrics:
        scores = self._of(self.unseen, answers, self._jackknife(self.units[self.unseen]))
        if is_chance:
            scores = self.task.expected_by_chance(self.tested.target[self.unseen], scores)
        name = self.task.metric.name
        return {name + WITHOUT_LOOK_ALIKES: scores[OVERALL][name]}

    def shortage(self) -> str | None:
        """What the test images lack for a verdict on anything but a large effect, if anything."""
        count = len(np.unique(self.units))
        noun = self.unit if count < len(self.units) else "image"
        if count < _ENOUGH_UNITS:
            return (
                f"The scores rest on {counted(count, f'test {noun}')}. A verdict usually takes "
                f"{_ENOUGH_UNITS} or more, and images within one add little."
            )
        classes = self.task.classes(self.tested.target)
        if classes is None:
            return None
        _, labels = np.unique(self.tested.target, return_inverse=True)
        if self.sample.trials(labels, 1 / np.bincount(labels)[labels]) >= 2 * _ENOUGH_UNITS:
            return None
        sizes = [len(np.unique(self.units[rows])) for rows in members(labels)]
        rarest = int(np.argmin(sizes))
        return (
            f"The class {classes[rarest]} has {counted(sizes[rarest], f'test {noun}')}. A verdict "
            f"usually takes {_ENOUGH_UNITS} or more in each class."
        )


def group_names(data: Dataset) -> np.ndarray:
    """Each image's group as the outputs name it, which is `OVERALL` only if there are none."""
    if data.groups is None:
        return np.full(len(data), OVERALL)
    return np.where(data.groups == OVERALL, f"{OVERALL} (a group)", data.groups)


def mean_over_seeds(seeds: list[Scores]) -> Scores:
    """Each metric's mean."""
    return {
        part: {name: mean_of([seed[part][name] for seed in seeds]) for name in metrics}
        for part, metrics in seeds[0].items()
    }
