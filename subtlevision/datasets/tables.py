"""One reader for tables as people save them: labels, cameras, weather and splits."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .cells import CellError, read_numbers, read_times

MAX_TABLE_BYTES = 10**9
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines
_LONGEST_HEADER = 10**5  # characters


def plain_name(name: str) -> str:
    """A column name without case, and with one underscore between its words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Table:
    """The text cells under a header.

    Parameters
    ----------
    path : path
        A UTF-8 file, separated by commas, semicolons, tabs or bars. It may be gzipped.
    is_header : callable
        Tells the header from the titles above it, given the `plain_name` of each cell of a row.
    expected : str
        The columns that it looks for, in words, for the error message.

    Attributes
    ----------
    titles, names : list of str
        The header as written, and as `plain_name`s. Methods take the names.
    remarks : list of list of str
        The cells of the rows above the header, and of comments.
    """

    def __init__(
        self, path: str | os.PathLike, is_header: Callable[[list[str]], bool], expected: str
    ) -> None:
        self.path = Path(path)
        text = self._read()
        self.separator, header_line, self.titles = self._find_header(text, is_header, expected)
        self.names = [plain_name(title) for title in self.titles]
        self.remarks: list[list[str]] = []
        self.rows: list[list[str]] = []
        self.lines: list[int] = []
        self._read_rows(text, header_line)
        if not self.rows:
            raise ValueError(f"{path}: there are no rows under the header.")

    def _read(self) -> str:
        open_file: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with open_file(self.path, "rt", encoding="utf-8-sig") as file:
                text = file.read(MAX_TABLE_BYTES + 1)
        except UnicodeDecodeError:
            raise ValueError(f"{self.path}: not UTF-8 text. Save it as CSV UTF-8.") from None
        except gzip.BadGzipFile, EOFError, zlib.error:
            raise ValueError(f"{self.path}: not a whole gzip file.") from None
        if len(text) > MAX_TABLE_BYTES:
            raise ValueError(f"{self.path}: a table may have up to {MAX_TABLE_BYTES:,} bytes.")
        return text

    def _find_header(
        self, text: str, is_header: Callable[[list[str]], bool], expected: str
    ) -> tuple[str, int, list[str]]:
        for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN), 1):
            line = line[:_LONGEST_HEADER]
            rows = {separator: next(_reader(line, separator)) for separator in _SEPARATORS}
            for separator in sorted(rows, key=lambda separator: -len(rows[separator])):
                titles = [cell.strip() for cell in rows[separator]]
                if is_header([plain_name(title) for title in titles]):
                    return separator, number, titles
        raise ValueError(f"{self.path}: found no header row with the columns {expected}.")

    def _read_rows(self, text: str, header_line: int) -> None:
        reader = _reader(text, self.separator)
        is_after_gap = False
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if reader.line_num < header_line or _is_comment(cells):
                    self.remarks.append(cells)
                elif any(cells) and reader.line_num > header_line and cells != self.titles:
                    if is_after_gap and self._starts_another_table(cells):
                        return
                    self._add(reader.line_num, cells)
                is_after_gap = not any(cells)
        except csv.Error as error:
            raise ValueError(f"{self.path}, line {reader.line_num}: {error}.") from None

    def _starts_another_table(self, cells: list[str]) -> bool:
        """Such as the daily figures that Open-Meteo puts under the hourly ones."""
        return cells[0] == self.titles[0] == "time"

    def _add(self, line: int, cells: list[str]) -> None:
        width = len(self.names)
        if any(cells[width:]):
            raise ValueError(
                f"{self.path}, line {line}: {len(cells)} cells under {width} columns. Put quotes "
                f"around a value that holds {self.separator!r}."
            )
        self.rows.append(cells[:width] + [""] * (width - len(cells)))
        self.lines.append(line)

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *spellings: str) -> str | None:
        """The first of these columns that the table has."""
        return next((name for name in spellings if name in self.names), None)

    def title(self, name: str) -> str:
        """A column's name as it is written."""
        return self.titles[self.names.index(name)]

    def error(self, row: int, message: str) -> ValueError:
        """An error that names the file and a row's line."""
        return ValueError(f"{self.path}, line {self.lines[row]}: {message}")

    def drop_first_row(self) -> None:
        """Forget a row that belongs to the header, such as one of units."""
        del self.rows[0], self.lines[0]

    def text(self, name: str | None, required: bool = False) -> list[str]:
        """A column's cells; empty ones if there is no such column."""
        if name not in self.names:
            return [""] * len(self)
        if self.names.count(name) > 1:
            raise ValueError(f"{self.path}: there are two columns named {name!r}.")
        column = self.names.index(name)
        cells = [row[column] for row in self.rows]
        if required and "" in cells:
            raise self.error(cells.index(""), f"{self.titles[column]} is empty.")
        return cells

    def numbers(self, name: str | None, unit: str = "") -> np.ndarray:
        """A column as floats, NaN where it is missing. `unit` is a pattern that may follow each."""
        title = self.title(name) if name in self.names else ""
        try:
            return read_numbers(title, self.text(name), unit, self.separator)
        except CellError as error:
            raise self.error(error.row, str(error)) from None

    def times(
        self, *names: str, offsets: Mapping[str, int] | None = None, is_log: bool = False
    ) -> list[datetime | None]:
        """A column, or a date and a time column together, as `cells.read_times` reads them."""
        cells = [" ".join(parts).strip() for parts in zip(*map(self.text, names))]
        try:
            return read_times(cells, offsets or {}, is_log)
        except CellError as error:
            raise self.error(error.row, str(error)) from None


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _is_comment(cells: list[str]) -> bool:
    return bool(cells) and cells[0].startswith("#") and not any(cells[1:])
