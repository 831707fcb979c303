"""`train`, `predict`, `encode` and `explain`."""

import io
import shutil
import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from subtlevision import Dataset, Frame, compare, explain, load, save, train
from subtlevision.adaptation import CameraCentred
from subtlevision.controls import Pixels
from subtlevision.datasets import Camera, load_temperature
from subtlevision.methods import TrainedModel

from .helpers import python, small_method, striped, texture, two_classes, write_images

OWN_STEPS = """
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from subtlevision.controls import Pixels

usual = lambda: make_pipeline(Pixels(2), LogisticRegression())
tree = lambda: make_pipeline(Pixels(2), DecisionTreeClassifier())
"""


def table_of(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def test_train_predict_and_encode(run, class_folders, tmp_path, monkeypatch):
    said = run("train", class_folders, "--method", "pixels", "--out", "model")
    assert said.startswith("Held-out score (Mean class accuracy, %): 100.0 [")
    assert 60 < load("model").held_out["low"] < 90
    new = write_images(tmp_path / "new", [striped(1, 50), striped(0, 51) // 12])
    (tmp_path / "list.txt").write_text("new/0.png\n\nnew\\1.png\n")
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(new)))
    columns = ["image", "prediction", "score_columns", "score_rows", "confidence", "warning"]
    for source in (new, ["new"], ["list.txt"], ["-"]):
        table = table_of(run("predict", "model", *source))
        assert list(table) == columns
        assert table.prediction.tolist() == ["columns", "rows"]
        assert "range" not in table.warning[0]
        assert "darker" in table.warning[1]
    expected = load("model").predict_proba(new)
    np.testing.assert_allclose(table[["score_columns", "score_rows"]], expected, rtol=1e-5)
    run("encode", "new", "--model", "model", "--out", "rows.npy")
    np.testing.assert_array_equal(np.load("rows.npy"), load("model").estimator[0].transform(new))


def test_whatever_compare_ranks_train_fits(run, class_folders):
    Path("own_steps.py").write_text(OWN_STEPS)
    for name in ("pixels+pixels", "own_steps:usual"):
        assert "100.0" in run(
            "compare", class_folders, "--methods", f"chance,{name}", "--scores-only"
        )
        run("train", class_folders, "--method", name, "--out", "model", "--no-folds")
        table = table_of(run("predict", "model", class_folders / "rows"))
        assert set(table.prediction) == {"rows"}
    refusal = run("train", class_folders, "--method", "own_steps:tree", "--out", "model", status=1)
    assert "Cannot save a DecisionTreeClassifier" in refusal
    assert "Training" not in refusal


def test_test_images_are_scored_and_never_learnt_from():
    images, labels = two_classes(30)
    is_train = np.arange(30) < 20
    model = train(
        Dataset(images, np.where(is_train, labels, 1 - labels), is_train=is_train), "pixels"
    )
    assert model.held_out["value"] == 0
    assert model.held_out["split"] == "the data's own train and test"


def test_a_set_too_small_to_score_still_gives_its_model():
    images, labels = two_classes(2)
    model = train(Dataset(images, labels), "pixels")
    assert model.held_out is None
    assert "could not be cross-validated" in model.notes[0]
    assert model.predict(images).tolist() == [0, 1]


def test_without_torch_the_default_method_is_the_classical_one(run, class_folders, monkeypatch):
    monkeypatch.setattr("subtlevision.methods.method.find_spec", lambda name: None)
    run("train", class_folders, "--out", "model", "--no-folds", "--max-images", 6)
    assert load("model").method == "fv"


def test_a_doubtful_answer_is_unsure_and_a_strange_image_is_flagged():
    images = [striped(n % 2, n) for n in range(60)]
    model = train(Dataset(images, np.arange(60) % 2), "pixels", score=False)
    between = striped(0, 70) // 2 + striped(1, 70) // 2
    table = model.table([striped(1, 71), between, texture(seed=72)], unsure_below=0.9)
    assert table.prediction[:2].tolist() == [1, "unsure"]
    assert "unlike the training images" in table.warning[2]
    familiar = model.table([striped(n % 2, 100 + n) for n in range(40)])
    assert familiar.warning.str.contains("unlike").mean() <= 0.1


@pytest.mark.parametrize("name", ["fv", "vlad-aug", "bovw-aug"])
def test_a_codebook_flags_images_of_another_kind(name):
    images = [texture(96, 96, n) for n in range(80)]
    model = train(Dataset(images[:60], np.arange(60) % 2), name, score=False)
    stretched = [texture(96, 16, n).repeat(6, axis=1) for n in range(10)]
    assert model.table(stretched).warning.str.contains("unlike").all()
    assert model.table(images[60:]).warning.str.contains("unlike").mean() <= 0.1
    few = train(Dataset(images[:10], np.arange(10) % 2), name, score=False)
    assert few.table(images[60:]).warning.str.contains("unlike").mean() <= 0.2


def test_a_table_encodes_each_image_once(monkeypatch):
    images, labels = two_classes()
    model = train(Dataset(images, labels), "pixels", score=False)
    encoded = []
    shrink = sys.modules[Pixels.__module__]._shrink

    def counted(size, frames):
        encoded.extend(frames)
        return shrink(size, frames)

    monkeypatch.setattr("subtlevision.controls._shrink", counted)
    model.table(images)
    assert len(encoded) == len(images)


def test_a_regressions_intervals_cover_nine_in_ten():
    rng = np.random.default_rng(0)
    levels = rng.uniform(40, 200, 500)
    images = (levels[:, None, None, None] + rng.normal(0, 9, (500, 32, 32, 3))).astype(np.uint8)
    target = levels + rng.normal(0, 5, 500)
    model = train(Dataset(images, target, is_train=np.arange(500) < 200), "pixels")
    table = model.table(images[200:])
    covered = np.mean((table.low <= target[200:]) & (target[200:] <= table.high))
    assert covered == pytest.approx(0.9, abs=0.08)  # Three standard errors at these sizes.


def test_a_one_column_data_frame_gets_an_answer_for_each_row(tmp_path):
    images, labels = two_classes()
    paths = pd.DataFrame({"image": write_images(tmp_path, images)})
    model = train(Dataset(paths, labels), "pixels", score=False)
    np.testing.assert_array_equal(model.predict(paths), labels)


@pytest.mark.parametrize("method", ["lr-temporal", "calendar"])
def test_a_webcam_model_gives_the_experiments_numbers_on_raw_frames(run, cameras, tmp_path, method):
    webcams = shutil.copytree(cameras[0], tmp_path / "webcams")
    listing = pd.read_csv(webcams / "cameras.csv")[:2].assign(crop_top=9, split="")
    listing.to_csv(webcams / "cameras.csv")
    data = load_temperature(webcams, cameras[1])
    is_train = np.array([frame.time.year < 2021 for frame in data.images])
    expected = compare([method], data, cv=[(is_train, ~is_train)])
    options = ["--weather", cameras[1], "--train-until", "2021-01-01", "--no-folds", "--hour", 11]
    run("train", webcams, "--method", method, "--out", "model", *options)
    table = table_of(run("predict", "model", *expected.predictions.image))
    np.testing.assert_allclose(table.prediction, expected.predictions.prediction, atol=1e-4)
    assert table.time.str.startswith("2021").all()
    assert load("model").held_out["value"] == pytest.approx(expected.score(method)[0])


def test_a_frame_of_an_hour_or_season_that_was_not_learnt_is_flagged():
    def frame(day, hour):
        time = datetime(2020, 3, 1, hour) + timedelta(days=day)
        return Frame(texture(seed=day), camera="pier", time=time)

    data = Dataset([frame(day, 11) for day in range(60)], np.arange(60) / 7, per_camera=True)
    table = train(data, "calendar", score=False).table([frame(9, 12), frame(9, 16), frame(200, 11)])
    assert table.warning[0] == ""
    assert table.warning[1].endswith("near this time of day")
    assert "near this time of year" in table.warning[2]


def test_one_camera_from_its_folder_to_a_report(run, cameras):
    camera = pd.read_csv(cameras[0] / "cameras.csv").iloc[0]
    frames = cameras[0] / camera.camera
    place = [f"--location={camera.latitude},{camera.longitude}", "--timezone", camera.timezone]
    sun = table_of(run("sun", frames, *place))
    assert list(sun) == ["image", "time", "elevation", "event"]
    assert set(sun.event) == {"sunrise", "sunset", ""}
    weather = ["--weather", cameras[1] / camera.camera]
    out = run("compare", frames, *place, *weather, "--methods", "calendar,pixels")
    assert "Latest days" in out
    assert len(pd.read_csv("results/predictions.csv")) == 2 * (sun.elevation > 0).sum()
    assert "Over time at" in Path("results/report.html").read_text(encoding="utf-8")


def test_adapting_takes_away_a_new_cameras_colour_cast(run, tmp_path):
    def frames(cast, first):
        return [striped(n % 2, first + n) // 4 + np.uint8([cast, 0, 0]) for n in range(12)]

    known = [Frame(image, camera=cast) for cast in (0, 9) for image in frames(cast, cast * 10)]
    save(CameraCentred(Pixels(2)).fit(known, np.arange(24) % 2), "model")
    paths = write_images(tmp_path / "new", frames(150, 200))
    assert set(table_of(run("predict", "model", *paths)).prediction) == {1}
    assert (
        table_of(run("predict", "model", *paths, "--adapt", "new")).prediction.tolist()
        == [0, 1] * 6
    )
    save(small_method("pixels").fit(*two_classes()), "plain")
    assert "cannot adapt" in run("predict", "plain", "new", "--adapt", "new", status=1)


@pytest.fixture(scope="module")
def sift_model():
    return small_method("fv").fit(*two_classes())


def test_a_map_has_its_images_size_and_shows_each_labels_half(sift_model):
    image = np.hstack([striped(0, 1, 90, 100), striped(1, 2, 90, 100)])
    (rows,) = explain(sift_model, [image], label=0)
    (columns,) = explain(sift_model, [image], label=1)
    assert rows.shape == (90, 200)
    assert rows.dtype == np.float32
    assert rows[:, :100].mean() > rows[:, 100:].mean()
    assert columns[:, :100].mean() < columns[:, 100:].mean()
    np.testing.assert_array_equal(
        explain(sift_model, [image])[0], [rows, columns][sift_model.predict([image])[0]]
    )


def test_a_map_lies_right_on_a_frame_that_its_camera_crops(sift_model):
    image = striped(1, 1, 90, 100)
    model = TrainedModel(sift_model, cameras=[Camera("pier", 0, 0, "UTC", crop_top=20)])
    (heat,) = explain(model, [image])
    np.testing.assert_allclose(heat[20:], explain(sift_model, [image[20:]])[0])
    assert (heat[:20] <= heat[20:].min()).all()


def test_predict_writes_maps_or_says_that_there_are_none(run, class_folders, sift_model):
    save(sift_model, "model")
    same_name = write_images("other", [striped(1, 1, 60, 70)])
    images = [class_folders / "rows" / "0.png", *same_name]
    for _ in range(2):
        maps = table_of(run("predict", "model", *images, "--explain", "maps"))["map"]
    assert [Path(path).name for path in maps] == ["0.map.png", "0-2.map.png"]
    assert Image.open(maps[1]).size == (70, 60)
    shutil.copy(images[0], maps[0])
    assert "another place" in run("predict", "model", *images, "--explain", "maps", status=1)
    save(small_method("pixels").fit(*two_classes()), "plain")
    assert "has no map" in run("predict", "plain", *images, "--explain", "maps", status=1)


def test_the_program_predicts_as_the_library_does_and_imports_less(tmp_path):
    images, labels = two_classes()
    paths = write_images(tmp_path / "images", images)
    model = train(Dataset(paths, labels), small_method("fv"), score=False)
    save(model, tmp_path / "model")
    code = (
        "import sys, subtlevision.__main__ as m; m.program(); print('scipy.stats' in sys.modules)"
    )
    *rows, has_stats = python(code, "predict", tmp_path / "model", *paths).stdout.splitlines()
    table = table_of("\n".join(rows))
    np.testing.assert_allclose(table.confidence, model.table(paths).confidence, rtol=1e-5)
    assert has_stats == str(sys.version_info < (3, 15))
