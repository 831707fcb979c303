"""Splits that keep groups, pairs, blocks of time and copies on one side."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from .._utils.files import from_cell
from .._utils.partitions import join
from .._utils.validation import check_count
from ..datasets.tables import Table
from ..images import Frame
from ..temperature.scenes import time_blocks
from .problem import Problem, portable_names
from .survey import Survey, find_copies

FOLDS = 5
ONE_FOLD_FROM = 2000  # images
_ENOUGH_GROUPS = 10  # to resample them whole
_STRICTNESS = (1, 2, 4, 8, np.inf)


@dataclass(eq=False)
class Split:
    """`folds` are (training rows, test rows); `blocks` numbers what an interval resamples whole."""

    folds: list[tuple[np.ndarray, np.ndarray]]
    blocks: np.ndarray
    description: str
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.folds or not all(len(side) for fold in self.folds for side in fold):
            raise ValueError(f"The split ({self.description}) has no training or no test images.")
        if any(len(np.intersect1d(*fold)) for fold in self.folds):
            raise ValueError("The split has an image on both sides of a fold.")

    @property
    def tested(self) -> np.ndarray:
        return np.concatenate([test for _, test in self.folds])

    def table(self, problem: Problem) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame(
                {
                    "image": problem.names[rows],
                    "fold": number,
                    "side": side,
                    "block": self.blocks[rows],
                }
            )
            for number, fold in enumerate(self.folds, 1)
            for side, rows in zip(("train", "test"), fold)
        )


def folds_of(numbers: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """A fold that tests each value in turn."""
    return [mask_fold(numbers != number) for number in np.unique(numbers)]


def mask_fold(is_train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.flatnonzero(is_train), np.flatnonzero(~is_train)


def pair_numbers(frames: Sequence[Frame], task: str) -> np.ndarray:
    """Numbers that are equal for frames that must stay together as a pair."""
    # A regression's pair id names a whole scene, which has to lie on both sides.
    ids = [None if task == "regress" else frame.pair_id for frame in frames]
    return join([("alone", row) if it is None else it for row, it in enumerate(ids)])


def _periods(problem: Problem) -> np.ndarray:
    """Blocks of time; images without a time stand alone."""
    periods: Any = -1 - np.arange(len(problem.frames))
    timed = np.flatnonzero([frame.time is not None for frame in problem.frames])
    if len({problem.frames[row].time for row in timed}) < 2:
        return periods
    periods[timed] = time_blocks([problem.frames[row] for row in timed])
    if problem.task == "classify":
        # A class that was shot in one sitting can only be cut into runs of its own.
        for label in problem.classes:
            rows = timed[problem.y[timed] == label]
            if len(np.unique(periods[problem.y == label])) < 2:
                runs = time_blocks([problem.frames[row] for row in rows], FOLDS)
                periods[rows] = periods.max() + 1 + runs
    return periods


def _copies(seen: Survey) -> np.ndarray:
    """Frames of a fixed camera can all pass for copies; then only closer ones count."""
    for strictness in _STRICTNESS:
        copies = find_copies(seen.thumbnails, strictness)
        if np.bincount(copies).max() <= max(0.1 * len(copies), 5):
            break
    return copies


def resampling_blocks(problem: Problem, tested: np.ndarray, *more: np.ndarray) -> np.ndarray:
    """Whole groups where enough are tested; else pairs and periods, within each group."""
    if (
        problem.groups is not None
        and len(set(problem.groups[tested])) >= _ENOUGH_GROUPS
        and not problem.is_by_scene
    ):
        return join(problem.groups)
    blocks = join(pair_numbers(problem.frames, problem.task), _periods(problem), *more)
    return blocks if problem.groups is None else join(list(zip(problem.groups, blocks)))


def honest_split(problem: Problem, seen: Survey, n_folds: int | None = None) -> Split:
    """Cross-validation over whole blocks; by default one fold of five if there are many images."""
    check_count("cv", FOLDS if n_folds is None else n_folds, 2)
    has_groups = (
        problem.groups is not None and len(set(problem.groups)) > 1 and not problem.is_by_scene
    )
    pairs, periods = pair_numbers(problem.frames, problem.task), _periods(problem)
    kept = join(pairs, problem.groups if problem.groups is not None and has_groups else periods)
    blocks = join(kept, copies := _copies(seen))
    if not blocks.max() or np.bincount(blocks).max() > np.bincount(kept).max() + 0.2 * len(kept):
        blocks = kept  # Copies would tie too much together, so they leave the training side.
    count = min(n_folds or FOLDS, blocks.max() + 1)
    if count < 2:
        raise ValueError(
            "The images cannot be split: groups, pairs, times or copies tie them all together. "
            "Add images, or give a split column."
        )
    is_timed = not has_groups and periods.max() >= 0
    if problem.task == "classify" and np.unique(problem.y, return_counts=True)[1].max() >= count:
        with warnings.catch_warnings(action="ignore"):  # Rare classes get a note of their own.
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
            folds = [fold for fold in splitter.split(blocks, problem.y, blocks) if len(fold[1])]
    else:
        order = np.random.default_rng(0).permutation(blocks.max() + 1)
        if is_timed:  # Dealt in turn, so that each fold spans the seasons.
            order = np.argsort(np.argsort(periods[np.unique(blocks, return_index=True)[1]]))
        folds = folds_of(order[blocks] % count)
    if n_folds is None and len(blocks) >= ONE_FOLD_FROM and not has_groups and not is_timed:
        folds = folds[:1]
    whole = ["groups"] * has_groups + ["blocks of time"] * int(is_timed)
    whole += ["pairs"] * int(pairs.max() + 1 < len(pairs)) + ["copies"]
    description = f"{len(folds)} of {count} folds, with {' and '.join(whole)} kept whole"
    twins = len(copies) - copies.max() - 1
    notes = [f"{twins} images are copies of others, and are never on both sides."] if twins else []
    folds = [(train[~np.isin(copies[train], copies[test])], test) for train, test in folds]
    tested = np.concatenate([test for _, test in folds])
    return Split(folds, resampling_blocks(problem, tested, copies), description, notes)


def given_split(problem: Problem, seen: Survey, is_train: np.ndarray) -> Split:
    """The data's own sides, less the training images that are copies of test images."""
    for name, labels in (
        ("group", problem.groups),
        ("pair", pair_numbers(problem.frames, problem.task)),
    ):
        if labels is not None and len(set(labels)) > 1 and not problem.is_by_scene:
            astride = np.isin(labels, labels[is_train]) & ~is_train
            if astride.any():
                raise ValueError(
                    f"{problem.names[astride][0]} is a test image, but its {name} is trained on "
                    f"too: keep each {name} on one side, or remove the {name} or split column."
                )
    copies = _copies(seen)
    leaked = is_train & np.isin(copies, copies[~is_train])
    fold = np.flatnonzero(is_train & ~leaked), np.flatnonzero(~is_train)
    notes = [f"Left out {leaked.sum()} training images that are copies of test images."]
    blocks = resampling_blocks(problem, fold[1], copies)
    return Split([fold], blocks, "the data's own train and test", notes if leaked.any() else [])


