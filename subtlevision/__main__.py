"""The `subtlevision` program, and `python -m subtlevision`, which is how torchrun starts it."""

import gc
import sys
from typing import Any

from .cli import main

_YOUNG_OBJECTS = 500_000  # Python's own threshold is 700 or 2,000.


def program() -> int:
    """`main` in a process of its own, which need not search its libraries' objects for garbage."""
    gc.set_threshold(_YOUNG_OBJECTS)
    if sys.version_info >= (3, 15) and sys.argv[1:2] == ["predict"]:
        sys.set_lazy_imports_filter(_may_wait)
        sys.set_lazy_imports("all")
    status = main()
    if "triton" not in sys.modules:  # It would report its frozen objects as leaks.
        gc.freeze()  # Else the interpreter goes through them all again as it ends.
    return status


def _may_wait(importer: str | None, module: str, *names: Any) -> bool:
    """scikit-learn and we import most of SciPy, of which a prediction uses little."""
    is_known = (importer or "").partition(".")[0] in ("subtlevision", "sklearn")
    return is_known and module.partition(".")[0] == "scipy"


if __name__ == "__main__":
    sys.exit(program())
