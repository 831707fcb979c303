import shutil

import numpy as np
import pandas as pd
import pytest

from subtlevision import compare
from subtlevision.datasets import load_folders
from subtlevision.reporting.figures import time_lines

from .helpers import small_method, striped, write_images

HOSTILE = ["<script>document.title='x'<", "=1+1"]


def test_users_text_stays_text(run, tmp_path):
    names = [f"{HOSTILE[n % 2]}/{n}.png" for n in range(12)]
    write_images(tmp_path / "<b>50%_$", [striped(n % 2, n) for n in range(12)], names)
    run("compare", "<b>50%_$", "--methods", "chance,pixels")
    assert set(pd.read_csv("results/predictions.csv").truth) == {HOSTILE[0], "'=1+1"}
    assert r"\textless{}b\textgreater{}50\%\_\$" in run("report", "results", "--format", "latex")
    assert "<b>50" not in run("report", "results") + run("report", "results", "--format", "html")


def test_the_title_names_the_current_folder(run, class_folders, monkeypatch):
    monkeypatch.chdir(class_folders)
    places = ["--out", "../results", "--cache", "../cache"]
    assert run("compare", ".", "--methods", "chance", *places).startswith("Comparison on data\n")


def test_the_report_in_a_browser(tmp_path):
    browsers = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    images = [striped(n % 2 if n else 1, n, 120, 400) for n in range(21)]
    images.append(images[-2])
    names = [f"{HOSTILE[n % 2]}/<img src=x>{n}.png" for n in range(22)]
    write_images(tmp_path / "data", images, names)
    methods = {"chance": "chance", "fv": small_method("fv")}
    compare(methods, load_folders(tmp_path / "data"), out=tmp_path / "results")
    with browsers.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "results" / "report.html").as_uri())
        assert page.locator("#ranking tbody th").all_inner_texts() == ["fv", "chance"]
        assert page.locator(".confusion tbody th").all_inner_texts() == HOSTILE
        assert "training images" in page.locator("#learning").inner_text()
        for gallery in (".mistake", ".suspect"):
            assert "<img src=x>0.png" in page.locator(gallery).first.inner_text()
        for gallery in (".surest", ".mistake", ".alike"):  # With its map, or with its copy.
            assert page.locator(gallery).first.locator("img").count() == 2
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert page.locator("script").count() == 0
        assert len(requests) == 1
        for width in (1366, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(("days", "points", "first"), [(10, 20, 0), (100, 100, 0.5)])
def test_a_long_span_is_drawn_by_its_daily_means(days, points, first):
    times = pd.date_range("2021-01-01", periods=2 * days, freq="12h", tz="Asia/Tokyo")
    lines, label = time_lines(times[::-1], [np.arange(2 * days)[::-1]])
    assert (len(lines), lines.iloc[0, 0]) == (points, first)
    assert bool(label) == (points == days)
