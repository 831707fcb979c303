"""A table's labels: classes, numbers or attribute marks."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils.validation import check_choice
from ..tasks import tell_task
from .cells import MISSING
from .files import some
from .tables import Table

_MARKS = {
    **dict.fromkeys(("1", "+1", "true", "yes", "y", "x"), 1.0),
    **dict.fromkeys(("0", "-1", "false", "no", "n"), 0.0),
    **dict.fromkeys(MISSING, np.nan),
}
_TRAILING_ZEROS = re.compile(r"(?<=\d)([.,]0+)?(e[+-]?0+)?$")
_LIKE_A_NUMBER = re.compile(r"[+−-]?[\d.,\s]+(e.?\d+)?(°C?)?", re.IGNORECASE)
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
_TASK_OF_COLUMN = {
    **dict.fromkeys(("class", "category"), "classify"),
    **dict.fromkeys(("value", "temperature"), "regress"),
}
_NO_READING = -9999
_STRAY_SHARE = 0.1  # of a label's rows, up to which another spelling is a slip


class Labels(NamedTuple):
    """A label column as it was understood, with what is to be said of it."""

    task: str
    target: np.ndarray
    notes: list[str]


def read_marks(table: Table, name: str) -> np.ndarray:
    """A column of 1, 0 and NaN for unknown."""
    cells = table.text(name)
    meanings = {}
    for cell in dict.fromkeys(cells):
        plain = _TRAILING_ZEROS.sub("", cell.casefold().replace("−", "-"))
        if plain not in _MARKS:
            raise table.error(cells.index(cell), f"{name} must be 1, 0 or empty, not {cell!r}.")
        meanings[cell] = _MARKS[plain]
    return np.array([meanings[cell] for cell in cells], np.float32)


def read_labels(table: Table, name: str, task: str | None, label_case: str | None) -> Labels:
    """A column as classes or as numbers. `tell_task` decides where `task` is None."""
    check_choice("label_case", label_case, (None, "keep", "merge"))
    cells = table.text(name, required=True)
    is_numeric = np.mean([bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in cells]) > 0.5
    task = task or (_TASK_OF_COLUMN.get(name) if is_numeric else "classify")
    if task == "classify":
        meanings: Sequence = [plain_spelling(cell) for cell in cells]
    else:
        values = _read_values(table, name)
        if task == "regress" or tell_task(values) == "regress":
            return Labels("regress", values, [])
        meanings = values.tolist()
    spellings = [tidy_spelling(cell) for cell in cells]
    merged = {} if label_case == "keep" else _merges(table, spellings, meanings, label_case)
    classes = [merged.get(spelling, spelling) for spelling in spellings]
    listed = some((f"{stray!r} into {usual!r}" for stray, usual in merged.items()), 10)
    notes = [f"Merged the label {listed}."] if merged else []
    are_integers = task is None and all(map(_PLAIN_INTEGER.fullmatch, set(classes)))
    return Labels("classify", np.array(classes).astype(int if are_integers else str), notes)


def tidy_spelling(name: str) -> str:
    """A name without stray spaces, and with its accents joined, which macOS stores apart."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def plain_spelling(name: str) -> str:
    """`tidy_spelling`, without letter case."""
    return tidy_spelling(name).casefold()


def _read_values(table: Table, name: str) -> np.ndarray:
    try:
        values = table.numbers(name, unit="°C?")
    except ValueError as error:
        raise ValueError(f"{error} If these are classes, pass --task classify.") from None
    is_missing = np.isnan(values) | (values == _NO_READING)
    if is_missing.any():
        row = int(is_missing.argmax())
        cell = table.text(name)[row]
        raise table.error(row, f"{name} is missing ({cell!r}): fill it in or drop the row.")
    return values


def _merges(
    table: Table, spellings: list[str], meanings: Sequence, label_case: str | None
) -> dict[str, str]:
    """Each stray spelling with the usual one."""
    counts_by_meaning: dict[object, Counter[str]] = defaultdict(Counter)
    for spelling, meaning in zip(spellings, meanings):
        counts_by_meaning[meaning][spelling] += 1
    merged: dict[str, str] = {}
    for counts in counts_by_meaning.values():
        (usual, _), *others = counts.most_common()
        most_strays = max(1, _STRAY_SHARE * counts.total())
        if label_case != "merge" and any(count > most_strays for _, count in others):
            listed = some(f"{spelling!r} ({count:,})" for spelling, count in counts.most_common())
            raise ValueError(
                f"{table.path}: are the labels {listed} one class? Pass --label-case merge if "
                "they are, or --label-case keep if not."
            )
        merged |= {spelling: usual for spelling, _ in others}
    return merged
