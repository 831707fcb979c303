import json
import runpy
import sys

import pandas as pd
import pytest

from subtlevision.methods import Setup

from .helpers import ROOT, made_small, striped, write_images


@pytest.fixture
def experiment(monkeypatch, capsys, tmp_path):
    """Runs a script with small methods; gives its output, its predictions and its split."""
    build = Setup.build
    monkeypatch.setattr(Setup, "build", lambda *arguments: made_small(build(*arguments)))
    monkeypatch.syspath_prepend(ROOT / "experiments")

    def run(script, *words):
        words = [script, *words, "--out", tmp_path, "--cache", tmp_path]
        monkeypatch.setattr(sys, "argv", [str(word) for word in words])
        with pytest.raises(SystemExit) as stopped:
            runpy.run_path(str(ROOT / "experiments" / script), run_name="__main__")
        out, err = capsys.readouterr()
        assert stopped.value.code == 0, out + err
        assert "Not run" not in out
        return out, pd.read_csv(tmp_path / "predictions.csv"), pd.read_csv(tmp_path / "split.csv")

    return run


def settings_in(folder):
    return [entry["settings"] for entry in json.loads((folder / "run.json").read_text())["entries"]]


def test_the_profile_reaches_the_network(experiment, cameras, tmp_path):
    for profile, optimizer in (("quick", "adam"), ("paper", "sgd")):
        experiment("table3.py", "--data", cameras[0], "--methods", "sosnet", "--profile", profile)
        assert f"optimizer='{optimizer}'" in settings_in(tmp_path)[0]


def test_table_3_keeps_cameras_or_days_on_one_side(experiment, cameras):
    out, predictions, split = experiment(
        "table3.py", "--data", cameras[0], "--methods", "fv,sosnet,best-sunrise"
    )
    assert set(predictions.group) == {"camera002"}
    assert not split[split.side == "train"].image.str.contains("camera002").any()
    assert all(
        it in out for it in ("sunrise", "mean", "same day and place", "best-sunrise (adapted)")
    )
    _, predictions, split = experiment(
        "table3.py", "--data", cameras[0], "--methods", "pixels", "--task", "easy"
    )
    assert predictions.group.nunique() == 3
    assert len(predictions) == split.image.nunique()
    day = split.image.str[:-11]
    assert split.groupby([split.fold, day]).side.nunique().max() == 1


def test_table_3_takes_a_table_of_pairs(experiment, tmp_path):
    labels = ["good", "bad"] * 10
    images = write_images(tmp_path / "data", [striped(n % 2, n) for n in range(20)])
    table = pd.DataFrame({"image": images, "label": labels, "pair": [n // 2 for n in range(20)]})
    table["split"] = ["train"] * 14 + ["test"] * 6
    table.to_csv(tmp_path / "data" / "pairs.csv", index=False)
    options = "--methods", "selective/ranking", "--backbone", "dinov2-small", "--profile", "paper"
    out, predictions, _ = experiment("table3.py", "--data", tmp_path / "data/pairs.csv", *options)
    assert predictions.image.tolist() == images[14:]
    assert "good" in out and "sunrise" not in out
    assert "test_vit" in settings_in(tmp_path)[0]  # What `made_small` puts for that backbone.
    assert "optimizer='adam'" in settings_in(tmp_path)[0]


def test_table_4_trains_on_the_first_year(experiment, cameras, tmp_path):
    options = "--data", cameras[0], "--weather", cameras[1], "--methods", "calendar,pool4"
    out, _, split = experiment("table4.py", *options)
    assert (
        (split.side == "test") == split.image.str.contains("/2021")
    ).all() and "camera001" in out
    report = (tmp_path / "report.html").read_text()
    assert "Where the signal is" in report
    assert "Over time at camera001" in report
    assert "C=100" in settings_in(tmp_path)[1] and "unit_free=False" in settings_in(tmp_path)[1]
    _, predictions, split = experiment("table4.py", *options, "--split", "months")
    assert len(predictions) == 2 * 48 and split.fold.nunique() == 5


def test_the_csn_tables_say_that_they_are_simulated(experiment, tmp_path):
    out, predictions, _ = experiment("csn_tables.py")
    assert all(f"Table {number}" in out for number in range(2, 9)) and "Pointing" in out
    assert predictions[predictions.method.str.startswith("zero-shot")].attribute.nunique() == 2
    for name in ("predictions.csv", "results.csv", "report.html", "run.json"):
        assert "simulated" in (tmp_path / name).read_text()


def test_all_layers_are_trained_when_asked(experiment, tmp_path):
    experiment("csn_tables.py", "--all-layers", "--methods", "chance,multitask")
    assert "freeze_below=None" in settings_in(tmp_path)[1]
