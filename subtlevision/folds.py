"""Folds of whole blocks, for the choices that a fit makes by itself and for scoring."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import rankdata

from ._utils.partitions import join
from .images import Frame
from .lookalikes import find_look_alikes
from .store import StoreLike

type Fold = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows

_QUANTILES = 10  # Real-valued labels are stratified by this many ranges.
_SIZE_WEIGHT = 1e-6  # A fold's size only settles ties between folds.


def training_blocks(
    frames: Sequence[Frame], store: StoreLike = None, *, classes: np.ndarray | None = None
) -> np.ndarray:
    """A number for each frame, which it shares with those that must stay on its side.

    Groups and pairs stay whole. So do look-alikes, unless every frame has a `group`.
    Given `classes`, look-alikes that are a whole class are divided, so that it can be held out.
    """
    groups = [frame.group for frame in frames]
    stated = join(groups, [frame.pair_id for frame in frames])
    if all(group is not None for group in groups):
        return stated
    found = find_look_alikes(frames, store)
    return join(stated, found.sets if classes is None else found.sets_for(classes))


def held_out_folds(
    blocks: np.ndarray, count: int, labels: np.ndarray | None = None, *, seed: int = 0
) -> list[Fold]:
    """Cut rows into folds of whole blocks, so that each row is held out once.

    Parameters
    ----------
    blocks : ndarray of shape (n_rows,)
        Rows with the same value stay in one fold.
    count : int
        The number of folds. Fewer blocks give a fold each, and one block gives no folds.
    labels : ndarray of shape (n_rows,) or (n_rows, n_attributes), optional
        Spread evenly over the folds: classes as they are, floats by their deciles, and
        attributes by each row's rarest one.
    seed : int, default=0
        Chooses among the many even splits.

    Returns
    -------
    list of (ndarray, ndarray)
        The training rows and the held-out rows of each fold. Neither is empty.
    """
    names, blocks = np.unique(blocks, return_inverse=True)
    count = min(count, len(names))
    if count < 2:
        return []
    strata = np.zeros(len(blocks), int) if labels is None else _strata(np.asarray(labels))
    shares = csr_array((1 / np.bincount(strata)[strata], (blocks, strata)))
    folds = _deal(shares, np.bincount(blocks) / len(blocks), count, seed)[blocks]
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(count)]


def _strata(labels: np.ndarray) -> np.ndarray:
    """Numbers from 0 for the kinds of row that each fold should have its share of."""
    if labels.ndim == 2 and labels.shape[1] > 1:
        present = labels > 0
        labels = np.where(present, present.sum(axis=0), len(labels) + 1).argmin(axis=1)
    labels = labels.ravel()
    if labels.dtype.kind == "f" and len(np.unique(labels)) > _QUANTILES:
        labels = (rankdata(labels, "min") - 1) * _QUANTILES // len(labels)
    return np.unique(labels, return_inverse=True)[1]


def _deal(shares: csr_array, sizes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Give each block to the fold that has least of its strata, the weightiest blocks first.

    `shares[block, stratum]` is the part of the stratum that lies in the block.
    """
    # Without the jitter, blocks of unequal sizes would fall alike for every seed.
    jitter = np.random.default_rng(seed).uniform(1, 2, len(sizes))
    weights = shares.max(axis=1).toarray().ravel() * jitter
    held = np.zeros((shares.shape[1], count))
    filled = np.zeros(count)
    folds = np.empty(len(sizes), int)
    for block in np.argsort(-weights):
        entries = slice(shares.indptr[block], shares.indptr[block + 1])
        strata = shares.indices[entries]
        share = shares.data[entries]
        fold = (share @ held[strata] + filled).argmin()
        held[strata, fold] += share
        filled[fold] += _SIZE_WEIGHT * sizes[block]
        folds[block] = fold
    return folds
