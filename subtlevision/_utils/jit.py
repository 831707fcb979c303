"""How this package compiles its kernels.

A kernel may use helpers and constants from its own folder alone. The machine code is kept beside
the package or in the user's own cache folder, and never in a feature store.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import xxhash

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    # numba files the code under this name, and by itself sees no change outside the one file.
    function.__qualname__ += "_" + _sources_digest(Path(function.__code__.co_filename).parent)
    try:
        return numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the package nor the user's cache folder is writable.
        return numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel: compiled into its callers, and not callable from Python."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, **wrappers, **_OPTIONS)(function)


@cache
def _sources_digest(folder: Path) -> str:
    files = [Path(__file__), *sorted(folder.glob("*.py"))]
    return xxhash.xxh32_hexdigest(b"".join(file.read_bytes() for file in files))
