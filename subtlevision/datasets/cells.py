"""Numbers and times, as people and spreadsheets spell them. A column is read as a whole."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
from dateutil import parser as date_parser

MISSING = {"", "m", "na", "n/a", "#n/a", "nan", "null", "none", "missing", "-", "--", "—", "?"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
_IN_THOUSANDS = r"[+-]?[1-9]\d{0,2}(%s\d{3})+"
_DAY_AND_MONTH = re.compile(
    r"(?<![\d:./-])(?P<first>\d{1,2})(?P<mark>[/.-]) ?(?P<second>\d{1,2})(?P=mark) ?\d{2,4}"
    r"(?![\d/.-])"
)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ](?!24)\d\d:\d\d(:\d\d)?)?")
_UNIX_TIME = re.compile(r"1\d{9}(\d{3}|\.\d+)?")  # in seconds or milliseconds
_SPREADSHEET_DAYS = re.compile(r"\d{5}([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


class CellError(ValueError):
    """A cell that cannot be read. `Table` adds the file and the line."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def read_numbers(name: str, column: Sequence[str], unit: str, separator: str) -> np.ndarray:
    """Floats, NaN where missing. `unit` is a pattern that may follow each number."""
    clutter = re.compile(rf"[\s'’]|(?i:{unit})$")
    cells = ["" if cell.casefold() in MISSING else clutter.sub("", cell) for cell in column]
    decimal = _decimal_mark(cells, separator)
    thousands = "." if decimal == "," else ","
    plain = str.maketrans({"−": "-", decimal: ".", thousands: None})
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if not cell:
            continue
        number = cell.translate(plain)
        if not _NUMBER.fullmatch(number):
            raise CellError(row, f"{name} {column[row]!r} is not a number.")
        values[row] = float(number)
    return values


def _decimal_mark(cells: Sequence[str], separator: str) -> str:
    """Decided by the cells that can be read in only one way."""
    proving_rows: dict[str, int] = {}
    for row, cell in enumerate(cells):
        marks = re.findall(r"[.,]", cell)
        if len(marks) > 1 and len(set(marks)) == 1:
            if not re.fullmatch(_IN_THOUSANDS % re.escape(marks[0]), cell):
                raise CellError(row, f"{cell!r} is not a number.")
            proving_rows.setdefault("," if marks[0] == "." else ".", row)
        elif marks and not re.fullmatch(_IN_THOUSANDS % "[.,]", cell):
            proving_rows.setdefault(marks[-1], row)
    if len(proving_rows) == 2:
        row = max(proving_rows.values())
        raise CellError(row, f"{cells[row]!r}: the column mixes decimal points and commas.")
    if proving_rows:
        return next(iter(proving_rows))
    with_comma = [row for row, cell in enumerate(cells) if "," in cell]
    if with_comma and separator != ";":
        row = with_comma[0]
        raise CellError(row, f"is the comma in {cells[row]!r} decimal? Use a point.")
    return "," if with_comma else "."


def read_times(
    cells: Sequence[str], offsets: Mapping[str, int], is_log: bool
) -> list[datetime | None]:
    """Times, None where missing. Those with no offset stay naive.

    `offsets` gives the seconds that abbreviations such as PST stand for. In a log, whose rows
    follow each other closely, that can tell the day from the month.
    """
    parse = partial(_parse_times, cells, offsets)
    dates = {row: date for row, cell in enumerate(cells) if (date := _DAY_AND_MONTH.search(cell))}
    day_first = any(int(date["first"]) > 12 or date["mark"] == "." for date in dates.values())
    month_first = any(int(date["second"]) > 12 for date in dates.values())
    unclear = [row for row, date in dates.items() if int(date["first"]) != int(date["second"])]
    if day_first != month_first or not unclear:
        return parse(day_first)
    if is_log and not day_first:
        unbroken = [times for times in (parse(False), parse(True)) if _skips_no_day(times)]
        if len(unbroken) == 1:
            return unbroken[0]
    row = unclear[0]
    raise CellError(row, f"is {cells[row]!r} day first or month first? Write 2017-01-31.")


def _skips_no_day(times: Sequence[datetime | None]) -> bool:
    days = {moment.toordinal() for moment in times if moment}
    return max(days) - min(days) < len(days)


def _parse_times(
    cells: Sequence[str], offsets: Mapping[str, int], day_first: bool
) -> list[datetime | None]:
    times: list[datetime | None] = []
    for row, cell in enumerate(cells):
        try:
            is_missing = cell.casefold() in MISSING
            times.append(None if is_missing else _parse_time(cell, offsets, day_first))
        except ValueError, OverflowError:
            message = f"{cell!r} is not a date and time, such as 2017-01-31 14:30."
            raise CellError(row, message) from None
    return times


def _parse_time(cell: str, offsets: Mapping[str, int], day_first: bool) -> datetime:
    if _ISO_TIME.fullmatch(cell):
        return datetime.fromisoformat(cell)
    if _SPREADSHEET_DAYS.fullmatch(cell):
        days = float(cell.replace(",", "."))
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86400))
    if _UNIX_TIME.fullmatch(cell):
        return datetime.fromtimestamp(int(cell[:10]), UTC)
    cell = re.sub(r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 ", cell)  # EXIF's spelling.
    cell, midnights = re.subn(r"(?<=[T ])24:00", "00:00", cell)
    # dateutil reads "UTC-05:00" as POSIX does, five hours ahead.
    cell = re.sub(r"(UTC|GMT)\s*(?=[+-]\d)", "", cell, flags=re.IGNORECASE)
    parse = partial(
        date_parser.parse,
        cell,
        dayfirst=day_first and bool(_DAY_AND_MONTH.search(cell)),
        tzinfos=partial(_offset, offsets),
    )
    moment = parse(default=datetime(2000, 1, 1))
    if moment != parse(default=datetime(2004, 3, 2)):  # A year, month or day is missing.
        raise ValueError(cell)
    return moment + timedelta(days=midnights)


def _offset(offsets: Mapping[str, int], name: str | None, seconds: int | None) -> int | None:
    if not name or seconds is not None:
        return seconds
    if name not in offsets:  # Such as CST, which names three zones.
        raise ValueError(name)
    return offsets[name]