def users_split(problem: Problem, cv: Any) -> Split:
    """A scikit-learn splitter, or a list of (training rows, test rows), exactly as it is."""
    rows = np.arange(len(problem.frames))
    folds = cv.split(rows, problem.y, problem.groups) if hasattr(cv, "split") else cv
    folds = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in folds]
    tested = np.concatenate([test for _, test in folds] or [rows])
    return Split(folds, resampling_blocks(problem, tested), "as given")


def read_split(path: str | os.PathLike, problem: Problem) -> Split:
    """The split.csv of an earlier run, also after the data has moved."""
    table = Table(path, lambda names: {"image", "fold", "side"} <= set(names), "image, fold, side")
    listed = [from_cell(cell).replace("\\", "/") for cell in table.text("image", True)]
    known: Any = problem.names
    if not set(listed) <= set(known):
        listed, known = portable_names(listed), portable_names(known)
    places = {name: row for row, name in enumerate(known)}
    sides = np.array([cell.lower() for cell in table.text("side", True)])
    for line, (name, side) in enumerate(zip(listed, sides)):
        if name not in places:
            raise table.error(line, f"{name} is not among the images.")
        if side not in ("train", "test"):
            raise table.error(line, f"side must be train or test, not {str(side)!r}.")
    rows, numbers = np.array([places[name] for name in listed]), np.array(table.text("fold", True))
    folds = [
        (np.sort(rows[here & (sides == "train")]), np.sort(rows[here & (sides == "test")]))
        for here in (numbers == number for number in dict.fromkeys(numbers))
    ]
    blocks = np.arange(len(known))
    blocks[rows] = np.where(np.isnan(stated := table.numbers("block")), -1 - rows, stated)
    return Split(folds, blocks, f"from {os.path.basename(path)}")
