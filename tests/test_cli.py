"""`compare`, `report` and what all commands share."""

import io
import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from subtlevision import comparison
from subtlevision.cli import main

from .helpers import python, striped, write_images

RUN_FILES = ["predictions.csv", "probabilities.csv", "report.html", "results.csv", "run.json"]


def test_compare_writes_what_anyone_can_score_again(run, class_folders):
    assert "pixels  100.0" in run("compare", class_folders, "--methods", "chance,pixels")
    assert "Classes: columns 10, rows 10." in run.messages
    assert "Mean class accuracy, %: 100.0 [" in run.messages
    assert sorted(os.listdir("results")) == [*RUN_FILES, "split.csv", "suspects.csv"]
    predictions = pd.read_csv("results/predictions.csv")
    assert list(predictions) == ["method", "image", "group", "truth", "prediction", "confidence"]
    recomputed = (predictions.truth == predictions.prediction).groupby(predictions.method).mean()
    stated = pd.read_csv("results/results.csv").query("metric == 'macc'").set_index("method").value
    assert stated.to_dict() == (100 * recomputed).to_dict() == {"chance": 50, "pixels": 100}
    assert list(pd.read_csv("results/suspects.csv")) == ["image", "truth", "suggestion", "score"]


def test_seeds_and_tuning(run, class_folders):
    out = run("compare", class_folders, "--methods", "pixels", "--seeds", 2, "--tune")
    assert "tuned svm__C=" in out
    assert "over 2 seeds" in out
    assert pd.read_csv("results/predictions.csv").seed.value_counts().tolist() == [20, 20]


def test_a_group_pattern_keeps_its_groups_whole(run, tmp_path):
    names = [f"{'ab'[n % 2]}/part{n // 4}_{n}.png" for n in range(24)]
    write_images(tmp_path / "data", [striped(n % 2, n) for n in range(24)], names)
    run("compare", "data", "--methods", "chance", "--group-pattern", r"part\d+")
    split = pd.read_csv("results/split.csv")
    parts = split.image.str.extract(r"(part\d+)")[0]
    assert split.groupby([split.fold, parts]).side.nunique().max() == 1


def test_a_split_is_reused_after_the_data_moves_and_runs_merge(run, class_folders, tmp_path):
    run("compare", class_folders, "--methods", "chance", "--out", "a", "--folds", 3)
    code = "from subtlevision import make_method\nmake = lambda: make_method('pixels')"
    (tmp_path / "own_method.py").write_text(code)
    moved = shutil.move(class_folders, tmp_path / "moved")
    methods = "pixels,own_method:make"
    run("compare", moved, "--methods", methods, "--out", "b", "--split", "a/split.csv")
    merged = run("report", "a", "b")
    assert all(f"| {name} |" in merged for name in ("chance", "pixels", r"own\_method:make"))
    assert r"own\_method:make & \textbf{100.0}" in run("report", "a", "b", "--format", "latex")
    run("compare", moved, "--methods", "pixels", "--out", "c")
    assert "different splits" in run("report", "a", "c", status=1)


def test_runs_merge_across_versions_of_the_store(run, class_folders, monkeypatch):
    run("compare", class_folders, "--methods", "chance", "--out", "a")
    monkeypatch.setattr("subtlevision.store.ALGORITHM_VERSION", -1)
    run("compare", class_folders, "--methods", "pixels", "--out", "b", "--scores-only")
    assert "| pixels |" in run("report", "a", "b")


def test_a_reused_split_says_how_many_images_it_lacks_and_is_not_rewritten(run, class_folders):
    run("compare", class_folders, "--methods", "chance")
    with open("results/split.csv", "a") as file:
        file.write("\n")
    before = Path("results/split.csv").read_text()
    write_images(class_folders / "rows", [striped(0, 90), striped(0, 91)], ["x.png", "y.png"])
    out = run("compare", class_folders, "--methods", "chance", "--split", "results/split.csv")
    assert "split.csv leaves out 2 images of the 22" in out
    assert Path("results/split.csv").read_text() == before


