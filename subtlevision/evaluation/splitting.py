"""Making splits that keep groups, pairs, blocks of time and look-alikes on one side."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._utils.partitions import first_rows, join, members, number_groups
from .._utils.validation import check_count
from .._utils.wording import counted, listed
from ..datasets import Dataset
from ..folds import Fold, held_out_folds
from ..lookalikes import LookAlikes, find_look_alikes
from ..store import StoreLike
from ..temperature.scenes import time_blocks
from .splits import Split, folds_of, mask_fold

FOLDS = 5
ONE_FOLD_FROM = 2000  # images
_WEEK = 7  # days
# Look-alikes may grow the largest group or period by this share of the images. A longer chain,
# as through the frames of a fixed camera, would leave nothing to split.
_MOST_GROWTH = 0.2


def choose_split(data: Dataset, cv: Any = None, store: StoreLike = None) -> Split:
    """The split that `cv` asks for, as `compare` describes it."""
    if isinstance(cv, Split):
        return cv
    look_alikes = search(data, store)
    if cv is None and data.is_train is not None:
        return given_split(data, look_alikes)
    if cv is None or isinstance(cv, Integral):
        return honest_split(data, look_alikes, cv)  # type: ignore[arg-type]
    return users_split(data, look_alikes, cv)


def search(data: Dataset, store: StoreLike) -> LookAlikes:
    """The look-alikes among a dataset's images."""
    return find_look_alikes(list(data.images), store)


def honest_split(data: Dataset, look_alikes: LookAlikes, n_folds: int | None = None) -> Split:
    """Cross-validation over whole blocks; by default one fold of five if there are many images."""
    check_count("cv", FOLDS if n_folds is None else n_folds, minimum=2)
    periods = _periods(data)
    groups = _held_out_groups(data)
    is_timed = groups is None and data.has("time")
    sets = _joinable(data, look_alikes, _stated_parts(data))
    whole = kept_whole(data, look_alikes)
    count = min(n_folds or FOLDS, whole.max() + 1)
    if count < 2:
        raise ValueError(
            "The images cannot be split: groups, pairs, times or look-alikes tie them all "
            "together. Add images, or give a split column."
        )
    if is_timed and data.kind.classes(data.target) is None:
        folds = _dealt_in_order(whole, periods, count)
    else:
        folds = held_out_folds(whole, count, data.target)
    kind = f"{len(folds)}-fold cross-validation"
    if n_folds is None and len(data) >= ONE_FOLD_FROM and groups is None and not is_timed:
        folds = folds[:1]
        kind = "a random fifth held out"
    kept = {
        "groups": groups is not None,
        "blocks of time": groups is None and _ties_any(periods),
        "pairs": _ties_any(number_groups(frame.pair_id for frame in data.images)),
        "look-alikes": _ties_any(sets),
    }
    if names := [name for name, is_kept in kept.items() if is_kept]:
        kind += f", with {listed(names)} kept whole"
    blocks = join(_ties(data), _within_groups(periods, groups), sets)
    return with_look_alikes(_without_copies(Split(folds, blocks, kind), look_alikes), look_alikes)


def kept_whole(data: Dataset, look_alikes: LookAlikes) -> np.ndarray:
    """A number for each image, which it shares with all that must stay on its side."""
    stated = _stated_parts(data)
    return join(stated, _joinable(data, look_alikes, stated))


def _stated_parts(data: Dataset) -> np.ndarray:
    groups = _held_out_groups(data)
    return join(_ties(data), _periods(data) if groups is None else groups)


def given_split(data: Dataset, look_alikes: LookAlikes) -> Split:
    """The data's own sides, less the training images that are copies of test images."""
    assert data.is_train is not None
    folds = [mask_fold(data.is_train)]
    split = Split(folds, _blocks(data, folds, look_alikes), "the data's own train and test")
    for name, parts in (("group", _held_out_groups(data)), ("pair", _ties(data))):
        if parts is not None and (is_astride := split.shares_with_training(parts)).any():
            raise ValueError(
                f"{data.names[split.tested[is_astride][0]]} is a test image, but its {name} is "
                f"trained on too: keep each {name} on one side, or remove the {name} or split "
                "column."
            )
    return with_look_alikes(_without_copies(split, look_alikes), look_alikes)


def users_split(data: Dataset, look_alikes: LookAlikes, cv: Any) -> Split:
    """A scikit-learn splitter, or a list of (training rows, test rows), exactly as it is."""
    rows = np.arange(len(data))
    sides = cv.split(rows, data.target, data.groups) if hasattr(cv, "split") else cv
    folds = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in sides]
    split = Split(folds, _blocks(data, folds, look_alikes), "as given")
    return with_look_alikes(split, look_alikes)


