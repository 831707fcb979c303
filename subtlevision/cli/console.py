"""Running a command at a terminal: short errors, UTF-8 output and exit statuses."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SHORT_ERRORS = (ValueError, TypeError, OSError, RuntimeError, MemoryError, ImportError)


def run(command: Callable[[Any], int | None], arguments: argparse.Namespace) -> int:
    """The exit status of a command, whose errors and warnings take a line or two."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would write files in its code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings(), _cluster(getattr(arguments, "scheduler", None)):
            warnings.showwarning = _show_warning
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
    """Tell the user something that is not the command's output."""
    print(message, file=sys.stderr, flush=True)


def _show_warning(message: Warning | str, *source: Any, **more: Any) -> None:
    say(f"warning: {message}")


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
