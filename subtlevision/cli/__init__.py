"""The `subtlevision` command. Only the command that runs is imported, so `--help` is quick."""

from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from .console import run
from .parser import make_parser

__all__ = ["main", "make_parser"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    return run(_dispatch, make_parser().parse_args(argv))


def _dispatch(arguments: Namespace) -> int | None:
    return import_module(f".{arguments.command}", __name__).main(arguments)
