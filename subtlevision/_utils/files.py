"""Writing results: whole or not at all, and with users' text kept as text."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d.]+(?:e[+-]?\d+)?$))")


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is written."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        temporary.touch()
        mode = temporary.stat().st_mode  # safetensors would leave a file that only its owner reads.
        yield temporary
        temporary.chmod(mode)
        with open(temporary, "r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: str | os.PathLike, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def as_cell(value: Any) -> Any:
    """Text that a spreadsheet would run gets an apostrophe in front.

    >>> as_cell("=1+1"), as_cell("-1.5")
    ("'=1+1", '-1.5')
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_cell(text: str) -> str:
    """The reverse of `as_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def as_csv(table: pd.DataFrame, header: bool = True) -> str:
    table = table.rename(columns=as_cell)
    for name in table.select_dtypes(exclude="number"):
        codes, values = pd.factorize(table[name], use_na_sentinel=False)
        cells = pd.Series([as_cell(value) for value in values], dtype=object).to_numpy()
        table[name] = cells[codes]
    return table.to_csv(index=False, header=header, lineterminator="\n", float_format="%.8g")
