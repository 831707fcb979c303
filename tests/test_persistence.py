import json
import pickle

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from sklearn import linear_model
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, Normalizer, StandardScaler
from sklearn.svm import LinearSVC

from subtlevision import LinearSVM, load, save
from subtlevision.controls import Pixels
from subtlevision.datasets import (
    load_sunrise_sunset,
    load_temperature,
    simulate_creatures,
    with_landmarks,
)
from subtlevision.deepnets import DeepFeatures
from subtlevision.methods import METHODS, TrainedModel
from subtlevision.persistence.files import _checksum

from .helpers import DATA, python, small_method, tiny, two_classes

PREDICT = """
import pickle, sys, numpy as np
from subtlevision import load
for path, images, method, expected in pickle.load(open(sys.argv[1], "rb")):
    np.testing.assert_allclose(getattr(load(path), method)(images), expected, 1e-9, err_msg=path)
"""


@pytest.mark.filterwarnings("ignore:.*random weights", "ignore:.*no positives")
def test_every_named_method_predicts_the_same_in_a_new_process(cameras, tmp_path):
    sun, warmth, creatures = (
        load_sunrise_sunset(cameras[0]),
        load_temperature(*cameras),
        simulate_creatures(12, 32),
    )
    tasks = {
        "classify": (sun.images[:12], sun.target[:12]),
        "regress": (warmth.images[:12], warmth.target[:12]),
        "attributes": (with_landmarks(creatures.images, creatures.marks), creatures.labels),
    }
    checks = []
    for name in sorted(METHODS):
        for task in METHODS[name].tasks:
            (X, y), path = tasks[task], str(tmp_path / f"{name}-{task}")
            model = small_method(name, task, tmp_path / "store", creatures.attributes).fit(X, y)
            save(model, path)
            method = next(
                it for it in ("predict_proba", "decision_function", "predict") if hasattr(model, it)
            )
            checks.append((path, X, method, getattr(model, method)(X)))
    (tmp_path / "checks").write_bytes(pickle.dumps(checks))
    (tmp_path / "store").rename(tmp_path / "moved")
    result = python(PREDICT, tmp_path / "checks")
    assert result.returncode == 0, result.stderr
    assert not (tmp_path / "store").exists()


def stored(version, name):
    """A file of a released format, an image, and the answer that its release gave."""
    expected = json.loads((DATA / f"version{version}.json").read_text())[name]
    images = np.load(DATA / "vlfeat.npz")["image"][None]
    return load(DATA / f"version{version}-{name}.model"), images, expected


@pytest.mark.parametrize("name", ["fv", "sosnet-rand", "centred"])
def test_version_1_classifiers_answer_as_before(name):
    model, images, expected = stored(1, name)
    scores = model.rank(images) if name == "sosnet-rand" else model.decision_function(images)
    np.testing.assert_allclose(scores, expected, atol=1e-2)
    assert model.classes_.tolist() == ["columns", "rows"]
    assert TrainedModel(model).table(images).prediction.tolist() == model.predict(images).tolist()


def test_version_1_chance_draws_as_before():
    model, images, expected = stored(1, "chance")
    np.testing.assert_allclose(model.predict_proba(images), expected, atol=1e-5)


def test_a_version_1_trained_model_answers_as_before_and_keeps_its_settings(tmp_path):
    model, images, expected = stored(1, "trained")
    save(model, tmp_path / "again")
    for each in (model, load(tmp_path / "again")):
        np.testing.assert_allclose(each.table(images, "camera001").prediction, expected, atol=1e-4)
        assert each.held_out is None
        assert not each.estimator.models_["camera001"][-1].unit_free


@pytest.mark.parametrize("name", ["fv", "patches", "joined", "temperature"])
def test_version_2_models_answer_as_before(name):
    model, images, expected = stored(2, name)
    table = model.table(images)
    assert list(table.columns) == list(expected)
    numbers = table.select_dtypes("number")
    np.testing.assert_allclose(numbers, [[expected[column] for column in numbers]], atol=1e-2)
    assert model.held_out is not None


@pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
@pytest.mark.parametrize(
    "head",
    [
        linear_model.LogisticRegression(),
        linear_model.LogisticRegressionCV(Cs=2, cv=2),
        linear_model.RidgeClassifier(),
        linear_model.RidgeClassifierCV(),
        linear_model.SGDClassifier(random_state=0),
        linear_model.Ridge(),
        linear_model.LassoCV(cv=2),
        LinearSVC(),
    ],
    ids=lambda head: type(head).__name__,
)
def test_scikit_learns_own_steps_around_our_encoders(head, tmp_path):
    images, labels = two_classes()
    union = make_union(make_pipeline(Pixels(2), Normalizer()), make_pipeline(Pixels(4), PCA(3)))
    model = make_pipeline(union, StandardScaler(), MinMaxScaler(), head).fit(images, labels)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict(images), model.predict(images), atol=1e-6)


def test_arrays_in_any_layout_survive(tmp_path):
    model = LinearSVM(class_weight={0: 2}).fit(np.eye(3), [0, 1, 2])
    model.coef_ = np.asfortranarray(np.arange(9.0).reshape(3, 3))
    save(model, tmp_path / "model")
    np.testing.assert_equal(vars(load(tmp_path / "model")), vars(model))


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(tmp_path):
    (tmp_path / "model").write_text("old")
    foreign = make_pipeline(FunctionTransformer(), LinearSVM()).fit(np.eye(2), [0, 1])
    for model, message in (
        (foreign, "FunctionTransformer.*register"),
        (DeepFeatures(**tiny()).fit(), "Sequential"),
    ):
        with pytest.raises(TypeError, match=message):
            save(model, tmp_path / "model")
    with pytest.raises(NotFittedError):
        save(LinearSVM(), tmp_path / "model")
    assert [it.read_text() for it in tmp_path.iterdir()] == ["old"]


def test_damaged_newer_and_foreign_files(tmp_path):
    path = tmp_path / "model"
    save(small_method("fv").fit(*two_classes(6)), path)
    data = path.read_bytes()
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    for damaged in (b"", data[:-9], data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], pickle.dumps(1)):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="model is damaged"):
            load(path)
    save_file({}, path, metadata | {"version": "3"})
    with pytest.raises(ValueError, match="newer.*Upgrade"):
        load(path)
    other = json.dumps({"class": "Counter", "state": {}})
    save_file({}, path, metadata | {"model": other, "checksum": _checksum(other, {})})
    with pytest.raises(ValueError, match="cannot load.*Counter"):
        load(path)
