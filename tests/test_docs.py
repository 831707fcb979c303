"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import sys
from unittest.mock import patch

import pandas as pd
import pytest

from subtlevision.cli import main
from subtlevision.datasets import simulate_webcams
from subtlevision.methods import METHODS

from .helpers import ROOT, striped, write_images

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)


@pytest.fixture(autouse=True)
def own_registry():
    with patch.dict(METHODS):
        yield


@pytest.mark.parametrize(
    "page", [it for it in PAGES if EXAMPLE.search(it.read_text("utf-8"))], ids=lambda it: it.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    """A method that crashes fails its command, so every classical one that is named has run."""
    monkeypatch.chdir(tmp_path)
    names = [f"{('dawn', 'dusk')[n % 2]}/{n // 2}.png" for n in range(10)]
    write_images("photos", [striped(n % 2, n, 64, 64) for n in range(10)], names)
    simulate_webcams(".", 1, 8, (48, 48))
    variables = {"__name__": "example"}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, variables)
            continue
        with monkeypatch.context() as plain:  # As without the deep extra: tests download nothing.
            plain.setitem(sys.modules, "subtlevision.deepnets", None)
            plain.delitem(vars(sys.modules["subtlevision"]), "deepnets", raising=False)
            plain.setattr("subtlevision.methods.method.find_spec", lambda name: None)
            for line in code.splitlines():
                command, *words = shlex.split(line.split(">")[0], comments=True)
                assert command == "subtlevision" and main(words) == 0, line
    if page.name == "README.md":
        assert "fv" in set(pd.read_csv("results/results.csv").method)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