def test_no_output_replaces_an_input_or_a_file_of_the_users(run, class_folders):
    rows = [f"{path},{path.parent.name}" for path in class_folders.rglob("*.png")]
    Path("split.csv").write_text("\n".join(["image,label", *rows]))
    Path("notes.md").write_text("mine")
    Path("lab").mkdir()
    Path("lab/report.html").write_text("mine")
    run("train", "split.csv", "--method", "pixels", "--out", "model")
    run("compare", "split.csv", "--methods", "pixels")
    before = {path: path.read_bytes() for path in Path().glob("[slnmr]*/*") if path.is_file()}
    before |= {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    for command in (
        "compare split.csv --methods pixels --out .",
        "compare split.csv --methods pixels --out lab",
        "compare results/predictions.csv --label-column truth --group-column none --methods chance",
        "train split.csv --method pixels --out split.csv",
        "train split.csv --method pixels --out notes.md",
        "encode data --model model --out model",
        "report results --out notes.md",
        "report results --out results/run.json",
    ):
        assert "choose another place" in run(*command.split(), status=1), command
    assert before == {path: path.read_bytes() for path in before}


def test_a_second_run_replaces_the_whole_of_the_first(run, class_folders):
    for _ in range(2):
        run("compare", class_folders, "--methods", "pixels")
        run("report", "results", "--out", "table.tex")
        run("train", class_folders, "--method", "pixels", "--out", "model", "--no-folds")
        run("encode", class_folders, "--model", "model", "--out", "rows.npy")
    run("compare", class_folders, "--methods", "chance")
    assert not Path("results/suspects.csv").exists()


def test_a_method_that_crashes_fails_the_command_and_keeps_the_rest(
    run, class_folders, monkeypatch
):
    monkeypatch.setitem(sys.modules, "subtlevision.deepnets", None)
    monkeypatch.delitem(vars(sys.modules["subtlevision"]), "deepnets", raising=False)
    monkeypatch.setattr("subtlevision.encodings.FisherVector.fit", lambda *_, **__: 1 / 0)
    run("compare", class_folders, status=1)
    assert set(pd.read_csv("results/results.csv").method) == {"chance", "pixels"}
    assert json.loads(Path("results/run.json").read_text())["not_run"]["fv"] == "division by zero"


def test_unreadable_images_are_all_listed_and_skipped_on_request(run, class_folders):
    for name in ("rows/bad1.jpg", "columns/bad2.png"):
        (class_folders / name).write_text("x")
    message = run("compare", class_folders, "--methods", "pixels", status=1)
    assert "bad1.jpg" in message
    assert "bad2.png" in message
    assert "20 images" in run("compare", class_folders, "--methods", "pixels", "--skip-unreadable")


@pytest.mark.parametrize(
    "command",
    [
        "compare absent",
        "compare data --methods fvv",
        "compare data --methods pixels --weights vgg=random",
        "predict absent data",
        "report data",
        "train data --method csn --out m",
    ],
)
def test_errors_take_one_line(run, class_folders, command):
    assert run(*command.split(), status=1).splitlines()[-1].startswith("error: ")


def test_what_will_not_fit_is_refused_with_the_remedy(run, class_folders, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10**6}))
    assert "--max-images" in run("compare", class_folders, "--methods", "fv-sp", status=1)
    assert "10 images" in run("compare", class_folders, "--methods", "pixels", "--max-images", 10)


def test_ctrl_c_keeps_finished_methods_and_their_report(run, class_folders, monkeypatch):
    run_method = comparison.run_method

    def until_chance(candidate, *arguments):
        if candidate.is_chance:
            raise KeyboardInterrupt
        return run_method(candidate, *arguments)

    monkeypatch.setattr(comparison, "run_method", until_chance)
    assert "Stopped" in run("compare", class_folders, "--methods", "pixels,chance", status=130)
    assert set(pd.read_csv("results/results.csv").method) == {"pixels"}
    assert sorted(os.listdir("results")) == [*RUN_FILES, "split.csv"]


def test_methods_are_listed(run):
    assert "best-classifier" in run("methods")


def test_cache_shrinks_a_store_and_leaves_other_folders_alone(run, class_folders):
    run("compare", class_folders, "--methods", "pixels")
    assert " 0 entries" not in run("cache", "info")
    assert " 0 entries" in run("cache", "prune", "--max-gb", 0)
    before = sorted(class_folders.rglob("*"))
    assert "no feature store" in run("cache", "prune", "--max-gb", 0, "--cache", class_folders)
    assert sorted(class_folders.rglob("*")) == before


def test_output_is_utf_8_whatever_the_code_page(run, class_folders, monkeypatch):
    (class_folders / "rows").rename(class_folders / "横縞")
    run("train", class_folders, "--method", "pixels", "--out", "model", "--no-folds")
    output = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", output)
    assert main(["predict", "model", str(class_folders)]) == 0
    assert ",横縞," in output.buffer.getvalue().decode()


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
    places = ["--out", tmp_path, "--cache", tmp_path]
    result = python(code, "compare", class_folders, "--methods", "pixels,vgg16", *places)
    assert result.returncode == 0, result.stderr
    assert "Not run: vgg16" in result.stdout
    assert "[deep]" in result.stdout
