import io
import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from subtlevision import compare, load
from subtlevision.cli import main
from subtlevision.datasets import load_temperature
from subtlevision.evaluation import engine

from .helpers import python, striped, write_images

HOSTILE = ["<script>document.title='x'<", "=1+1"]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        code, (out, err) = main([str(word) for word in words]), capsys.readouterr()
        assert code == status, err
        return err if status else out

    return run


def test_compare_writes_what_anyone_can_score_again(run, class_folders):
    assert "pixels  100.0" in run("compare", class_folders, "--methods", "chance,pixels")
    predictions, results = (
        pd.read_csv("results/predictions.csv"),
        pd.read_csv("results/results.csv"),
    )
    assert (
        list(predictions) == ["method", "image", "group", "truth", "prediction"]
        and len(predictions) == 40
    )
    chance = predictions[predictions.method == "chance"]
    stated = results.query(
        "method == 'chance' and group == 'all' and metric == 'macc'"
    ).value.item()
    assert stated == pytest.approx(100 * (chance.truth == chance.prediction).mean())


def test_a_split_is_reused_after_the_data_moves_and_runs_merge(run, class_folders, tmp_path):
    run("compare", class_folders, "--methods", "chance", "--out", "a", "--folds", 3)
    (tmp_path / "own_method.py").write_text(
        "from subtlevision import make_method\nmake = lambda: make_method('pixels')"
    )
    moved = shutil.move(class_folders, tmp_path / "moved")
    run(
        "compare",
        moved,
        "--methods",
        "pixels,own_method:make",
        "--out",
        "b",
        "--split",
        "a/split.csv",
    )
    merged = run("report", "a", "b")
    assert all(f"| {name} |" in merged for name in ("chance", "pixels", r"own\_method:make"))
    assert r"own\_method:make & 100.0" in run("report", "a", "b", "--format", "latex")
    run("compare", moved, "--methods", "pixels", "--out", "c")
    assert "different splits" in run("report", "a", "c", status=1)


def test_unreadable_images_are_all_listed_and_skipped_on_request(run, class_folders):
    for name in ("rows/bad1.jpg", "columns/bad2.png"):
        (class_folders / name).write_text("x")
    message = run("compare", class_folders, "--methods", "pixels", status=1)
    assert "bad1.jpg" in message and "bad2.png" in message and "Traceback" not in message
    assert "20 images" in run("compare", class_folders, "--methods", "pixels", "--skip-unreadable")


@pytest.mark.parametrize(
    "words",
    [
        ["compare", "absent"],
        ["compare", "data", "--methods", "fvv"],
        ["predict", "absent", "data"],
        ["report", "data"],
        ["train", "data", "--method", "csn", "--out", "m"],
    ],
)
def test_errors_take_one_line(run, class_folders, words):
    assert run(*words, status=1).splitlines()[-1].startswith("error: ")


def test_what_will_not_fit_is_refused_with_the_remedy(run, class_folders, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10**6}))
    assert "--max-images" in run("compare", class_folders, "--methods", "fv-sp", status=1)
    assert "10 images" in run("compare", class_folders, "--methods", "pixels", "--max-images", 10)


def test_ctrl_c_keeps_finished_methods(run, class_folders, monkeypatch):
    finished, run_method = [], engine.run_method

    def once(*arguments):
        if finished:
            raise KeyboardInterrupt
        finished.append(run_method(*arguments))
        return finished[0]

    monkeypatch.setattr(engine, "run_method", once)
    assert "Stopped" in run("compare", class_folders, "--methods", "pixels,chance", status=130)
    assert set(pd.read_csv("results/results.csv").method) == {"pixels"}
    assert sorted(os.listdir("results")) == [
        "predictions.csv",
        "report.html",
        "results.csv",
        "run.json",
        "split.csv",
    ]


