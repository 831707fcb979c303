"""The arguments of the `subtlevision` command. `commands` does the work."""

import argparse
from collections.abc import Sequence

from . import __version__
from .console import add_comparison_options, add_method_options, add_store_options, positive, run

_DATA = (
    "class folders (train/ and test/ are honoured); a CSV with image and label or part::pattern "
    "columns, and optionally group, split, time and pair; or a webcam folder"
)
_IMAGES = "image files, folders, a text file of paths, a CSV, or - for paths on standard input"


def _add_data_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_DATA)
    add(
        "--task",
        choices=("classify", "regress", "attributes"),
        help="default: told from the labels",
    )
    add("--weather", metavar="DIR", help="readings for a webcam folder, to learn temperature")
    add("--hour", default="11", help="the daily frame's hour, with --weather (default: 11)")
    add("--max-images", type=positive, metavar="N", help="use a random N of the images")
    _add_skip_option(parser)


def _add_skip_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skip-unreadable", action="store_true", help="go on without images that cannot be read"
    )


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="subtlevision",
        description="Tell apart images that differ only subtly.",
        epilog="Start with: subtlevision compare FOLDER",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary[0].upper() + summary[1:] + "."
        )

    compare = command("compare", "rank the methods that apply to your images, and write a report")
    _add_data_options(compare)
    compare.add_argument("--split", metavar="FILE", help="the split.csv of an earlier run")
    compare.add_argument("--folds", type=positive, metavar="N", help="default: 5")
    add_comparison_options(compare, "results")

    train = command("train", "fit one method and save it; images marked as test are left out")
    _add_data_options(train)
    train.add_argument(
        "--method", required=True, metavar="NAME", help="such as fv or best-classifier"
    )
    train.add_argument("--out", required=True, metavar="MODEL", help="the file to write")
    train.add_argument("--train-until", metavar="DATE", help="use only frames before this day")
    train.add_argument("--tune", action="store_true", help="choose C or the learning rate first")
    add_method_options(train)

    predict = command("predict", "print a CSV of predictions, scores and warnings")
    predict.add_argument("model", metavar="MODEL", help="a file from train, or from save()")
    predict.add_argument("images", nargs="+", metavar="IMAGES", help=_IMAGES)
    predict.add_argument("--camera", metavar="NAME", help="default: told from each image's folder")
    predict.add_argument("--adapt", metavar="DIR", help="unlabelled frames of a new camera")
    _add_skip_option(predict)
    add_store_options(predict, None)

    encode = command("encode", "write a row of features for each image to a .npy file of any size")
    encode.add_argument("images", nargs="+", metavar="IMAGES", help=_IMAGES)
    source = encode.add_mutually_exclusive_group()
    source.add_argument(
        "--method",
        default="fv",
        metavar="NAME",
        help="an encoder, fitted on these images (default: fv)",
    )
    source.add_argument("--model", metavar="MODEL", help="the encoder inside a saved model")
    encode.add_argument(
        "--out", required=True, metavar="FILE", help="FILE.images.csv lists the rows"
    )
    _add_skip_option(encode)
    add_method_options(encode)

    report = command("report", "merge runs on one split into one table")
    report.add_argument(
        "runs", nargs="+", metavar="RUN", help="output folders of compare or an experiment"
    )
    report.add_argument(
        "--format",
        choices=("markdown", "html", "latex"),
        help="default: by the ending of --out, else markdown",
    )
    report.add_argument("--out", metavar="FILE", help="default: standard output")

    cache = command("cache", "show the feature store's size, or shrink it")
    cache.add_argument("action", choices=("info", "prune"))
    cache.add_argument("--cache", metavar="DIR", default="cache", help="default: %(default)s")
    cache.add_argument(
        "--max-gb", type=float, metavar="GB", help="prune to this; 0 empties it (default: 20)"
    )
    return parser


def _dispatch(arguments: argparse.Namespace) -> int | None:
    from . import commands

    return getattr(commands, arguments.command)(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    return run(_dispatch, make_parser().parse_args(argv))
