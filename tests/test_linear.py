import numpy as np
import pytest
from libsvm.svmutil import svm_predict, svm_train
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from subtlevision import LinearNuSVR, LinearSVM, ridge
from subtlevision.temperature import RangeScaler

HOLDS_ROWS_OUT = {
    "check_sample_weight_equivalence_on_dense_data": "a repeated row is not held out with its twin"
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [LinearSVM(), LinearNuSVR(), ridge.Ridge(), RangeScaler()], ids=repr
)
def test_scikit_learns_own_checks(model):
    check_estimator(model, expected_failed_checks=HOLDS_ROWS_OUT)


@pytest.mark.parametrize("d", [3, 50])
@pytest.mark.parametrize(
    "model", [LinearSVM(10, None, tol=1e-8, calibrate=False), LinearNuSVR(1, tol=1e-8)]
)
def test_a_weight_counts_as_so_many_copies(model, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, d))
    y = rng.integers(3, size=30)
    weights = rng.integers(4, size=30)
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    weighted = clone(model).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-4)
    np.testing.assert_allclose(weighted.intercept_, repeated.intercept_, atol=1e-4)


@pytest.mark.parametrize(("n", "d", "classes"), [(40, 300, 2), (60, 200, 4), (500, 6, 3)])
def test_svm_equals_liblinear(n, d, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=n)
    X = (rng.normal(size=(n, d)) + rng.normal(size=(classes, d))[y] / 2) / d**0.5
    theirs = LinearSVC(C=10, loss="hinge", tol=1e-6, max_iter=10**6).fit(X, y)
    np.testing.assert_allclose(
        LinearSVM(10, None, tol=1e-5, calibrate=False).fit(X, y).decision_function(X),
        theirs.decision_function(X),
        atol=5e-3,
    )


def test_svm_class_weight():
    rng = np.random.default_rng(0)
    y = np.arange(300) < 30
    X = rng.normal(size=(300, 2)) + y[:, None]

    def recall(**settings):
        return LinearSVM(**settings).fit(X, y).predict(X)[y].mean()

    assert recall(calibrate=False) > recall(class_weight=None, calibrate=False) + 0.3
    assert recall(class_weight={True: 20}) > recall() + 0.1


def test_one_class_names_the_remedy():
    with pytest.raises(ValueError, match="only one class.*add images"):
        LinearSVM().fit(np.eye(3), ["a"] * 3)


@pytest.mark.parametrize(("n", "d"), [(50, 400), (80, 5)])
def test_svr_equals_libsvm(n, d):
    rng = np.random.default_rng(0)
    X, new = rng.random((2, n, d))
    y = 10 + 5 * X[:, :3].sum(axis=1) + rng.normal(size=n)
    expected = svm_predict([], new, svm_train(y, X, "-s 4 -t 0 -c 100 -n 0.5 -e 1e-6 -q"), "-q")[0]
    ours = LinearNuSVR(unit_free=False).fit(X, y)
    np.testing.assert_allclose(ours.predict(new), expected, atol=5e-3)


@pytest.mark.parametrize("scale", [1e-6, 1, 100])
@pytest.mark.parametrize("nu", [0.1, 0.5, 1])
def test_svr_finds_the_least_loss_on_features_that_nearly_repeat(scale, nu):
    rng = np.random.default_rng(0)
    X = scale * (rng.normal(size=(400, 1)) + rng.normal(size=(400, 30)) / 100)
    y = rng.exponential(size=400) + 100 * (X[:, 0] - X[:, 1]) / scale
    model = LinearNuSVR(nu=nu, unit_free=False).fit(X, y)

    def loss(weights):
        errors = np.sort(np.abs(X @ weights[1:] + weights[0] - y))
        return weights[1:] @ weights[1:] / 2 + model.C * errors[-round(400 * nu) :].sum()

    found = np.array([model.intercept_, *model.coef_])
    nearby = found * (1 + rng.normal(size=(200, 31)) / 50)
    assert loss(found) < (1 + 1e-4) * min(map(loss, nearby))


@pytest.mark.filterwarnings("ignore:The features are too large")
def test_svr_with_no_tube_gives_repeated_rows_their_median():
    rng = np.random.default_rng(0)
    for _ in range(10):
        X = 1e4 * rng.normal(size=(5, 40))
        y = rng.normal(size=7)
        model = LinearNuSVR(nu=1).fit(X.repeat([3, 1, 1, 1, 1], axis=0), y)
        np.testing.assert_allclose(model.predict(X), [np.median(y[:3]), *y[3:]], atol=1e-2)


@pytest.mark.parametrize("unit", [1e-6, 1e3, 1e5])
def test_a_regression_does_not_depend_on_its_unit(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 20)) / 5
    y = X[:, 0] + 0.1 * rng.normal(size=60)
    converted = LinearNuSVR().fit(X, unit * (y + 273)).predict(X) / unit - 273
    np.testing.assert_allclose(converted, LinearNuSVR().fit(X, y).predict(X), atol=2e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_svr_ends_on_badly_scaled_input():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3)) * 1e7
    y = X[:, 0] / 1e7 + 0.1 * rng.normal(size=30)
    assert LinearNuSVR().fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("block_size", [1, 5])
@pytest.mark.parametrize("d", [4, 90])
def test_ridge_leaves_blocks_out_as_refitting_would(d, block_size, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, d))
    y = rng.normal(size=30)
    weights = rng.uniform(0.2, 3, 30)
    blocks = np.arange(30) // block_size
    monkeypatch.setattr(ridge, "PENALTIES", np.array([2.0]))
    solution = ridge.solve_ridge(X, y[:, None], blocks if block_size > 1 else None, weights)
    distances = np.square(X - np.average(X, axis=0, weights=weights)).sum(axis=1)
    theirs = linear_model.Ridge(2 * np.mean(weights * distances))
    held_out = cross_val_predict(
        theirs, X, y, groups=blocks, cv=LeaveOneGroupOut(), params={"sample_weight": weights}
    )
    np.testing.assert_allclose(solution.held_out[:, 0], held_out)
    np.testing.assert_allclose(solution.weights[0], theirs.fit(X, y, weights).coef_)