def test_train_predict_encode_and_cache(run, class_folders, tmp_path, monkeypatch):
    run("train", class_folders, "--method", "pixels", "--out", "model")
    new = write_images(tmp_path / "new", [striped(1, 50), striped(0, 51) // 12])
    (tmp_path / "list.txt").write_text("new/0.png\n\nnew\\1.png\n")
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(new)))
    for source in (new, ["new"], ["list.txt"], ["-"]):
        table = pd.read_csv(io.StringIO(run("predict", "model", *source))).fillna("")
        assert list(table) == ["image", "prediction", "score_columns", "score_rows", "warning"]
        assert table.prediction.tolist() == ["columns", "rows"]
        assert table.warning[0] == "" and "darker" in table.warning[1]
    run("encode", "new", "--model", "model", "--out", "rows.npy")
    np.testing.assert_array_equal(np.load("rows.npy"), load("model").estimator[0].transform(new))
    assert "22 entries" in run("cache", "info") and " 0 entries" in run(
        "cache", "prune", "--max-gb", 0
    )


@pytest.mark.parametrize("method", ["lr-temporal", "calendar"])
def test_a_webcam_model_gives_the_experiments_numbers_on_raw_frames(run, cameras, tmp_path, method):
    webcams = shutil.copytree(cameras[0], tmp_path / "webcams")
    pd.read_csv(webcams / "cameras.csv")[:2].assign(crop_top=9, split="").to_csv(
        webcams / "cameras.csv"
    )
    data = load_temperature(webcams, cameras[1])
    is_train = np.array([str(it.time) < "2021" for it in data.images])
    expected = compare([method], data.images, data.target, cv=[(is_train, ~is_train)]).predictions
    run(
        "train",
        webcams,
        "--weather",
        cameras[1],
        "--method",
        method,
        "--train-until",
        "2021-01-01",
        "--out",
        "model",
    )
    table = pd.read_csv(io.StringIO(run("predict", "model", *expected.image)))
    np.testing.assert_allclose(table.prediction, expected.prediction, atol=1e-4)


def test_users_text_stays_text(run, tmp_path):
    names = [f"{HOSTILE[n % 2]}/{n}.png" for n in range(12)]
    write_images(tmp_path / "<b>50%_$", [striped(n % 2, n) for n in range(12)], names)
    run("compare", "<b>50%_$", "--methods", "chance,pixels")
    assert set(pd.read_csv("results/predictions.csv").truth) == {HOSTILE[0], "'=1+1"}
    assert r"\textless{}b\textgreater{}50\%\_\$" in run("report", "results", "--format", "latex")
    assert "<b>50" not in run("report", "results") + run("report", "results", "--format", "html")


def test_the_report_in_a_browser(run, tmp_path):
    browsers = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    names = [f"{HOSTILE[n % 2]}/<img src=x>{n}.png" for n in range(20)]
    write_images(tmp_path / "data", [striped(n % 2 if n else 1, n) for n in range(20)], names)
    run("compare", "data", "--methods", "chance,pixels")
    with browsers.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport={"width": 400, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "results" / "report.html").as_uri())
        assert page.locator("#ranking tbody th").all_inner_texts() == ["pixels", "chance"]
        assert page.locator(".confusion tbody th").all_inner_texts()[:2] == HOSTILE
        assert "<img src=x>0.png" in page.locator(".mistake").first.inner_text()
        assert page.evaluate(
            "document.images.length && [...document.images].every(it => it.naturalWidth)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert page.locator("script").count() == 0 and len(requests) == 1


def test_without_torch_the_classical_methods_run(class_folders, tmp_path):
    code = """
import importlib.util, sys
find = importlib.util.find_spec
importlib.util.find_spec = lambda name, *more: None if name == "torch" else find(name, *more)
from subtlevision.cli import main, make_parser
make_parser().format_help()
assert not {"numpy", "sklearn", "numba"} & set(sys.modules)
assert main(sys.argv[1:]) == 0 and "torch" not in sys.modules
"""
    result = python(
        code,
        "compare",
        class_folders,
        "--methods",
        "pixels,vgg16",
        "--out",
        tmp_path,
        "--cache",
        tmp_path,
    )
    assert result.returncode == 0, result.stderr
    assert "Not run: vgg16" in result.stdout and "[deep]" in result.stdout
