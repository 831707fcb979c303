"""From held-out training scores to thresholds and probabilities.

    offsets = fit_offsets(held_out, labels)
    sharpness = fit_sharpness(held_out + offsets, labels)
    probabilities(new + offsets, sharpness)  # Its argmax is that of `new + offsets`.

Scores have a column for each class, on any scale, and labels are numbers of columns. A row of NaN
is one that could not be held out. Both fits are the most probable values under a prior, so that a
few rows move them little.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ._utils.arrays import score_columns

FOLD_COUNT = 5
# The priors' deviations. Scores are first brought to a deviation of 1.
_SHARED_LOG_SHARPNESS = 1.5
_OWN_LOG_SHARPNESS = 0.3
_OWN_LOG_SHARPNESS_PER_IMBALANCE = 1.0
_OFFSET_PER_RARITY = 1.0
_OWN_OFFSET_PER_IMBALANCE = 0.2
_MOST_DEVIATIONS = 8


class _Evidence(NamedTuple):
    """The rows that were held out."""

    scores: np.ndarray  # in units of `spread`
    labels: np.ndarray
    weights: np.ndarray
    spread: float
    rarity: np.ndarray  # for each class, the log of how much rarer it is than a typical one


def fit_offsets(
    scores: np.ndarray,
    labels: np.ndarray,
    sample_weight: np.ndarray | None = None,
    importance: np.ndarray | None = None,
) -> np.ndarray:
    """Find what to add to each class's score, for the best mean class accuracy.

    The offsets are those of a softmax in which every class weighs the same. They are expected to
    grow with a class's rarity, so classes of one size get none. Nor does any class if the held-out
    accuracy would fall.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_classes)
        Each from a model that was fitted without that sample.
    labels : ndarray of shape (n_samples,)
        The column of each sample's class.
    sample_weight : ndarray of shape (n_samples,) or None, default=None
        How much each sample counts.
    importance : ndarray of shape (n_classes,) or None, default=None
        How much each class's accuracy counts. None counts them alike.

    Returns
    -------
    ndarray of shape (n_classes,)
        They add up to zero.

    Examples
    --------
    >>> labels = np.repeat([0, 1], [95, 5])
    >>> scores = np.array([[0.9, -0.9], [0.5, -0.5]])[labels]
    >>> np.bincount((scores + fit_offsets(scores, labels)).argmax(axis=1)).tolist()
    [95, 5]
    """
    held_out = _evidence(scores, labels, sample_weight, importance)
    present, labels = np.unique(held_out.labels, return_inverse=True)
    if len(present) < 2 or not held_out.rarity.any():
        return np.zeros(len(held_out.rarity))
    totals = np.bincount(labels, held_out.weights)
    weights = held_out.weights / totals[labels]
    if importance is not None:
        weights *= importance[held_out.labels]
    weights *= weights.sum() / np.square(weights).sum()  # They now add up to the effective count.
    own = _OWN_OFFSET_PER_IMBALANCE * held_out.rarity.std() * np.eye(len(held_out.rarity))
    basis = np.column_stack([_OFFSET_PER_RARITY * held_out.rarity, own])
    # Offsets that a class without held-out rows would lose by cannot be judged.
    scores = held_out.scores[:, present]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness = np.exp(_SHARED_LOG_SHARPNESS * point[0])
        logits = sharpness * (scores + basis[present] @ point[1:])
        value, slopes = _cross_entropy(logits, labels, weights)
        by_sharpness = _SHARED_LOG_SHARPNESS * (slopes * logits).sum()
        by_offsets = sharpness * slopes.sum(axis=0) @ basis[present]
        return value, np.append(by_sharpness, by_offsets)

    def accuracy(offsets: np.ndarray) -> float:
        return weights @ ((held_out.scores + offsets).argmax(axis=1) == held_out.labels)

    offsets = basis @ _most_probable(loss, 1 + basis.shape[1])[1:]
    if accuracy(offsets) < accuracy(0 * offsets):
        return np.zeros(len(offsets))
    return held_out.spread * (offsets - offsets.mean())


def fit_sharpness(
    scores: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Find the factors on scores under which their softmax is calibrated.

    A row's factor is that of the class that it is given. Offsets make a rare class's predictions
    less sure than a common one's, and one factor for all would hide that.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_classes)
        Held-out scores, with any offsets added.
    labels : ndarray of shape (n_samples,)
        The column of each sample's class.
    sample_weight : ndarray of shape (n_samples,) or None, default=None
        How much each sample counts.

    Returns
    -------
    ndarray of shape (n_classes,)
        Inverse temperatures. With no held-out row they are 1.
    """
    held_out = _evidence(scores, labels, sample_weight)
    class_count = len(held_out.rarity)
    if not len(held_out.labels):
        return np.ones(class_count)
    given = held_out.scores.argmax(axis=1)
    own = _OWN_LOG_SHARPNESS + _OWN_LOG_SHARPNESS_PER_IMBALANCE * held_out.rarity.std()
    basis = np.column_stack(
        [np.full(class_count, _SHARED_LOG_SHARPNESS), own * np.eye(class_count)]
    )

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.exp(basis @ point)[given, None] * held_out.scores
        value, slopes = _cross_entropy(logits, held_out.labels, held_out.weights)
        by_class = np.bincount(given, (slopes * logits).sum(axis=1), class_count)
        return value, by_class @ basis

    return np.exp(basis @ _most_probable(loss, basis.shape[1])) / held_out.spread


def probabilities(scores: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """Turn scores into probabilities, in the same order within each row.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_classes)
        With any offsets added. For two classes, also (n_samples,) in favour of the second.
    sharpness : ndarray of shape (n_classes,)
        From `fit_sharpness`.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
    """
    columns = score_columns(np.asarray(scores, float))
    return softmax(sharpness[columns.argmax(axis=1), None] * columns, axis=1)


def _evidence(
    scores: np.ndarray,
    labels: np.ndarray,
    sample_weight: np.ndarray | None,
    importance: np.ndarray | None = None,
) -> _Evidence:
    scores = score_columns(np.asarray(scores, float))
    labels = np.asarray(labels)
    weights = np.ones(len(labels)) if sample_weight is None else sample_weight
    weights = weights / weights[weights > 0].mean()
    if importance is None:
        importance = np.ones(scores.shape[1])
    sizes = np.bincount(labels, weights, scores.shape[1]).clip(min=1)
    rarity = np.log(importance.clip(min=1e-3 * importance.max()) / sizes)
    rarity = (rarity - rarity.mean()).round(12)
    is_usable = np.isfinite(scores).all(axis=1) & (weights > 0) & (importance[labels] > 0)
    scores = scores[is_usable]
    scores = scores - scores.mean(axis=1, keepdims=True)
    spread = float(scores.std()) if scores.any() else 1.0
    return _Evidence(scores / spread, labels[is_usable], weights[is_usable], spread, rarity)


def _cross_entropy(
    logits: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The summed loss, and its slope by each logit."""
    # As by Laplace's rule of succession, n rows with no error do not prove that none will come.
    doubt = 1 / (weights.sum() + 2)
    targets = np.full(logits.shape, doubt / logits.shape[1])
    targets[np.arange(len(labels)), labels] += 1 - doubt
    logs = log_softmax(logits, axis=1)
    return -weights @ (targets * logs).sum(axis=1), weights[:, None] * (np.exp(logs) - targets)


def _most_probable(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int) -> np.ndarray:
    """The point at which a negative log-likelihood and a standard normal prior are least."""

    def with_prior(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = loss(point)
        return value + point @ point / 2, slopes + point

    bounds = [(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)] * size
    return minimize(with_prior, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds).x
