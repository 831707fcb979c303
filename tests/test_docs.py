"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import sys

import pytest

from subtlevision.cli import main
from subtlevision.datasets import simulate_webcams

from .helpers import ROOT, striped, write_images

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", [it for it in PAGES if EXAMPLE.search(it.read_text("utf-8"))], ids=lambda it: it.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [f"{('dawn', 'dusk')[n % 2]}/{n // 2}.png" for n in range(10)]
    write_images("photos", [striped(n % 2, n, 64, 64) for n in range(10)], names)
    simulate_webcams(".", 1, 8, (48, 48))
    variables = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, variables)
            continue
        with monkeypatch.context() as patch:  # As without the deep extra: tests download nothing.
            patch.setitem(sys.modules, "subtlevision.deepnets", None)
            patch.delitem(vars(sys.modules["subtlevision"]), "deepnets", raising=False)
            for line in code.splitlines():
                command, *words = shlex.split(line.split(">")[0], comments=True)
                assert command == "subtlevision" and main(words) == 0, line


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
