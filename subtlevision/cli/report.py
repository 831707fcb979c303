"""`subtlevision report`."""

from argparse import Namespace
from pathlib import Path

from .._utils.files import write_text
from .._utils.outputs import check_replaceable
from ..reporting.page import render
from ..reporting.ranking import merge
from ..reporting.tables import WRITTEN_BY, as_latex, as_markdown

_WRITERS = {"markdown": as_markdown, "latex": as_latex, "html": render}
_FORMATS = {".html": "html", ".htm": "html", ".tex": "latex"}
_MARK_WITHIN = 100  # bytes


def main(arguments: Namespace) -> None:
    """Write one table from several runs."""
    ending = Path(arguments.out or "").suffix.lower()
    write = _WRITERS[arguments.format or _FORMATS.get(ending, "markdown")]
    text = write(merge(arguments.runs))  # type: ignore[operator]
    if arguments.out:
        check_replaceable(arguments.out, _is_our_table)
        write_text(arguments.out, text)
    else:
        print(text, end="")


def _is_our_table(path: Path) -> bool:
    with path.open("rb") as file:
        return WRITTEN_BY.encode() in file.read(_MARK_WITHIN)
