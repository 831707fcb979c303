import numpy as np
import pytest
from sklearn import config_context
from sklearn.metrics import balanced_accuracy_score

from subtlevision import Frame, LinearSVM
from subtlevision.calibration import fit_offsets, fit_sharpness, probabilities
from subtlevision.controls import ChanceClassifier, Pixels
from subtlevision.pipeline import ImagePipeline

from .helpers import texture


def clouds(sizes, gap, seed, width=400):
    """Rows of about unit length, in which class k is `gap` deviations along axis k."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.random.default_rng(seed).normal(size=(len(labels), width))
    rows[np.arange(len(labels)), labels] += gap
    return rows / width**0.5, labels


def calibration_error(model, X, y):
    confidence = model.predict_proba(X).max(axis=1)
    gaps = np.bincount((10 * confidence).astype(int), confidence - (model.predict(X) == y))
    return np.abs(gaps).sum() / len(y)


@pytest.mark.parametrize("sizes", [(190, 10), (10, 190), (200, 40, 12)])
def test_a_rare_class_gets_predicted(sizes):
    train = clouds(sizes, gap=3.5, seed=0)
    X, y = clouds([300] * len(sizes), gap=3.5, seed=1)
    plain = balanced_accuracy_score(y, LinearSVM(calibrate=False).fit(*train).predict(X))
    assert balanced_accuracy_score(y, LinearSVM().fit(*train).predict(X)) > max(0.85, plain + 0.1)


def test_classes_of_one_size_keep_their_thresholds():
    X, y = clouds((7, 7, 7), gap=2, seed=0)
    plain = LinearSVM(calibrate=False).fit(X, y)
    np.testing.assert_array_equal(LinearSVM().fit(X, y).intercept_, plain.intercept_)
    assert not hasattr(plain, "predict_proba")


@pytest.mark.parametrize("width", [10, 400])
@pytest.mark.parametrize("sizes", [(150, 150), (60,) * 5, (240, 60, 30)])
@pytest.mark.parametrize("gap", [2.5, 3.5])
def test_probabilities_are_calibrated_and_agree_with_the_predictions(sizes, gap, width):
    model = LinearSVM().fit(*clouds(sizes, gap, seed=0, width=width))
    X, y = clouds(10 * np.array(sizes), gap, seed=1, width=width)
    np.testing.assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    assert calibration_error(model, X, y) < 0.09


@pytest.mark.parametrize("sizes", [(1, 1), (5, 1), (2, 2), (6, 6, 1)])
def test_tiny_sets_keep_their_training_images_right(sizes):
    X, y = clouds(sizes, gap=20, seed=0)
    model = LinearSVM().fit(X, y)
    assert model.score(X, y) == 1
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_the_unit_of_the_scores_does_not_matter():
    scores, labels = clouds((50, 20, 5), gap=2, seed=0, width=3)
    scores[::9] = np.nan
    results = []
    for unit in (1, 1000):
        moved = unit * scores + fit_offsets(unit * scores, labels)
        results.append(probabilities(moved[1:9], fit_sharpness(moved, labels)))
    np.testing.assert_allclose(*results, atol=1e-3)


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_is_not_made_sure_by_shots_of_one_object(routing):
    labels = np.arange(160) // 4 % 2
    shots = [texture(seed=n // 4) // 2 + n % 4 for n in range(160)]
    new = [texture(seed=100 + n) // 2 for n in range(50)]

    def confidence(groups):
        frames = [Frame(shot, group=group) for shot, group in zip(shots, groups)]
        model = ImagePipeline([("encode", Pixels(8)), ("svm", LinearSVM())])
        with config_context(enable_metadata_routing=routing):
            return model.fit(frames, labels).predict_proba(new).max(axis=1).mean()

    assert confidence(np.arange(160) // 4) < 0.65 < confidence(np.arange(160))


def test_chance_claims_no_more_than_chance():
    images = [texture(seed=n) for n in range(30)]
    model = ChanceClassifier().fit(images, np.arange(30) % 3)
    np.testing.assert_allclose(model.predict_proba(images), 1 / 3, atol=1e-3)
    assert set(model.predict(images)) == {0, 1, 2}
