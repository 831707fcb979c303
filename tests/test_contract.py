"""What every estimator over images promises."""

import inspect
import os
import pickle
import pkgutil
import re
from datetime import datetime, timedelta
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline

import subtlevision
from subtlevision import Frame, LinearSVM, controls, deepnets, encodings, save, temperature
from subtlevision.adaptation import CameraCentred
from subtlevision.base import ImageEncoder
from subtlevision.joining import JoinedFeatures

from .helpers import python, tiny, two_classes, write_images

IMAGES, LABELS = two_classes(12)
NUMBERS = 5.0 * LABELS + np.arange(12) / 4
MARKS = np.column_stack([LABELS, 1 - LABELS])
SMALL = {"n_words": 4, "n_components": 6}
SHORT = {"epochs": 3}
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
    (JoinedFeatures(controls.Pixels(4), encodings.VLAD(**SMALL)), LABELS),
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
    frames = in_context(IMAGES)
    order = np.random.default_rng(0).permutation(12)
    with pytest.raises(NotFittedError):
        output(clone(estimator), frames)
    model = clone(estimator).fit(frames, y)
    expected = output(model, frames)
    files = in_context(write_images(tmp_path, IMAGES))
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


# For each estimator, the first of these parameters that it has is searched.
GRIDS = {
    "n_words": [2, 5],
    "epochs": [1, 3],
    "size": [8, 16],
    "harmonics": [0, 1],
    "encoder__size": [1, 4],
    "first__size": [1, 4],
    "random_state": [0, 1],
}


def checksum(model, X, y):
    """A score that tells any two different fits apart."""
    return np.square(output(model, X), dtype=float).ravel().cumsum().mean()


@each_estimator
def test_grid_search_in_two_processes(estimator, y):
    is_final = is_classifier(estimator) or is_regressor(estimator) or y is MARKS
    steps = [("first", estimator)] if is_final else [("first", estimator), ("svm", LinearSVM())]
    name = next(name for name in GRIDS if name in estimator.get_params())
    grid = {f"first__{name}": GRIDS[name]}
    search = GridSearchCV(
        Pipeline(steps), grid, scoring=checksum, cv=KFold(2), n_jobs=2, error_score="raise"
    )
    search.fit(list(in_context(IMAGES)), y if is_final else LABELS)
    first, second = search.cv_results_["mean_test_score"]
    assert np.isfinite([first, second]).all() and first != second


TRANSFORMERS = [
    (estimator, y)
    for estimator, y in ESTIMATORS
    if isinstance(estimator, ImageEncoder | temperature.TransientAttributes)
]


@pytest.mark.parametrize(("estimator", "y"), TRANSFORMERS, ids=lambda value: type(value).__name__)
def test_a_transformer_names_its_columns_and_can_give_a_table(estimator, y):
    frames = in_context(IMAGES)
    model = Pipeline([("align", temperature.FrameAligner()), ("encode", clone(estimator))])
    table = model.set_output(transform="pandas").fit(frames, y).transform(frames)
    assert isinstance(table, pd.DataFrame) and len(table) == 12
    assert table.columns.is_unique and list(table) == list(model.get_feature_names_out())


def public_estimators():
    """Every estimator that a public module or package offers."""
    found = set()
    for listed in pkgutil.iter_modules(subtlevision.__path__):
        if listed.name.startswith("_"):
            continue
        module = import_module(f"subtlevision.{listed.name}")
        for name, kind in inspect.getmembers(module, inspect.isclass):
            is_its_own = kind.__module__.startswith(module.__name__) and not name.startswith("_")
            if is_its_own and issubclass(kind, BaseEstimator):
                found.add(kind)
    return sorted(found, key=lambda kind: kind.__name__)


def undescribed(documented):
    """The parameters that have no entry."""
    names = [name for name in inspect.signature(documented).parameters if name != "self"]
    text = inspect.getdoc(documented) or ""
    return [name for name in names if not re.search(rf"^\**{name} : \S", text, re.M)]


@pytest.mark.parametrize("kind", public_estimators(), ids=lambda kind: kind.__name__)
def test_help_describes_every_parameter(kind):
    assert kind.__doc__ and not undescribed(kind)
    for name in ("fit", "predict", "predict_proba", "decision_function", "transform"):
        method = getattr(kind, name, None)
        if method is not None and method.__module__.startswith("subtlevision"):
            assert "Returns\n" in (method.__doc__ or ""), name
            assert not undescribed(method), name


def test_one_grid_swaps_encoders_on_paths_frames_and_ragged_arrays(tmp_path):
    paths = write_images(tmp_path, IMAGES)
    ragged = np.empty(12, object)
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
