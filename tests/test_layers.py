"""Imports run one way."""

import ast
from importlib.util import resolve_name

import pytest

from .helpers import ROOT

# From the bottom up. A part may import those on earlier lines, and none beside it.
LAYERS = """
_utils
images
store drawing previews intervals
base
encodings lookalikes
folds
calibration
linear ridge controls
pipeline adaptation ensemble joining temperature
deepnets tasks
datasets
methods
evaluation persistence
reporting
comparison
training
cli
__main__
"""
LEVELS = {name: level for level, line in enumerate(LAYERS.split("\n")) for name in line.split()}
FORBIDDEN = {("deepnets", "encodings"), ("lookalikes", "deepnets")}
ONLY_IN = {"torch": "deepnets", "timm": "deepnets", "torchvision": "deepnets", "argparse": "cli"}


def imported(source, package):
    """The full name of everything that some source code imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def faults(source, package, part):
    for name in imported(source, package):
        top, other, *_ = [*name.split("."), ""]
        if ONLY_IN.get(top, part) != part:
            yield name
        elif top == "subtlevision" and other != part and not other.startswith("__"):
            is_below = LEVELS.get(other, len(LEVELS)) < LEVELS[part]
            if not is_below or (part, other) in FORBIDDEN:
                yield name


def test_imports_run_downwards():
    found = []
    for path in (ROOT / "subtlevision").rglob("*.py"):
        place = path.relative_to(ROOT).with_suffix("").parts
        if place[1] != "__init__":
            source = path.read_text(encoding="utf-8")
            found += [(place, name) for name in faults(source, ".".join(place[:-1]), place[1])]
    assert not found


@pytest.mark.parametrize(
    "line",
    [
        "import subtlevision.cli",
        "from subtlevision import compare",
        "from subtlevision.methods import METHODS",
        "from .. import deepnets",
        "from torch import nn",
    ],
)
def test_an_import_that_runs_upwards_is_caught(line):
    assert list(faults(line, "subtlevision.encodings", "encodings"))
