"""Dual coordinate descent for the hinge loss, with shrinking (Hsieh and colleagues, 2008)."""

import numpy as np

from ..._utils.jit import inlined, kernel

# Samples are visited in the order of the "minimal standard" generator, the same on every machine.
_MULTIPLIER = 48271
_MODULUS = 2**31 - 1
_PASSES_BETWEEN_RETURNS = 10


@inlined
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    product = 0.0
    for k in range(len(a)):
        product += np.float64(a[k]) * b[k]
    return product


@inlined
def _score(rows: np.ndarray, is_gram: bool, state: np.ndarray, i: int) -> float:
    return state[i] if is_gram else _dot(rows[i], state)


@kernel
def descend(
    rows: np.ndarray, is_gram: bool, signs: np.ndarray, costs: np.ndarray, tol: float, max_iter: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Signed dual coefficients, every sample's score, and the number of passes made.

    `rows` are features or their Gram matrix. A sample whose cost is zero is held out.
    """
    order = np.flatnonzero(costs)
    count = len(order)
    curvatures = np.ones(len(rows))  # The 1 is the square of the constant feature.
    for i in range(len(rows)):
        curvatures[i] += rows[i, i] if is_gram else _dot(rows[i], rows[i])
    alphas = np.zeros(len(rows))
    state = np.zeros(rows.shape[1])  # The weight vector, or with a Gram matrix each score.
    intercept = 0.0
    active = count  # The rest of `order` is set aside.
    bound = 1e300
    visits = 0
    random = 1
    while visits < max_iter * count:
        visits += active + 1
        visits_everyone = active == count
        worst = 0.0
        position = 0
        while position < active:
            random = random * _MULTIPLIER % _MODULUS
            pick = position + random % (active - position)
            i = order[pick]
            order[pick] = order[position]
            order[position] = i
            slope = signs[i] * (_score(rows, is_gram, state, i) + intercept) - 1
            if (alphas[i] == 0 and slope > bound) or (alphas[i] == costs[i] and slope < -bound):
                active -= 1
                order[position] = order[active]
                order[active] = i
                continue
            position += 1
            alpha = min(max(alphas[i] - slope / curvatures[i], 0.0), costs[i])
            if alpha != alphas[i]:
                worst = max(worst, abs(slope))
                change = (alpha - alphas[i]) * signs[i]
                alphas[i] = alpha
                intercept += change
                row = rows[i]
                for k in range(len(state)):
                    state[k] += change * row[k]
        if worst <= tol and visits_everyone:
            break
        # Those set aside come back at the end, and now and then before it.
        period = _PASSES_BETWEEN_RETURNS * count
        if worst <= tol or visits // period != (visits + active + 1) // period:
            active = count
        bound = worst
    scores = np.empty(len(rows))
    for i in range(len(rows)):
        alphas[i] *= signs[i]
        scores[i] = _score(rows, is_gram, state, i) + intercept
    return alphas, scores, visits // max(count, 1)
