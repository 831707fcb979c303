"""From links between images to sets that are small enough to split."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .._utils.partitions import linked, members, number_groups

_LARGEST_SHARE = 0.2  # one fold of five
_STANDS_OUT = 0.6  # of the distance at which an image merges into its view
_NEXT_FRAMES = 2
_LEAST_STEPS = 10
_STEP_SHARE = 1 / 3  # of a view's links; in a random order hardly any lead to the next frames
_FLOOR = 0.01  # Smaller distances are rounding.


class Links(NamedTuple):
    """Pairs of rows (n, 2) that show the same thing, and their distances (n,)."""

    pairs: np.ndarray
    distances: np.ndarray

    def within(self, sets: np.ndarray) -> Links:
        """Those that lie within a set."""
        inner = np.equal(*sets[self.pairs].T)
        return Links(self.pairs[inner], self.distances[inner])


def size_limit(count: np.ndarray) -> np.ndarray:
    """The largest set that leaves `count` images splittable. Few images allow a larger share."""
    return np.minimum(np.maximum(_LARGEST_SHARE * count, _few(count)), count / 2)


def _few(count: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt(count)


def sizes_of(partition: np.ndarray) -> np.ndarray:
    """For each row, the size of its part."""
    return np.bincount(partition)[partition]


def meet(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The partition that keeps together what both of these do."""
    return number_groups(zip(first.tolist(), second.tolist()))


def spanning(links: Links, count: int) -> Links:
    """The shortest links that connect what all of them do, shortest first."""
    forest = DisjointSet(range(count))
    order = np.argsort(links.distances, kind="stable")
    kept = order[[forest.merge(*pair) for pair in links.pairs[order].tolist()]]
    return Links(links.pairs[kept], links.distances[kept])


def link_sets(tree: Links, totals: np.ndarray) -> np.ndarray:
    """Sets of linked images. `totals` has, for each, the number of images that are to be split.

    What is linked into more than `size_limit` is one view, such as a fixed camera's. There only
    the links count that are much shorter than those by which their images merge into the view.
    """
    count = len(totals)
    limits = size_limit(totals)
    in_view = sizes_of(linked(count, *tree.pairs.T)) > limits
    merging = _merging_distances(tree, np.minimum(limits, _few(totals)))
    stands_out = tree.distances + _FLOOR < _STANDS_OUT * merging[tree.pairs].min(axis=1)
    return linked(count, *tree.pairs[stands_out | ~in_view[tree.pairs[:, 0]]].T)


def _merging_distances(tree: Links, limits: np.ndarray) -> np.ndarray:
    """For each row, the length of the link that first makes its set larger than its limit."""
    forest = DisjointSet(range(len(limits)))
    merging = np.full(len(limits), np.inf)
    for pair, length in zip(tree.pairs.tolist(), tree.distances):
        if sum(map(forest.subset_size, pair)) > limits[pair[0]]:
            for row in pair:
                if merging[row] == np.inf:
                    merging[list(forest.subset(row))] = length
        forest.merge(*pair)
    return merging


def consecutive(tree: Links, sets: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The partition into stretches of a view in which each frame is most like the next in order."""
    count = len(sets)
    views = linked(count, *tree.pairs.T)
    places = np.argsort(np.lexsort((order, views)))
    first, second = tree.pairs[np.not_equal(*sets[tree.pairs].T)].T
    is_step = np.abs(places[first] - places[second]) <= _NEXT_FRAMES
    steps = np.bincount(views[first], is_step, count)
    links = np.bincount(views[first], minlength=count)
    is_sequence = steps >= np.maximum(_LEAST_STEPS, _STEP_SHARE * links)
    kept = is_step & is_sequence[views[first]]
    return linked(count, first[kept], second[kept])


def join_within(sets: np.ndarray, parts: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Join the sets that each part touches, unless together they pass a row's limit."""
    forest = DisjointSet(range(len(sets)))
    sizes = np.bincount(sets).tolist()
    shared = np.flatnonzero(sizes_of(parts) > 1)
    for part in members(parts[shared]) if len(shared) else ():
        rows = shared[part]
        roots = list({forest[number] for number in sets[rows].tolist()})
        size = sum(sizes[root] for root in roots)
        if size <= limits[rows].min():
            for root in roots[1:]:
                forest.merge(roots[0], root)
            sizes[forest[roots[0]]] = size
    return np.array([forest[number] for number in sets.tolist()])
