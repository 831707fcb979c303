"""What the command line and the experiments share. It imports nothing heavy, for `--help`."""

import argparse
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SHORT_ERRORS = (ValueError, TypeError, OSError, RuntimeError, MemoryError, ImportError)


def positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _weights(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise argparse.ArgumentTypeError("give BACKBONE=FILE or BACKBONE=random")
    return name, path


def add_store_options(parser: argparse.ArgumentParser, cache: str | None) -> None:
    add = parser.add_argument
    add("--cache", metavar="DIR", default=cache, help="the feature store (default: %(default)s)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers share these files")


def add_method_options(parser: argparse.ArgumentParser, cache: str = "cache") -> None:
    add_store_options(parser, cache)
    add = parser.add_argument
    add(
        "--profile",
        choices=("quick", "paper"),
        default="quick",
        help="quick (the default) is for a CPU, paper for a GPU",
    )
    add(
        "--weights",
        type=_weights,
        action="append",
        default=[],
        metavar="BACKBONE=FILE",
        help="a backbone's weights from a file, or =random for none",
    )


def add_comparison_options(parser: argparse.ArgumentParser, out: str, cache: str = "cache") -> None:
    add = parser.add_argument
    add("--methods", metavar="A,B", help="names, or module:factory for an estimator of your own")
    add("--out", metavar="DIR", default=out, help="for the results (default: %(default)s)")
    add("--seeds", type=positive, default=1, metavar="N", help="repeat with N seeds")
    add(
        "--tune", action="store_true", help="choose C or the learning rate inside the training side"
    )
    add_method_options(parser, cache)


def run(command: Callable[[Any], int | None], arguments: argparse.Namespace) -> int:
    """The exit status of a command, whose errors and warnings take a line or two."""
    try:
        with warnings.catch_warnings(), _cluster(getattr(arguments, "scheduler", None)):
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")  # type: ignore[assignment]
            return command(arguments) or 0
    except KeyboardInterrupt:
        say("Stopped. Finished work is kept: run the same command to go on.")
        return 130
    except BrokenPipeError:  # As under `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except _SHORT_ERRORS as error:
        if os.environ.get("SUBTLEVISION_TRACEBACK"):
            raise
        say(f"error: {error}")
        return 1


def say(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError(
            "--scheduler needs the cluster extra: pip install '.[cluster]'."
        ) from None
    from joblib import parallel_config

    with Client(address), parallel_config(backend="dask"):
        yield
