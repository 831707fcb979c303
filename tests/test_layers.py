"""Imports run one way."""

import ast

from .helpers import ROOT

LEVELS = {"cli": 4, "__main__": 4, "commands": 4, "evaluation": 3, "persistence": 3}
LEVELS |= dict.fromkeys(("encodings", "deepnets", "temperature", "datasets"), 2)


def test_imports_run_one_way_and_only_deepnets_uses_torch():
    for path in (ROOT / "subtlevision").rglob("*.py"):
        place = path.relative_to(ROOT / "subtlevision").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if not isinstance(node, ast.Import | ast.ImportFrom) or place == ("__init__",):
                continue
            names = {(getattr(node, "module", None) or it.name).split(".")[0] for it in node.names}
            assert place[0] == "deepnets" or not names & {"torch", "timm", "torchvision"}, path
            if getattr(node, "level", 0) == len(place):
                own = LEVELS.get(place[0], 1)
                assert all(LEVELS.get(it, 1) <= (1 if own == 2 else own) for it in names), path
