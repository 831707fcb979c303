"""The commands and their arguments. The module of a command's name does its work."""

from argparse import ArgumentParser
from datetime import date

from .. import __version__
from . import options
from .options import positive


def make_parser() -> ArgumentParser:
    """The parser of every command."""
    parser = ArgumentParser(
        prog="subtlevision",
        description="Tell apart images that differ only subtly.",
        epilog="Start with: subtlevision compare FOLDER",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description)

    _compare(command("compare", "rank methods on your images, and write a report"))
    _train(command("train", "fit one method, score it on held-out images, and save it"))
    _predict(command("predict", "print a CSV of predictions, probabilities and warnings"))
    _encode(command("encode", "write a row of features for each image to a .npy file of any size"))
    _report(command("report", "merge runs on one split into one table"))
    command("methods", "list the named methods")
    _sun(command("sun", "print each frame's time, the sun's height, and any sunrise or sunset"))
    _cache(command("cache", "show the feature store's size, or shrink it"))
    return parser


def _compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--split", metavar="FILE", help="the split.csv of an earlier run")
    add("--folds", type=positive, metavar="N", help="default: 5")
    add("--scores-only", action="store_true", help="skip the maps, label check and learning curve")
    options.add_data(parser)
    options.add_comparison(parser, out="results")


def _train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", metavar="NAME", help="any that compare takes (default: the recommended one)")
    add("--out", required=True, metavar="MODEL", help="the file to write")
    add("--train-until", type=date.fromisoformat, metavar="DATE", help="test on frames from then")
    add("--tune", action="store_true", help="choose C or the learning rate first")
    add("--no-folds", action="store_true", help="do not cross-validate for a score or intervals")
    options.add_data(parser)
    options.add_setup(parser)


def _predict(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from train, or from save()")
    options.add_images(parser)
    add(
        "--unsure-below",
        type=options.probability,
        default=0,
        metavar="P",
        help='answer "unsure" where the likeliest class has a lower probability',
    )
    add("--explain", metavar="DIR", help="write each image with its map of evidence laid over it")
    add("--camera", metavar="NAME", help="default: told from each image's folder")
    add("--adapt", metavar="DIR", help="unlabelled frames of a new camera")
    options.add_machine(parser, cache=None)


def _encode(parser: ArgumentParser) -> None:
    options.add_images(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--method", default="fv", metavar="NAME", help="an encoder to fit on them (default: fv)")
    add("--model", metavar="MODEL", help="the encoder inside a saved model")
    parser.add_argument(
        "--out", required=True, metavar="FILE", help="FILE.images.csv lists its rows"
    )
    options.add_setup(parser)


def _report(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="output folders of compare or an experiment")
    add(
        "--format",
        choices=("markdown", "html", "latex"),
        help="default: by the ending of --out, else markdown",
    )
    add("--out", metavar="FILE", help="default: standard output")


def _sun(parser: ArgumentParser) -> None:
    parser.add_argument("frames", metavar="FRAMES", help="a folder of one camera's frames")
    options.add_place(parser.add_argument, required=True)


def _cache(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("info", "prune"))
    add("--cache", metavar="DIR", default="cache", help="default: %(default)s")
    add("--max-gb", type=float, metavar="GB", help="prune to this; 0 empties it (default: 20)")
