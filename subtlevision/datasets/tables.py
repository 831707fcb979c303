"""One reader for tables as people save them: labels, cameras, weather and splits."""

import csv
import io
import os
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import numpy as np
from dateutil import parser as date_parser

MAX_TABLE_BYTES = 10**9
MISSING = {"", "m", "na", "n/a", "#n/a", "nan", "null", "none", "missing", "-", "--", "—", "?"}
_HEADER_WITHIN = 100  # lines
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?\d{2,4}(?![\d/.-])")
_GROUPED = r"[+-]?[1-9]\d{0,2}(%s\d{3})+"


def plain_name(name: str) -> str:
    """A column name without case, and with one underscore between its words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Table:
    """The text cells under a header.

    Parameters
    ----------
    path : a UTF-8 file, separated by commas, semicolons, tabs or bars
    is_header : tells the header from titles above it, given a row's `plain_name`s
    expected : the columns that it looks for, in words, for the error message
    """

    def __init__(
        self, path: str | os.PathLike, is_header: Callable[[list[str]], bool], expected: str
    ) -> None:
        self.path = Path(path)
        text = self._read()
        self.separator, header_line, self.titles = self._find_header(text, is_header, expected)
        self.names = [plain_name(title) for title in self.titles]
        for name in filter(None, self.names):
            if self.names.count(name) > 1:
                raise ValueError(f"{path}: there are two columns named {name!r}.")
        self.rows: list[list[str]] = []
        self.lines: list[int] = []
        reader = self._reader(text, self.separator)
        try:
            for row in reader:
                if reader.line_num > header_line:
                    self._add(reader.line_num, [cell.strip() for cell in row])
        except csv.Error as error:
            raise ValueError(f"{path}, line {reader.line_num}: {error}.") from None
        if not self.rows:
            raise ValueError(f"{path}: there are no rows under the header.")

    def _read(self) -> str:
        if self.path.stat().st_size > MAX_TABLE_BYTES:
            raise ValueError(f"{self.path}: a table may have up to {MAX_TABLE_BYTES:,} bytes.")
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError(f"{self.path}: not UTF-8 text. Save it as CSV UTF-8.") from None

    @staticmethod
    def _reader(text: str, separator: str) -> "csv._reader":  # type: ignore[name-defined]
        return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)

    def _find_header(
        self, text: str, is_header: Callable[[list[str]], bool], expected: str
    ) -> tuple[str, int, list[str]]:
        for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN), 1):
            rows = {
                separator: next(self._reader(line[: 10**5], separator)) for separator in ",;\t|"
            }
            for separator, row in sorted(rows.items(), key=lambda pair: -len(pair[1])):
                if is_header([plain_name(cell) for cell in row]):
                    return separator, number, [cell.strip() for cell in row]
        raise ValueError(f"{self.path}: found no header row with the columns {expected}.")

    def _add(self, line: int, cells: list[str]) -> None:
        width = len(self.names)
        is_comment = bool(cells) and cells[0].startswith("#") and not any(cells[1:])
        if not any(cells) or is_comment or cells == self.titles:
            return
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

    def error(self, row: int, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.lines[row]}: {message}")

    def text(self, name: str | None, required: bool = False) -> list[str]:
        """A column's cells; empty ones if there is no such column."""
        if name not in self.names:
            return [""] * len(self)
        column = self.names.index(name)
        cells = [row[column] for row in self.rows]
        if required and "" in cells:
            raise self.error(cells.index(""), f"{self.titles[column]} is empty.")
        return cells

    def numbers(self, name: str | None, unit: str = "") -> np.ndarray:
        """A column as floats, NaN where it is missing. `unit` is a pattern that may follow each."""
        cells = [
            "" if cell.casefold() in MISSING else re.sub(rf"[\s'’]|(?i:{unit})$", "", cell)
            for cell in self.text(name)
        ]
        decimal = self._decimal_mark(cells)
        marks = {ord("−"): "-", ord(decimal): ".", ord("." if decimal == "," else ","): None}
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if cell:
                number = cell.translate(marks)
                if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", number):
                    raise self.error(row, f"{name} {self.text(name)[row]!r} is not a number.")
                values[row] = float(number)
        return values

    def _decimal_mark(self, cells: list[str]) -> str:
        """Decided for the whole column, by the cells that can be read in only one way."""
        proven: dict[str, int] = {}
        for row, cell in enumerate(cells):
            marks = re.findall(r"[.,]", cell)
            if len(marks) > 1 and len(set(marks)) == 1:
                if not re.fullmatch(_GROUPED % re.escape(marks[0]), cell):
                    raise self.error(row, f"{cell!r} is not a number.")
                proven.setdefault("," if marks[0] == "." else ".", row)
            elif marks and not re.fullmatch(_GROUPED % "[.,]", cell):
                proven.setdefault(marks[-1], row)
        if len(proven) == 2:
            row = max(proven.values())
            raise self.error(row, f"{cells[row]!r}: the column mixes decimal points and commas.")
        with_comma = [row for row, cell in enumerate(cells) if "," in cell]
        if not proven and with_comma and self.separator != ";":
            cell = cells[with_comma[0]]
            raise self.error(with_comma[0], f"is the comma in {cell!r} decimal? Use a point.")
        return next(iter(proven), "," if with_comma else ".")

    def times(self, *names: str) -> list[datetime | None]:
        """A column, or a date and a time column together. Values with no offset stay naive."""
        cells = [" ".join(parts).strip() for parts in zip(*map(self.text, names))]
        day_first, times = self._is_day_first(cells), []
        for row, cell in enumerate(cells):
            try:
                times.append(None if cell.casefold() in MISSING else _parse_time(cell, day_first))
            except (ValueError, OverflowError):
                message = f"{cell!r} is not a date and time, such as 2017-01-31 14:30."
                raise self.error(row, message) from None
        return times

    def _is_day_first(self, cells: Sequence[str]) -> bool:
        dates = {
            row: found for row, cell in enumerate(cells) if (found := _DAY_AND_MONTH.search(cell))
        }
        day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates.values())
        month_first = any(int(date[3]) > 12 for date in dates.values())
        unclear = [row for row, date in dates.items() if int(date[1]) != int(date[3])]
        if day_first == month_first and unclear:
            message = f"is {cells[unclear[0]]!r} day first or month first? Write 2017-01-31."
            raise self.error(unclear[0], message)
        return day_first


