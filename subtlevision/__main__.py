"""The `subtlevision` program, and `python -m subtlevision`, which is how torchrun starts it."""

import gc
import sys

from .cli import main

_YOUNG_OBJECTS = 500_000  # Python's own threshold is 700 or 2,000.


def program() -> int:
    """`main` in a process of its own, which need not search its libraries' objects for garbage."""
    gc.set_threshold(_YOUNG_OBJECTS)
    status = main()
    if "triton" not in sys.modules:  # It would report its frozen objects as leaks.
        gc.freeze()  # Else the interpreter goes through them all again as it ends.
    return status


if __name__ == "__main__":
    sys.exit(program())
