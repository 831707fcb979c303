"""What every estimator over images promises."""

import os
import pickle
from datetime import datetime, timedelta

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline

from subtlevision import Frame, LinearSVM, controls, deepnets, encodings, save, temperature
from subtlevision.adaptation import CameraCentred

from .helpers import python, tiny, two_classes, write_images

IMAGES, LABELS = two_classes(12)
NUMBERS, MARKS = 5.0 * LABELS + np.arange(12) / 4, np.column_stack([LABELS, 1 - LABELS])
SMALL, SHORT = {"n_words": 4, "n_components": 6}, {"epochs": 3}
PARTS = [("body", "columns"), ("body", "rows")]
ESTIMATORS = [
    (encodings.FisherVector(layouts=("1x1", "2x1"), **SMALL), LABELS),
    (encodings.VLAD(**SMALL), LABELS),
    (encodings.BagOfWords(**SMALL), LABELS),
    (
        encodings.FisherVector(extractor=deepnets.ConvDescriptors(layer="low", **tiny()), **SMALL),
        LABELS,
    ),
    (controls.Pixels(4), LABELS),
    (controls.ChanceClassifier(), LABELS),
    (deepnets.DeepFeatures(layer="high", **tiny()), LABELS),
    (deepnets.FineTunedClassifier(**tiny(freeze_below=None, augment="crop", **SHORT)), LABELS),
    (deepnets.SiameseNet(**tiny(**SHORT)), LABELS),
    (deepnets.SoSNetClassifier(**tiny(freeze_below="low", **SHORT)), LABELS),
    (deepnets.SoSNetRegressor(**tiny(**SHORT)), NUMBERS),
    (deepnets.ConceptSharingNetwork(PARTS, **tiny(top_layer="high", **SHORT)), MARKS),
    (deepnets.AttributeBaseline(PARTS, **tiny(top_layer="high", method="stn", **SHORT)), MARKS),
    (temperature.LocalRegression(8), NUMBERS),
    (temperature.CalendarRegressor(), NUMBERS),
    (temperature.TransientAttributes(controls.Pixels(4)), NUMBERS),
    (temperature.Thermometer(controls.Pixels(4), use_date=True), NUMBERS),
    (CameraCentred(controls.Pixels(4)), LABELS),
]
each_estimator = pytest.mark.parametrize(
    ("estimator", "y"), ESTIMATORS, ids=[type(it).__name__ for it, _ in ESTIMATORS]
)


def in_context(images):
    start = datetime(2020, 1, 1)
    return np.array(
        [
            Frame(
                image,
                pair_id=n // 2,
                camera=n // 6,
                time=start + timedelta(days=31 * n),
                scores={"odd": n % 2},
            )
            for n, image in enumerate(images)
        ]
    )


def output(model, X):
    names = ("predict_proba", "decision_function", "predict", "transform")
    return next(getattr(model, name)(X) for name in names if hasattr(model, name))


@each_estimator
def test_one_result_however_it_is_reached(estimator, y, tmp_path):
    frames, order = in_context(IMAGES), np.random.default_rng(0).permutation(12)
    with pytest.raises(NotFittedError):
        output(clone(estimator), frames)
    model = clone(estimator).fit(frames, y)
    expected, files = output(model, frames), in_context(write_images(tmp_path, IMAGES))
    stored = clone(estimator)
    if "store" in stored.get_params():
        stored.set_params(store=tmp_path / "store")
    results = {
        "pickled": output(pickle.loads(pickle.dumps(model)), frames),
        "one by one": np.concatenate([output(model, [frame]) for frame in frames]),
        "shuffled files": output(clone(estimator).fit(files[order], y[order]), files),
        "cold store": output(stored.fit(frames, y), frames),
        "warm store": output(stored.fit(frames, y), frames),
        "refitted": output(model.fit(frames[:8], y[:8]).fit(frames, y), frames),
    }
    for way, result in results.items():
        np.testing.assert_allclose(result, expected, atol=2e-3, err_msg=way)


@each_estimator
def test_grid_search_in_two_processes(estimator, y):
    is_final = is_classifier(estimator) or is_regressor(estimator) or y is MARKS
    model = estimator if is_final else Pipeline([("encode", estimator), ("svm", LinearSVM())])
    search = GridSearchCV(model, {}, cv=KFold(2), n_jobs=2, error_score="raise")
    assert np.isfinite(search.fit(list(in_context(IMAGES)), y if is_final else LABELS).best_score_)


def test_one_grid_swaps_encoders_on_paths_frames_and_ragged_arrays(tmp_path):
    paths, ragged = write_images(tmp_path, IMAGES), np.empty(12, object)
    ragged[:] = IMAGES
    sosnet = deepnets.SoSNetClassifier(**tiny(pairing="random"))
    grid = {
        "encode": [
            encodings.FisherVector(**SMALL),
            deepnets.DeepFeatures(**tiny()),
            sosnet,
        ]
    }
    scores = []
    for X in (paths, IMAGES, ragged, in_context(paths)):
        model = Pipeline([("encode", "passthrough"), ("svm", LinearSVM())])
        search = GridSearchCV(model, grid, cv=2, n_jobs=2, error_score="raise").fit(X, LABELS)
        scores.append(search.cv_results_["mean_test_score"].tolist())
    assert scores == [scores[0]] * 4 and scores[0][0] > 0.5 and scores[0][1:] == [1, 1]


def test_a_network_fitted_on_any_device_predicts_with_no_gpu(tmp_path):
    options = tiny(backbone="test_resnet", weights="random", size=64, freeze_below="conv4")
    model = deepnets.SoSNetClassifier(epochs=1, **options).fit(in_context(IMAGES), LABELS)
    save(model.set_params(device="cuda"), tmp_path / "model")
    code = "import sys, subtlevision as s; print(*s.load(sys.argv[1]).rank(sys.argv[2:]))"
    paths = write_images(tmp_path, IMAGES)
    done = python(code, tmp_path / "model", *paths, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    np.testing.assert_allclose(np.array(done.stdout.split(), float), model.rank(paths), atol=0.01)
