"""The dual of ν-SVR by an interior-point method (Mehrotra, 1992).

It takes up to about twenty Cholesky factorisations, where LIBSVM's steps can number thousands for
each sample. Arrays of shape (2, n) are for the upper and the lower side of the tube.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.exceptions import ConvergenceWarning

_SIDES = np.array([[1.0], [-1.0]])
_LEVELS = np.array([[1.0, -1.0], [1.0, 1.0]])  # what each of `_Point.levels` adds to each side
_MOST_STEPS = 200
_TO_THE_BOUND = 0.99  # of the way, in a step
_JITTER = 1e-13  # of the Gram matrix's trace, so that one of low rank can be factorised

type Solver = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class _Point(NamedTuple):
    """An iterate, or a step. The first axis of the first two is for the lower and upper bound."""

    gaps: np.ndarray  # (2, 2, n): from each multiplier to its bounds, so gaps[0] is itself
    prices: np.ndarray  # (2, 2, n): of those bounds
    levels: np.ndarray  # the intercept, and half the tube's width

    def moved(self, step: _Point) -> _Point:
        """As far along a step as leaves every gap and price positive."""
        fastest_fall = max((-step.gaps / self.gaps).max(), (-step.prices / self.prices).max())
        length = _TO_THE_BOUND / max(fastest_fall, _TO_THE_BOUND)
        return _Point(*(now + length * change for now, change in zip(self, step)))

    @property
    def duals(self) -> np.ndarray:
        upper, lower = self.gaps[0]
        return upper - lower

    @property
    def slackness(self) -> float:
        """The duality gap's mean term, which is zero at the solution."""
        return float(np.mean(self.gaps * self.prices))


def solve_nu_svr(
    gram: np.ndarray, targets: np.ndarray, costs: np.ndarray, nu: float, tol: float
) -> tuple[np.ndarray, float]:
    """The dual coefficients and the intercept.

    `costs` bound each sample's multipliers, and `tol` is in deviations of the centred `targets`.
    """
    spread = targets.std() or 1.0
    # This start meets every constraint, and the steps keep it so.
    start = np.tile(nu * costs / 2, (2, 1))
    prices = np.stack([-_SIDES * targets, _SIDES * targets]).clip(min=0) + spread
    point = _Point(np.stack([start, costs - start]), prices, levels=np.zeros(2))
    # A gap counts as closed once it is a small part of its range and moves no prediction.
    gap_scales = np.maximum(gram.diagonal().mean(), spread / costs)
    for _ in range(_MOST_STEPS):
        if np.minimum(point.prices, gap_scales * point.gaps).max() < tol * spread:
            break
        point = _improved(point, gram, targets)
    else:
        warnings.warn("The SVR did not converge: lower C.", ConvergenceWarning, stacklevel=4)
    return point.duals, float(point.levels[0])


def _improved(point: _Point, gram: np.ndarray, targets: np.ndarray) -> _Point:
    """A trial step straight for the solution shows how near to it the real step may aim."""
    solve = _factorise(gram, curvatures=(point.prices / point.gaps).sum(axis=0))
    slopes = _SIDES * (gram @ point.duals - targets) + (point.levels @ _LEVELS)[:, None]
    trial = _newton_step(point, slopes, solve, aims=np.zeros_like(point.gaps))
    centring = (point.moved(trial).slackness / point.slackness) ** 3
    aims = centring * point.slackness - trial.gaps * trial.prices
    return point.moved(_newton_step(point, slopes, solve, aims))


def _newton_step(point: _Point, slopes: np.ndarray, solve: Solver, aims: np.ndarray) -> _Point:
    """The step that would bring each product of a gap and its price to its aim."""
    pushes = aims / point.gaps
    change, levels = solve(pushes[0] - pushes[1] - slopes)
    gaps = np.stack([change, -change])
    prices = pushes - point.prices * (1 + gaps / point.gaps)
    return _Point(gaps, prices, levels)


def _factorise(gram: np.ndarray, curvatures: np.ndarray) -> Solver:
    """From forces to the changes of the multipliers and the levels, with each side's sum kept."""
    in_series = 1 / (1 / curvatures).sum(axis=0)
    system = gram.copy()
    system[np.diag_indices_from(system)] += in_series + _JITTER * gram.trace()
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)  # .T needs no copy.

    def unconstrained(forces: np.ndarray) -> np.ndarray:
        alone = (_SIDES * forces / curvatures).sum(axis=0)
        difference = cho_solve(factor, in_series * alone, check_finite=False)
        return (forces.sum(axis=0) + _SIDES * curvatures[::-1] * difference) / curvatures.sum(0)

    by_level = np.stack([unconstrained(level[:, None] * np.ones(len(gram))) for level in _LEVELS])
    coupling = _LEVELS @ by_level.sum(axis=2).T

    def solve(forces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        change = unconstrained(forces)
        levels = np.linalg.solve(coupling, _LEVELS @ change.sum(axis=1))
        return change - np.tensordot(levels, by_level, axes=1), levels

    return solve
