"""From command-line arguments to a comparison, for `subtlevision compare` and the experiments."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from ..datasets import Dataset, simulate_webcams
from ..store import make_key
from .comparison import Comparison
from .engine import compare
from .methods import find_method
from .splits import Split


def method_names(
    arguments: Namespace, usual: Sequence[str], extra: Sequence[str] = ()
) -> list[str]:
    """The usual names, or those of `--methods`. The user's own methods alone are added to them."""
    asked = [name.strip() for name in (arguments.methods or "").split(",") if name.strip()]
    asked = [name if ":" in name else name.lower().replace("_", "-") for name in asked]
    for name in asked:
        if ":" not in name and name not in (*usual, *extra):
            find_method(name)
    return list(dict.fromkeys([*usual, *asked] if all(":" in name for name in asked) else asked))


def _own_method(name: str) -> Any:
    module, _, factory = name.partition(":")
    sys.path.append(os.getcwd())
    try:
        make = getattr(import_module(module.removesuffix(".py")), factory)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"--methods {name}: {error}") from None
    return make()


def check_writable(folder: str | os.PathLike) -> None:
    """Fail before long work, not after it."""
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=str(folder)).close()
    except OSError as error:
        raise OSError(f"Cannot write to {folder}: {error.strerror}.") from None


def run_comparison(
    arguments: Namespace,
    names: Sequence[str],
    data: Dataset,
    split: Split,
    title: str,
    variants: Mapping[str, Any] | None = None,
    **options: Any,
) -> Comparison:
    """`compare` with the shared options. `variants` are an experiment's own methods, by name."""
    check_writable(arguments.out)
    known = variants or {}
    methods = {it: known.get(it) or (_own_method(it) if ":" in it else it) for it in names}
    return compare(
        methods,
        data.images,
        data.target,
        data.groups,
        split,
        task=data.task,
        attributes=data.attributes,
        unlabelled=data.unlabelled,
        notes=data.notes,
        title=title,
        weights=dict(arguments.weights),
        store=arguments.cache,
        keep_going=True,
        **{name: getattr(arguments, name) for name in ("profile", "seeds", "tune", "out")},
        **options,
    )


def finish(result: Comparison, arguments: Namespace) -> int:
    """Write and print a comparison with its added tables; return the exit status."""
    result.write(arguments.out)
    print(result)
    if result.runs:
        print(f"\nReport: {Path(arguments.out, 'report.html')}", file=sys.stderr)
    # A usual method that does not suit the data is no failure of the command; one asked for is.
    return int(not result.runs or (result.has_failures and bool(arguments.methods)))


def simulated_webcams(cache: str | os.PathLike, **settings: Any) -> tuple[Path, Path]:
    """A simulated webcam folder and its weather, kept beside the store."""
    folder = Path(cache, "simulated", str(make_key("webcams", settings))[:8])
    if not (folder / "webcams" / "cameras.csv").exists():  # It is written last.
        simulate_webcams(folder, **settings)
    return folder / "webcams", folder / "weather"
