"""A split: its folds, what its intervals leave out, and the file that records it."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from .._utils.files import from_cell
from .._utils.partitions import join
from .._utils.wording import counted
from ..datasets import Dataset
from ..datasets.tables import Table
from ..folds import Fold
from ..lookalikes import LookAlikes


@dataclass(eq=False)
class Split:
    """Which images each fit learns from, and which it is tested on.

    Attributes
    ----------
    folds : list of (training rows, test rows)
    blocks : ndarray of shape (n_images,)
        Images that are not independent, such as a pair or a month's frames, share a number.
    description : str
    notes : list of str
    look_alikes : LookAlikes or None
        What a search of the images found, if there was one.
    """

    folds: list[Fold]
    blocks: np.ndarray
    description: str
    notes: list[str] = field(default_factory=list)
    look_alikes: LookAlikes | None = None

    def __post_init__(self) -> None:
        if not self.folds or not all(len(side) for fold in self.folds for side in fold):
            raise ValueError(f"The split ({self.description}) has no training or no test images.")
        if any(len(np.intersect1d(*fold)) for fold in self.folds):
            raise ValueError("The split has an image on both sides of a fold.")

    @cached_property
    def tested(self) -> np.ndarray:
        """The test rows of all folds, one after another."""
        return np.concatenate([test for _, test in self.folds])

    @cached_property
    def is_cross_validated(self) -> bool:
        """Whether one fold learns from what another is tested on."""
        return any(np.isin(train, self.tested).any() for train, _ in self.folds)

    def shares_with_training(self, partition: np.ndarray) -> np.ndarray:
        """For each of `tested`, whether its part also lies on the training side of its fold."""
        shared = [np.isin(partition[test], partition[train]) for train, test in self.folds]
        return np.concatenate(shared)

    def holds_out_groups(self, data: Dataset) -> bool:
        """Whether every test image is from a group that its fold has not learnt from."""
        return data.groups is not None and not self.shares_with_training(data.groups).any()

    def units(self, data: Dataset) -> np.ndarray:
        """What a score generalises over: groups where they are held out, and else blocks."""
        if data.groups is not None and self.holds_out_groups(data):
            return join(data.groups, self.blocks)
        return self.blocks

    def table(self, data: Dataset) -> pd.DataFrame:
        """The rows of split.csv."""
        names = data.names
        sides = [
            {"image": names[rows], "fold": number, "side": side, "block": self.blocks[rows]}
            for number, fold in enumerate(self.folds, 1)
            for side, rows in zip(("train", "test"), fold)
        ]
        return pd.concat(map(pd.DataFrame, sides))


def mask_fold(is_train: np.ndarray) -> Fold:
    """The fold that learns from the marked rows."""
    return np.flatnonzero(is_train), np.flatnonzero(~is_train)


def folds_of(numbers: np.ndarray) -> list[Fold]:
    """A fold that tests each value in turn."""
    return [mask_fold(numbers != number) for number in np.unique(numbers)]


def portable_names(names: Sequence[str] | np.ndarray) -> list[str]:
    """Paths without the folder that all share, so that they stay the same when the data moves."""
    paths = [os.path.abspath(name).replace("\\", "/") for name in names]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in paths])
    return [path[len(shared) :].lstrip("/") for path in paths]


def read_split(path: str | os.PathLike, data: Dataset) -> Split:
    """The split.csv of an earlier run, also after the data has moved or grown."""
    table = Table(path, lambda names: {"image", "fold", "side"} <= set(names), "image, fold, side")
    sides = np.array([cell.lower() for cell in table.text("side", required=True)])
    for line in np.flatnonzero(~np.isin(sides, ("train", "test"))).tolist():
        raise table.error(line, f"side must be train or test, not {str(sides[line])!r}.")
    numbers = np.array(table.text("fold", required=True))
    rows = _listed_rows(table, data)
    folds = []
    for number in dict.fromkeys(numbers.tolist()):
        train = rows[(numbers == number) & (sides == "train")]
        test = rows[(numbers == number) & (sides == "test")]
        if not (len(train) and len(test)):
            line = numbers.tolist().index(number)
            raise table.error(line, f"the fold {number!r} has no training or no test images.")
        folds.append((np.sort(train), np.sort(test)))
    stated = table.numbers("block")
    blocks = -1 - np.arange(len(data))
    blocks[rows] = np.where(np.isnan(stated), blocks[rows], stated)
    name = os.path.basename(path)
    notes = []
    if unused := len(data) - len(set(rows)):
        notes.append(
            f"{name} leaves out {counted(unused, 'image')} of the {len(data):,}: "
            "no method learns from or is tested on those."
        )
    return Split(folds, blocks, f"from {name}", notes)


def _listed_rows(table: Table, data: Dataset) -> np.ndarray:
    listed = [from_cell(cell).replace("\\", "/") for cell in table.text("image", required=True)]
    known = list(data.names)
    if not set(listed) <= set(known):
        listed = portable_names(listed)
        known = portable_names(known)
    places = {name: row for row, name in enumerate(known)}
    for line, name in enumerate(listed):
        if name not in places:
            raise table.error(line, f"{name} is not among the images.")
    return np.array([places[name] for name in listed])
