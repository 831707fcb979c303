"""Pairs of images that are worth comparing, found without trying every pair."""

from collections.abc import Iterator

import numpy as np

from .signatures import KEYPOINTS

_KEYPOINT_TREES = 4
_OUTLINE_TREES = 2
_LEAF_SIZE = 384
_LEAST_VOTES = 2
_BLOCK = 4096  # rows that are handled at once


def candidate_pairs(
    signatures: np.ndarray, sets: np.ndarray, voters: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Pairs (n, 2) that give each row in the mask `voters` its likeliest partners in other `sets`.

    Each keypoint votes for the image that has the nearest keypoint, and the `count` images with
    most votes are partners. So are those with the nearest outline. Set -1 is left out.
    """
    rng = np.random.default_rng(seed)
    rows = np.flatnonzero(sets >= 0)
    nearest = _nearest_owners(signatures["outline"][rows], rows, sets, _OUTLINE_TREES, rng)
    pairs = [np.column_stack([rows.repeat(_OUTLINE_TREES), nearest.ravel()])]

    counts = np.where(sets >= 0, signatures["count"], 0)
    codes = signatures["codes"][np.arange(KEYPOINTS) < counts[:, None]]
    owners = np.arange(len(sets), dtype=np.int32).repeat(counts)
    votes = _nearest_owners(codes, owners, sets, _KEYPOINT_TREES, rng)
    for start in range(0, len(sets), _BLOCK):
        block = slice(*np.searchsorted(owners, np.array([start, start + _BLOCK], np.int32)))
        pairs.append(_most_voted(owners[block], votes[block], count))

    first, second = np.concatenate(pairs).T
    wanted = voters[first] & (second >= 0)
    return np.unique(np.sort(np.column_stack([first, second])[wanted], axis=1), axis=0)


def _nearest_owners(
    codes: np.ndarray, owners: np.ndarray, sets: np.ndarray, trees: int, rng: np.random.Generator
) -> np.ndarray:
    """For each code and tree, the owner of the nearest code of another set in its leaf, or -1."""
    nearest = np.full((len(codes), trees), -1, np.int32)
    for tree in range(trees if len(codes) else 0):
        for leaf in _leaves(codes, np.arange(len(codes), dtype=np.int32), rng):
            points = codes[leaf].astype(np.float32)
            closeness = points @ np.ascontiguousarray(points.T)
            closeness -= closeness.diagonal() / 2
            leaf_sets = sets[owners[leaf]]
            closeness[leaf_sets[:, None] == leaf_sets] = -np.inf
            best = closeness.argmax(axis=1)
            nearest[leaf, tree] = np.where(leaf_sets[best] == leaf_sets, -1, owners[leaf[best]])
    return nearest


def _leaves(codes: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve the rows along random directions of wide spread until the parts are small."""
    if len(rows) <= _LEAF_SIZE:
        yield rows
        return
    sample = codes[rows[rng.integers(len(rows), size=32)]].astype(np.float32)
    sample -= sample.mean(axis=0)
    direction = sample.T @ (sample @ sample[0])
    heights = [
        codes.take(rows[start : start + _BLOCK], axis=0).astype(np.float32) @ direction
        for start in range(0, len(rows), _BLOCK)
    ]
    middle = len(rows) // 2
    rows = rows[np.argpartition(np.concatenate(heights), middle)]
    yield from _leaves(codes, rows[:middle], rng)
    yield from _leaves(codes, rows[middle:], rng)


def _most_voted(owners: np.ndarray, votes: np.ndarray, count: int) -> np.ndarray:
    """Pairs of each owner and the `count` images that its keypoints vote for most."""
    ballots = owners.astype(np.int64)[:, None] << 32 | votes
    ballots, tallies = np.unique(ballots[votes >= 0], return_counts=True)
    popular = tallies >= _LEAST_VOTES
    voters, chosen = np.divmod(ballots[popular], 1 << 32)
    order = np.lexsort((-tallies[popular], voters))
    ranks = np.arange(len(voters)) - np.searchsorted(voters, voters)
    return np.column_stack([voters, chosen])[order[ranks < count]]
