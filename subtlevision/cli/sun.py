"""`subtlevision sun`."""

from argparse import Namespace

from .._utils.files import as_csv
from ..datasets import sun_table
from .console import say


def main(arguments: Namespace) -> None:
    """Print where the sun stood for each frame."""
    table = sun_table(arguments.frames, arguments.location, arguments.timezone)
    for note in table.attrs["notes"]:
        say(note)
    print(as_csv(table), end="")
