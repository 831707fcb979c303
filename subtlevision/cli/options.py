"""Options that several commands and the experiments share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

_DATA = (
    "class folders (train/ and test/ are honoured); a table with image and label or part::pattern "
    "columns, and optionally group, split, time and pair; a webcam folder; or one camera's frames"
)
_IMAGES = "image files, folders, a text file of paths, a table, or - for paths on standard input"


def positive(text: str) -> int:
    """A whole number of at least 1."""
    if not text.isdigit() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def probability(text: str) -> float:
    """A number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text!r} is not a probability from 0 to 1")
    return float(text)


def _weights(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise ArgumentTypeError("give BACKBONE=FILE or BACKBONE=random")
    return name, path


def add_data(parser: ArgumentParser) -> None:
    """Labelled images, and how to read them."""
    parser.add_argument("data", metavar="DATA", help=_DATA)
    add = parser.add_argument_group("reading the data").add_argument
    add("--task", choices=("classify", "regress", "attributes"), help="default: told by the labels")
    _add_image_reading(add)
    add("--label-column", metavar="NAME", help="the table's column to learn")
    add("--label-case", choices=("keep", "merge"), help="for labels that differ only in case")
    add("--group-pattern", metavar="REGEX", help="take each image's group from its path")
    add("--class-depth", type=positive, metavar="N", help="how many levels of folders name a class")
    add("--max-images", type=positive, metavar="N", help="use a random N of the images")
    add = parser.add_argument_group("fixed cameras").add_argument
    add_place(add, required=False)
    add("--crop", metavar="L,T,R,B", help="pixels to cut from each side of one camera's frames")
    add("--trust-clock", action="store_true", help="go on though the light contradicts the times")
    add("--weather", metavar="PATH", help="a file or folder of readings, to learn temperature")
    add("--weather-timezone", metavar="ZONE", help="the readings' clock, where they do not say")
    add("--weather-unit", choices=("C", "F"), help="the readings' unit, where they do not say")
    add("--hour", help="with --weather, take one frame a day at this hour (default: all daylight)")


def add_place(add: Any, required: bool) -> None:
    """Where one camera is, and its clock."""
    add("--location", required=required, metavar="LAT,LON", help="as --location=-33.9,18.4")
    add("--timezone", required=required, metavar="ZONE", help="the frames' clock, as Europe/Rome")


def add_images(parser: ArgumentParser) -> None:
    """Unlabelled images, and how to read them."""
    parser.add_argument("images", nargs="+", metavar="IMAGES", help=_IMAGES)
    _add_image_reading(parser.add_argument_group("reading the images").add_argument)


def _add_image_reading(add: Any) -> None:
    add("--image-column", metavar="NAME", help="the table's column of images")
    add("--image-folder", metavar="DIR", help="where the table's images lie")
    add("--group-column", metavar="NAME", help="its column of subjects or sites, or none")
    add("--skip-unreadable", action="store_true", help="go on without images that cannot be read")


def add_machine(parser: ArgumentParser, cache: str | None) -> None:
    """Where work is done and kept."""
    add = parser.add_argument_group("the machine").add_argument
    add("--cache", metavar="DIR", default=cache, help="the feature store (default: %(default)s)")
    add("--device", help="for networks: cpu, cuda, cuda:1 or mps (default: the best there is)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers share these files")


def add_setup(parser: ArgumentParser, cache: str = "cache") -> None:
    """What `setup_of` reads."""
    add = parser.add_argument_group("the methods").add_argument
    add(
        "--profile",
        choices=("quick", "paper"),
        default="quick",
        help="quick (the default) is for a CPU, paper for a GPU",
    )
    add("--size", type=positive, metavar="PIXELS", help="the side at which networks see images")
    add("--epochs", type=positive, metavar="N", help="how long networks train")
    add(
        "--weights",
        type=_weights,
        action="append",
        default=[],
        metavar="BACKBONE=FILE",
        help="a backbone's weights from a file, or =random for none",
    )
    add_machine(parser, cache)


def setup_of(arguments: Namespace) -> dict[str, Any]:
    """The options of `add_setup`, as keywords for `Setup`, `compare` or `train`."""
    return {
        "store": arguments.cache,
        "profile": arguments.profile,
        "weights": dict(arguments.weights),
        "size": arguments.size,
        "epochs": arguments.epochs,
        "device": arguments.device,
    }


def add_comparison(parser: ArgumentParser, out: str, cache: str = "cache") -> None:
    """What to compare, and where the results go."""
    add = parser.add_argument
    add("--methods", metavar="A,B", help="names, all, or module:factory for your own estimator")
    add("--out", metavar="DIR", default=out, help="for the results (default: %(default)s)")
    add("--seeds", type=positive, default=1, metavar="N", help="repeat with N seeds")
    add("--tune", action="store_true", help="choose C or the learning rate in the training side")
    add_setup(parser, cache)