def _parse_time(cell: str, day_first: bool) -> datetime:
    if re.fullmatch(r"\d{5}([.,]\d+)?", cell):  # A spreadsheet's count of days.
        seconds = round(float(cell.replace(",", ".")) * 86400)
        return datetime(1899, 12, 30) + timedelta(seconds=seconds)
    if re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", cell):  # Unix time, in seconds or milliseconds.
        return datetime.fromtimestamp(int(cell[:10]), UTC)
    if (
        re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", cell)
        and "24:00" not in cell[11:16]
    ):
        return datetime.fromisoformat(cell)
    cell, midnights = re.subn(r"(?<=[T ])24:00", "00:00", cell)
    # dateutil reads "UTC-05:00" as POSIX does, five hours ahead.
    cell = re.sub(r"(UTC|GMT)\s*(?=[+-]\d)", "", cell, flags=re.IGNORECASE)
    options = {"dayfirst": day_first and bool(_DAY_AND_MONTH.search(cell)), "tzinfos": _offset}
    # With two defaults, a missing year, month or day shows as a difference.
    first, second = (
        date_parser.parse(cell, default=datetime(2000 + 4 * n, 1 + 2 * n, 1 + n), **options)
        for n in range(2)
    )
    if first != second:
        raise ValueError(cell)
    return first + timedelta(days=midnights)


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:  # Such as CST, which names three zones.
        raise ValueError(name)
    return seconds
