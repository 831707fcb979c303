"""The data's own split, as folders and tables spell it."""

from collections.abc import Sequence

import numpy as np

from .tables import Table

SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}


def training_mask(sides: Sequence[str]) -> np.ndarray | None:
    """Which rows are trained on: "val" is, unless there is no "test". None if all are."""
    tested = "test" if "test" in sides else "val"
    is_train = np.array(sides) != tested
    return None if is_train.all() else is_train


def read_sides(table: Table) -> np.ndarray | None:
    """Which rows the `split` column trains on."""
    cells = table.text("split")
    if not any(cells):
        return None
    for row, cell in enumerate(cells):
        if cell.casefold() not in SIDES:
            raise table.error(row, f"split must be train or test, not {cell!r}.")
    return training_mask([SIDES[cell.casefold()] for cell in cells])
