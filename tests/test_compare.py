from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from subtlevision import Dataset, Frame, LinearSVM, compare, make_method
from subtlevision.controls import ChanceAttributes, Pixels
from subtlevision.evaluation.sides import TrainingSide
from subtlevision.evaluation.tuning import tuned
from subtlevision.images import decoding, load_to_shrink
from subtlevision.methods import Setup, find_method
from subtlevision.methods.costs import estimate_cost
from subtlevision.tasks import Grid
from subtlevision.temperature import PerCamera

from .helpers import small_method, striped, texture, two_classes, write_images


def mean_colours(images):
    return [image.mean(axis=(0, 1)) / 99 for image in images]


def verdicts_of(result):
    return {place.entry["method"]: place.verdict for place in result.ranking().places()}


def test_a_comparison_with_the_users_estimator_seeds_and_tuning():
    own = make_pipeline(FunctionTransformer(mean_colours), LinearSVM())
    foreign = make_pipeline(Pixels(4), LogisticRegression())
    methods = {"mine": own, "foreign": foreign, "chance": "chance", "pixels": "pixels"}
    result = compare(methods, *two_classes(40), seeds=2, tune=True)
    verdicts = verdicts_of(result)
    assert verdicts["mine"].startswith("best; beats the control; tuned linearsvm__C=")
    assert verdicts["pixels"].startswith("cannot be told from the best; beats the control; tuned")
    assert "not tuned" in verdicts["foreign"]
    assert verdicts["chance"] == "the control; not tuned; SD 0 over 2 seeds"
    columns = ["method", "image", "group", "truth", "prediction", "confidence", "seed"]
    assert list(result.predictions) == columns
    assert list(result.results) == ["method", "group", "metric", "value", "low", "high"]


def test_each_seed_reaches_the_estimator():
    result = compare({"guess": make_method("chance")}, *two_classes(40), seeds=2)
    first, second = (rows.prediction.tolist() for _, rows in result.predictions.groupby("seed"))
    assert first != second


def test_a_method_that_only_leads_on_noise_is_not_called_the_best():
    images = [texture(seed=n) for n in range(40)]
    assert verdicts_of(compare(["chance", "pixels"], images, np.arange(40) % 2)) == {
        "chance": "the control",
        "pixels": "cannot be told from chance",
    }
    result = compare(["chance", "pixels"], images, np.arange(40) < 2)
    assert verdicts_of(result)["pixels"] == "too little data to tell it from chance"
    assert "A verdict usually takes 10 or more in each class" in str(result)


def test_confidence_is_the_probability_of_the_prediction():
    result = compare(["pixels"], *two_classes(20))
    probabilities = result.probabilities[["p_0", "p_1"]].to_numpy()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_array_equal(result.predictions.prediction, probabilities.argmax(axis=1))
    np.testing.assert_allclose(result.predictions.confidence, probabilities.max(axis=1))


@pytest.mark.parametrize("is_train", [None, np.arange(60) < 40], ids=["folds", "given"])
def test_wrong_labels_head_the_suspects_on_either_side(is_train):
    images, labels = two_classes(60)
    flipped = [3, 22, 51]
    labels[flipped] = 1 - labels[flipped]
    result = compare(["pixels"], Dataset(images, labels, is_train=is_train), diagnose=True)
    assert sorted(result.suspects.image[:3].astype(int)) == flipped
    assert (result.suspects.truth != result.suspects.suggestion).all()
    assert result.suspects.score.is_monotonic_decreasing


def test_the_learning_curve_tells_a_rising_score_from_a_flat_one():
    flat = compare(["pixels"], *two_classes(40), diagnose=True).learning_curve
    assert flat.sizes == [8, 16, 32]
    assert "no clear gain" in flat.reading()
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    pattern = rng.choice([-1, 1], (32, 32, 3))
    noise = rng.normal(128, 40, (400, 32, 32, 3))
    images = (noise + 3 * labels[:, None, None, None] * pattern).clip(0, 255).astype(np.uint8)
    rising = compare(["pixels"], images, labels, diagnose=True).learning_curve
    assert rising.reading().endswith(("should help.", "will probably help."))


