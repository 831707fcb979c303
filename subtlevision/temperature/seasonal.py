"""A ridge whose weights on an image's features turn with the season and the hour.

A clear sky means warmth on a summer afternoon, and frost on a winter morning.
"""

from typing import NamedTuple

import numpy as np

from .._utils.algebra import centred_gram, mean_row, weights_from_duals
from ..ridge import solve_duals, spectrum_of


class Inputs(NamedTuple):
    features: np.ndarray
    waves: np.ndarray  # (rows, waves): added as they are
    gates: np.ndarray  # (rows, gates): each multiplies a set of weights on the features


class Weights(NamedTuple):
    steady: np.ndarray  # on the features, and then on the waves
    intercept: float
    gated: np.ndarray  # (gates, features)
    gated_intercepts: np.ndarray


def solve_gated(inputs: Inputs, targets: np.ndarray, blocks: np.ndarray) -> Weights:
    """The weights whose penalty best predicts each block from the others."""
    features, waves, gates = inputs
    ones = np.ones(len(targets))
    gates = np.column_stack([ones, gates])
    mean = mean_row(features, ones)
    # This is the Gram matrix of the features times each gate, without making those products.
    gram = centred_gram(features, mean)
    gram *= gates @ gates.T
    gram += waves @ waves.T
    column_means = gram.mean(axis=0)
    gram -= column_means
    gram -= gram.mean(axis=1, keepdims=True)
    centred = (targets - targets.mean())[:, None]
    duals = solve_duals(spectrum_of(gram), centred, blocks, ones).duals[:, 0]
    weights = weights_from_duals(gates.T * duals, features, mean)
    intercepts = -weights @ mean
    return Weights(
        steady=np.concatenate([weights[0], duals @ waves]),
        intercept=float(targets.mean() - column_means @ duals + intercepts[0]),
        gated=weights[1:],
        gated_intercepts=intercepts[1:],
    )
