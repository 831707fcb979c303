import numpy as np
import pytest
from libsvm.svmutil import svm_predict, svm_train
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from subtlevision import LinearNuSVR, LinearSVM, ridge
from subtlevision.temperature import RangeScaler


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [LinearSVM(), LinearNuSVR(), ridge.Ridge(), RangeScaler()], ids=repr
)
def test_scikit_learns_own_checks(model):
    check_estimator(model)


@pytest.mark.parametrize(("n", "d", "classes"), [(40, 300, 2), (60, 200, 4), (500, 6, 3)])
def test_svm_equals_liblinear(n, d, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=n)
    X = (rng.normal(size=(n, d)) + rng.normal(size=(classes, d))[y] / 2) / d**0.5
    theirs = LinearSVC(C=10, loss="hinge", tol=1e-6, max_iter=10**6).fit(X, y)
    np.testing.assert_allclose(
        LinearSVM(tol=1e-5).fit(X, y).decision_function(X), theirs.decision_function(X), atol=5e-3
    )


def test_svm_class_weight_and_calibration():
    rng = np.random.default_rng(0)
    y = np.arange(300) < 30
    X = rng.normal(size=(300, 2)) + y[:, None]
    plain, balanced = (
        LinearSVM(class_weight=it).fit(X, y).predict(X)[y].mean() for it in (None, "balanced")
    )
    assert balanced > plain + 0.3
    probabilities = (
        CalibratedClassifierCV(LinearSVM(class_weight="balanced")).fit(X, y).predict_proba(X)
    )
    assert probabilities[y, 1].mean() > probabilities[~y, 1].mean()


def test_one_class_names_the_remedy():
    with pytest.raises(ValueError, match="only one class.*add images"):
        LinearSVM().fit(np.eye(3), ["a"] * 3)


@pytest.mark.parametrize(("n", "d"), [(50, 400), (80, 5)])
def test_svr_equals_libsvm(n, d):
    rng = np.random.default_rng(0)
    X, new = rng.random((2, n, d))
    y = 10 + 5 * X[:, :3].sum(axis=1) + rng.normal(size=n)
    expected = svm_predict([], new, svm_train(y, X, "-s 4 -t 0 -c 100 -n 0.5 -q"), "-q")[0]
    np.testing.assert_allclose(LinearNuSVR().fit(X, y).predict(new), expected, atol=5e-3)


@pytest.mark.filterwarnings("ignore:The features are too large")
def test_svr_ends_on_badly_scaled_input():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3)) * 1e7
    y = X[:, 0] / 1e7 + 0.1 * rng.normal(size=100)
    assert LinearNuSVR().fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("d", [4, 90])
def test_ridge_leaves_blocks_out_as_refitting_would(d, monkeypatch):
    rng, blocks = np.random.default_rng(0), np.arange(30) // 5
    X, y = rng.normal(size=(30, d)), rng.normal(size=30)
    monkeypatch.setattr(ridge, "PENALTIES", np.array([2.0]))
    solution, theirs = (
        ridge.solve_ridge(X, y[:, None], blocks),
        linear_model.Ridge(2 * X.var(axis=0).sum()),
    )
    np.testing.assert_allclose(
        solution.held_out[:, 0],
        cross_val_predict(theirs, X, y, groups=blocks, cv=LeaveOneGroupOut()),
    )
    np.testing.assert_allclose(solution.weights[0], theirs.fit(X, y).coef_)