def test_a_new_image_is_timed_without_the_store(tmp_path, monkeypatch):
    stores = []
    transform = Pixels.transform

    def spy(self, X, **options):
        stores.append(self.store)
        return transform(self, X, **options)

    monkeypatch.setattr(Pixels, "transform", spy)
    compare(["pixels"], *two_classes(), store=tmp_path)
    assert stores[0] == tmp_path
    assert stores[-1] is None


def test_an_attribute_with_no_positives_is_named_not_averaged():
    images, labels = two_classes()
    marks = np.column_stack([labels, 0 * labels])
    attributes = [("a", "b"), ("c", "d")]
    result = compare({"mine": ChanceAttributes()}, images, marks, attributes=attributes)
    assert np.isfinite(result.score("mine")).all()
    assert "no positives in the test images: c::d" in str(result)


def test_tables_for_papers_and_notebooks():
    result = compare({"chance": "chance", "raw_<pixels>": "pixels"}, *two_classes(20))
    latex = result.latex()
    assert all(rule in latex for rule in (r"\toprule", r"\midrule", r"\bottomrule"))
    assert r"raw\_\textless{}pixels\textgreater{} & \textbf{100.0}" in latex
    assert "chance & 50.0" in latex
    assert r"| raw\_&lt;pixels> | 100.0 |" in result.markdown()
    assert "<th>raw_&lt;pixels&gt;</th>" in result._repr_html_()


def test_tuning_reaches_the_model_of_each_camera():
    images, labels = two_classes(48)
    frames = [Frame(image, camera=n // 24) for n, image in enumerate(images)]
    data = Dataset(frames, labels + np.arange(48) / 99, per_camera=True)
    model = PerCamera(make_method("pixels", "regress", C=7))
    grid = Grid("C", (1e-6, 1))
    chosen, note = tuned(model, [grid], TrainingSide(data, np.arange(48)))
    assert note == "tuned svr__C=1"
    assert chosen.estimator[-1].C == 1


def test_the_size_check_asks_the_method_and_counts_each_camera():
    start = datetime(2020, 1, 1)
    image = striped(0, 0)
    frames = [Frame(image, camera=n % 100, time=start + timedelta(n // 100)) for n in range(36_500)]
    data = Dataset(frames, np.arange(36_500) / 7)

    def cost(name, data):
        shapes = np.full((len(data), 2), 48)
        return estimate_cost([find_method(name)], data, shapes, [np.arange(len(data))], "quick")

    assert cost("calendar", data).memory < 1e9
    with pytest.raises(ValueError, match="pixels trains on up to 20,000 images"):
        cost("pixels", data)
    for name in ("pixels", "global-ridge"):
        assert cost(name, data.replace(per_camera=True)).memory < 1e9


def test_weights_for_no_backbone_of_the_run_are_refused():
    setup = Setup(weights={"dinov2": "weights.safetensors"})
    with pytest.raises(ValueError, match="--weights dinov2: .* They use dinov2-small"):
        setup.check_weights_are_used([make_method("dinov2")])


def test_a_run_decodes_each_large_jpeg_once_and_keeps_nothing(tmp_path, monkeypatch):
    images = [cv2.resize(striped(n % 2, n), (1600, 1500)) for n in range(6)]
    paths = write_images(tmp_path, images, [f"{n}.jpg" for n in range(6)])
    decoded = []
    draft = decoding._draft

    def counted(image, reduction):
        if reduction.factor == 2:  # The look-alike search takes a smaller one.
            decoded.append(image.filename)
        return draft(image, reduction)

    monkeypatch.setattr(decoding, "_draft", counted)
    methods = {"pixels": "pixels", "fv": small_method("fv")}
    compare(methods, paths, [0, 1] * 3, cv=[([0, 1, 2, 3], [4, 5])])
    assert [decoded.count(path) for path in paths] == [1, 1, 1, 1, 3, 3]  # Each method is timed.
    load_to_shrink(paths[0])
    assert decoded.count(paths[0]) == 2
