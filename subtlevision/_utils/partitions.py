"""Partitions of rows: arrays in which the rows of one part have the same number."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def number_groups(ids: Iterable[Hashable]) -> np.ndarray:
    """Ids of any type as numbers from 0, in order of first appearance. Each None stands alone."""
    numbers: dict[Hashable, int] = {}
    keys = (object() if each is None else each for each in ids)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)


def first_rows(partition: np.ndarray) -> np.ndarray:
    """For each row, the first row of its part."""
    _, firsts, parts = np.unique(partition, return_index=True, return_inverse=True)
    return firsts[parts]


def members(partition: np.ndarray) -> list[np.ndarray]:
    """The rows of each part, in the order of the parts' numbers."""
    order = np.argsort(partition, kind="stable")
    _, starts = np.unique(partition[order], return_index=True)
    return np.split(order, starts[1:])


def named_members(names: np.ndarray) -> dict[Any, np.ndarray]:
    """The rows that have each name, in the order of the names."""
    return dict(zip(np.unique(names).tolist(), members(names)))


def linked(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The partition of `count` rows that keeps each `first[i]` with `second[i]`."""
    edges = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(edges, directed=False)[1]


def join(*partitions: Sequence | np.ndarray) -> np.ndarray:
    """The finest partition that keeps together what any of these does.

    >>> join([0, 0, 1, 2], ["a", "b", "b", None]).tolist()
    [0, 0, 0, 1]
    """
    count = len(partitions[0])
    rows = np.tile(np.arange(count), len(partitions))
    firsts = np.concatenate([first_rows(number_groups(each)) for each in partitions])
    return linked(count, rows, firsts)
