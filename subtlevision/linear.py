"""The linear heads: a hinge SVM and LIBSVM's ν-SVR, both reduced to weight vectors."""

import ctypes
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._utils.jit import kernel
from ._utils.parallel import in_threads, thread_count
from ._utils.validation import check_classes, check_count, check_positive
from .base import parameters

_FLOATS = [np.float32, np.float64]
_LARGEST_GRAM = 16_384  # samples: 1 GB in float32
MAX_SVR_SAMPLES = 20_000  # LIBSVM then holds 10 GB


@parameters
class LinearSVM(ClassifierMixin, BaseEstimator):
    """A one-vs-rest hinge SVM by dual coordinate descent, which never copies float features.

    Where features outnumber samples it works on one Gram matrix for all classes. As in LIBLINEAR
    and VLFeat, the intercept is the weight of a constant feature of 1.

    Parameters
    ----------
    C : the cost of a margin violation
    class_weight : None, "balanced", or a dict of factors on C by class
    tol : the largest violation of the optimality conditions at which to stop
    max_iter : the most work, in passes over all samples

    Examples
    --------
    >>> LinearSVM().fit([[0.0], [1.0]], ["dawn", "dusk"]).predict([[0.9]]).tolist()
    ['dusk']
    """

    C: float = 10
    class_weight: Any = None
    tol: float = 1e-3
    max_iter: int = 10_000

    def fit(self, X: Any, y: Any) -> Self:
        check_positive("C", self.C)
        check_count("max_iter", self.max_iter)
        X, y = validate_data(self, X, y, dtype=_FLOATS, order="C")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        check_classes(self.classes_)
        costs = float(self.C) * compute_sample_weight(self.class_weight, y)
        positives = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        signs = np.where(labels == np.array(positives)[:, None], 1.0, -1.0)
        use_gram = len(X) <= min(X.shape[1], _LARGEST_GRAM)
        rows = (X @ X.T if use_gram else X).view()
        rows.flags.writeable = False  # One compiled version then serves every array.

        def solve(targets: np.ndarray) -> tuple[np.ndarray, int]:
            return _descend(rows, use_gram, targets, costs, float(self.tol), int(self.max_iter))

        solutions, passes = zip(*in_threads(solve, signs, thread_count() if len(signs) > 1 else 1))
        duals = np.array(solutions)
        self.coef_, self.intercept_ = duals.astype(X.dtype) @ X, duals.sum(axis=1)
        self.n_iter_ = max(passes)
        if self.n_iter_ >= self.max_iter:
            message = "LinearSVM did not converge: scale the features, lower C or raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores of shape (n,) in favour of `classes_[1]`, or (n, n_classes)."""
        scores = apply_weights(self, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


def apply_weights(model: Any, X: Any) -> np.ndarray:
    """`X @ coef_.T + intercept_`."""
    check_is_fitted(model)
    X = validate_data(model, X, dtype=_FLOATS, reset=False)
    # In float64, so that a row's score does not depend on its batch; in pieces, to stay lean.
    weights, step = model.coef_.T.astype(float), max(1, 2**20 // X.shape[1])
    pieces = [X[start : start + step] @ weights for start in range(0, len(X), step)]
    return np.concatenate(pieces) + model.intercept_


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    product = 0.0
    for k in range(len(a)):
        product += np.float64(a[k]) * b[k]
    return product


@kernel
def _descend(
    rows: np.ndarray, gram: bool, signs: np.ndarray, costs: np.ndarray, tol: float, max_iter: int
) -> tuple[np.ndarray, int]:
    """Signed dual coefficients, and the passes made (Hsieh et al. 2008, with shrinking).

    `state` is the weight vector, or with a Gram matrix each sample's score.
    """
    n = len(rows)
    alphas, state, intercept = np.zeros(n), np.zeros(rows.shape[1]), 0.0
    curvatures, order = np.empty(n), np.empty(n, np.int64)
    for i in range(n):
        curvatures[i], order[i] = 1 + (rows[i, i] if gram else _dot(rows[i], rows[i])), i
    active, visits, bound, random = n, 0, 1e300, 1
    while visits < max_iter * n:
        worst, position = 0.0, 0
        visits, everyone = visits + active + 1, active == n
        while position < active:
            random = random * 48271 % 2147483647
            pick = position + random % (active - position)
            i = order[pick]
            order[pick], order[position] = order[position], i
            slope = signs[i] * ((state[i] if gram else _dot(rows[i], state)) + intercept) - 1
            if (alphas[i] == 0 and slope > bound) or (alphas[i] == costs[i] and slope < -bound):
                active -= 1
                order[position], order[active] = order[active], i
                continue
            position += 1
            alpha = min(max(alphas[i] - slope / curvatures[i], 0.0), costs[i])
            if alpha != alphas[i]:
                worst, change = max(worst, abs(slope)), (alpha - alphas[i]) * signs[i]
                alphas[i], intercept, row = alpha, intercept + change, rows[i]
                for k in range(len(state)):
                    state[k] += change * row[k]
        if worst <= tol and everyone:
            break
        # Those set aside come back at the end, and every ten passes' worth of work before it.
        again = worst <= tol or visits // (10 * n) != (visits + active + 1) // (10 * n)
        active, bound = n if again else active, worst
    for i in range(n):
        alphas[i] *= signs[i]
    return alphas, visits // n


@parameters
class LinearNuSVR(RegressorMixin, BaseEstimator):
    """LIBSVM's ν-SVR with a linear kernel, solved on a Gram matrix.

    Parameters
    ----------
    C : the cost of an error outside the tube
    nu : a lower bound on the share of support vectors, in (0, 1]
    tol : LIBSVM's stopping tolerance

    Examples
    --------
    >>> model = LinearNuSVR().fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> model.predict([[3.0]]).round(2).tolist()
    [7.0]
    """

    C: float = 100
    nu: float = 0.5
    tol: float = 1e-3

    def fit(self, X: Any, y: Any) -> Self:
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        if not 0 < self.nu <= 1:
            raise ValueError(f"nu must lie in (0, 1], not {self.nu!r}.")
        X, y = validate_data(self, X, y, dtype=_FLOATS, y_numeric=True)
        if len(X) > MAX_SVR_SAMPLES:
            raise ValueError(
                f"LinearNuSVR takes up to {MAX_SVR_SAMPLES:,} samples, not {len(X):,}: "
                "use fewer, or scikit-learn's Ridge."
            )
        # Centring leaves the solution as it is, and spares LIBSVM's float32 kernel cache.
        mean = X.mean(axis=0, dtype=float)
        gram = centred_gram(X, mean)
        # LIBSVM's steps grow with C times the kernel's scale, and past this they never settle.
        spread, scale = float(np.std(y)) or 1.0, gram.diagonal().mean() or 1.0
        cost = min(float(self.C), 1e5 * spread / scale)
        duals, offset = _solve_nu_svr(gram, y, cost, self.nu, self.tol * min(spread, 1))
        if cost < self.C and np.abs(duals).max() >= cost:
            message = (
                f"The features are too large for C={self.C}, so {cost:.3g} was used: scale them."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.coef_ = weights_from_duals(duals, X, mean)
        self.intercept_ = offset - float(self.coef_ @ mean)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return apply_weights(self, X)


def centred_gram(X: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The Gram matrix of `X - mean` in float64, without a copy of X."""
    gram = np.zeros((len(X), len(X)))
    for columns in _column_blocks(X):
        centred = X[:, columns] - mean[columns]
        gram += centred @ centred.T
    return gram


def weights_from_duals(duals: np.ndarray, X: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """`duals @ (X - mean)`, without a copy of X."""
    weights = np.concatenate([duals @ X[:, columns] for columns in _column_blocks(X)], axis=-1)
    return weights - duals.sum(axis=-1, keepdims=True) * mean


def _column_blocks(X: np.ndarray) -> Iterator[slice]:
    return (slice(start, start + 2048) for start in range(0, X.shape[1], 2048))


def _solve_nu_svr(
    gram: np.ndarray, y: np.ndarray, cost: float, nu: float, tol: float
) -> tuple[np.ndarray, float]:
    """The dual coefficients and the intercept."""
    from libsvm import svm

    # The wrapper would copy the matrix value by value, so we lay out its nodes ourselves: a
    # 1-based serial number, the kernel values, and an index of -1 to end the row.
    n = len(gram)
    nodes = np.zeros((n, n + 2), svm.svm_node)
    nodes["index"] = [*range(n + 1), -1]
    nodes["value"][:, 0], nodes["value"][:, 1:-1] = np.arange(1, n + 1), gram
    problem = svm.svm_problem(y.astype(float), [{}] * n, isKernel=True)
    for index, row in enumerate(nodes):
        problem.x[index] = row.ctypes.data_as(ctypes.POINTER(svm.svm_node))
    options = svm.svm_parameter(f"-s 4 -t 4 -c {cost} -n {nu} -e {tol} -m 1000 -q")
    svm.libsvm.svm_set_print_string_function(options.print_func)
    model = svm.toPyModel(svm.libsvm.svm_train(problem, options))
    duals = np.zeros(n)
    duals[np.array(model.get_sv_indices(), int) - 1] = np.ravel(model.get_sv_coef())
    return duals, -model.rho[0]
