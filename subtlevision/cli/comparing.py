"""From the arguments to a comparison, for `subtlevision compare` and the experiments."""

import os
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from ..comparison import Comparison, compare
from ..datasets import Dataset
from ..evaluation import Split
from ..methods import Method, find_method
from ..methods.registry import usual_spelling
from ..reporting.folder import REPORT
from .console import say
from .options import setup_of


def chosen_methods(
    arguments: Namespace,
    task: str,
    usual: Sequence[str],
    every: Sequence[str] = (),
    variants: Mapping[str, Method] | None = None,
) -> dict[str, Any]:
    """Each label with its `Method` or estimator. The user's own methods alone join the usual.

    "all" stands for `every`, if there is more than the usual. `variants` are an experiment's own
    methods, under their labels.
    """
    variants = variants or {}
    names = []
    for name in filter(None, map(str.strip, (arguments.methods or "").split(","))):
        names += list(every or usual) if name.lower() == "all" else [usual_spelling(name, variants)]
    if all(":" in name for name in names):
        names = [*usual, *names]
    return {name: variants.get(name) or method_or_estimator(name, task) for name in names}


def method_or_estimator(name: str, task: str) -> Any:
    """A name's `Method`, or the estimator that "module:factory" makes."""
    if ":" not in name:
        return find_method(name, task)
    module, _, factory = name.partition(":")
    sys.path.append(os.getcwd())
    try:
        make = getattr(import_module(module.removesuffix(".py")), factory)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"The method {name}: {error}") from None
    return make()


def run_comparison(
    arguments: Namespace, methods: Mapping[str, Any], data: Dataset, split: Split, **options: Any
) -> Comparison:
    """`compare` with the shared options, which `options` add to."""
    shared = {"seeds": arguments.seeds, "tune": arguments.tune, "out": arguments.out}
    shared |= setup_of(arguments)
    return compare(methods, data, cv=split, keep_going=True, **shared | options)


def finish(result: Comparison, arguments: Namespace) -> int:
    """Print a comparison, and give the exit status, which is 1 if a method crashed."""
    print(result)
    if result.runs:
        say(f"\nReport: {Path(arguments.out, REPORT)}")
    return int(result.has_failures or not result.runs)
