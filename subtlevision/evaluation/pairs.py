"""How often one image of each class is put in the right order, under the SoSNet paper's limits."""

import numpy as np

from .._utils.partitions import first_rows, members, number_groups
from ..datasets import Dataset
from ..intervals import Jackknife
from ..tasks import Metrics


def has_pairs(data: Dataset) -> bool:
    """Whether there are two classes, and a pair for every image."""
    classes = data.kind.classes(data.target)
    return classes is not None and len(classes) == 2 and data.has("pair_id")


def pair_accuracies(tested: Dataset, ranks: np.ndarray, sample: Jackknife) -> Metrics:
    """A metric for each limit on which two images may meet."""
    is_higher = tested.target == np.unique(tested.target)[-1]
    metrics = {}
    for name, cells in _limits(tested).items():
        won = np.zeros(1 + sample.count)
        played = np.zeros(1 + sample.count)
        for rows in members(cells):
            if 0 < is_higher[rows].sum() < len(rows):
                share, size = _contest(ranks[rows], is_higher[rows], sample.of(rows))
                won += share * size
                played += size
        if played[0]:
            metrics[f"pair_{name}"] = sample.score(100 * won / played, "percent", played[0])
    return metrics


def _limits(tested: Dataset) -> dict[str, np.ndarray]:
    pairs = number_groups(frame.pair_id for frame in tested.images)
    limits = {"random": np.zeros(len(tested), int)}
    if not (tested.has("time") and tested.has("camera")):
        return limits | {"same_pair": pairs}
    # A pair's day is its first frame's, since a clock on UTC can turn between the two.
    days = [frame.time.date() for frame in tested.images[first_rows(pairs)]]
    return limits | {
        "same_day": number_groups(days),
        "same_place": number_groups(frame.camera for frame in tested.images),
        "same_day_and_place": pairs,
    }


def _contest(
    ranks: np.ndarray, is_higher: np.ndarray, sample: Jackknife
) -> tuple[np.ndarray, np.ndarray]:
    """The share of meetings in the right order, a tie counting half, and how many pairs it is."""
    _, levels = np.unique(ranks, return_inverse=True)
    high = sample.sums(is_higher, levels)
    low = sample.sums(~is_higher, levels)
    beaten = low.cumsum(axis=1) - low / 2
    meetings = high.sum(axis=1) * low.sum(axis=1)
    share = np.nan_to_num((high * beaten).sum(axis=1) / meetings)
    return share, np.minimum(high.sum(axis=1), low.sum(axis=1))