def latest_split(data: Dataset) -> Split:
    """Each camera's latest fifth of the days, after training on its earlier ones."""
    days = np.array([frame.time.toordinal() for frame in data.images])
    is_train = np.zeros(len(data), bool)
    for rows in members(number_groups(frame.camera for frame in data.images)):
        own = np.unique(days[rows])
        is_train[rows] = days[rows] < own[-max(1, len(own) // FOLDS)]
    return Split([mask_fold(is_train)], days // _WEEK, "the latest fifth of the days")


def with_look_alikes(split: Split, look_alikes: LookAlikes) -> Split:
    """The split, with a note on its look-alikes and on any that lie on both sides."""
    sizes = np.bincount(look_alikes.sets)
    sizes = sizes[sizes > 1]
    notes = []
    if len(sizes):
        reasons = listed([f"{reason} ({count:,})" for reason, count in look_alikes.reasons.items()])
        notes.append(
            f"{sizes.sum():,} images look alike, in {counted(len(sizes), 'set')}, by {reasons}."
        )
    is_seen = split.shares_with_training(look_alikes.sets)
    if is_seen.all():
        notes.append(
            "Every test image has a look-alike in training, so the scores say nothing of new "
            "objects or views."
        )
    elif is_seen.any():
        notes.append(
            f"Test images with a look-alike in training: {is_seen.sum():,} of {len(is_seen):,}. "
            "The score without look-alikes is on the others."
        )
    return replace(split, notes=split.notes + notes, look_alikes=look_alikes)


def _without_copies(split: Split, look_alikes: LookAlikes) -> Split:
    copies = look_alikes.copies
    folds = [(train[~np.isin(copies[train], copies[test])], test) for train, test in split.folds]
    lost = sum(len(old[0]) - len(new[0]) for old, new in zip(split.folds, folds))
    notes = [f"Left out of training, as copies of test images: {counted(lost, 'image')}."]
    return replace(split, folds=folds, notes=split.notes + notes if lost else split.notes)


def _blocks(data: Dataset, folds: list[Fold], look_alikes: LookAlikes) -> np.ndarray:
    """Blocks for folds that we did not choose. Test images get periods to suit their own span."""
    is_tested = np.zeros(len(data), bool)
    for _, test in folds:
        is_tested[test] = True
    periods = np.zeros(len(data), int)
    for side in (is_tested, ~is_tested):
        if side.any():
            periods[side] = periods.max() + 1 + _periods(data.take(side))
    groups = _held_out_groups(data)
    given = join(_ties(data), _within_groups(periods, groups))
    sets = _joinable(data, look_alikes, given if groups is None else join(given, groups))
    # A chain through training images makes no two test images alike.
    return join(given, _within_groups(sets, is_tested))


def _held_out_groups(data: Dataset) -> np.ndarray | None:
    """The groups, unless there is one alone, or they only name the cameras of their models."""
    if data.groups is None or len(set(data.groups)) < 2:
        return None
    cameras = number_groups(frame.camera for frame in data.images)
    are_cameras = np.array_equal(cameras, number_groups(data.groups))
    return None if data.per_camera and are_cameras else data.groups


def _ties(data: Dataset) -> np.ndarray:
    """What the frames themselves say must stay together."""
    return join([frame.pair_id for frame in data.images], [frame.group for frame in data.images])


def _ties_any(partition: np.ndarray) -> bool:
    return len(np.unique(partition)) < len(partition)


def _within_groups(partition: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    return partition if groups is None else number_groups(zip(groups, partition))


def _joinable(data: Dataset, look_alikes: LookAlikes, given: np.ndarray) -> np.ndarray:
    """The look-alike sets, cut at the given parts' borders if they would chain too many."""
    has_classes = data.kind.classes(data.target) is not None
    sets = look_alikes.sets_for(data.target) if has_classes else look_alikes.sets
    if not _ties_any(given):
        return sets
    largest = np.bincount(given).max() + _MOST_GROWTH * len(given)
    joined = join(given, sets)
    if joined.max() > 0 and np.bincount(joined).max() <= largest:
        return sets
    return _within_groups(sets, given)


def _periods(data: Dataset) -> np.ndarray:
    """Blocks of time, numbered in order from 0; images without a time stand alone after them."""
    periods = len(data) + np.arange(len(data))
    timed = np.flatnonzero([frame.time is not None for frame in data.images])
    if len({frame.time for frame in data.images[timed]}) < 2:
        return periods
    periods[timed] = _time_blocks(data.images[timed])
    classes = data.kind.classes(data.target)
    for label in [] if classes is None else classes:
        rows = timed[data.target[timed] == label]
        is_one_sitting = len(np.unique(periods[data.target == label])) < 2
        if is_one_sitting and len(rows):  # It can only be cut into runs of its own.
            periods[rows] = periods.max() + 1 + _time_blocks(data.images[rows], least=FOLDS)
    return periods


def _time_blocks(frames: np.ndarray, **options: int) -> np.ndarray:
    blocks = time_blocks(list(frames), **options)
    assert blocks is not None  # Each of these frames has a time.
    return blocks


def _dealt_in_order(whole: np.ndarray, periods: np.ndarray, count: int) -> list[Fold]:
    """Folds that take the blocks in turn, so that each spans the seasons."""
    _, turns = np.unique(periods[first_rows(whole)], return_inverse=True)
    return folds_of(turns % count)
