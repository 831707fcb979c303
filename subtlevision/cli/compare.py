"""`subtlevision compare`."""

from argparse import Namespace
from pathlib import Path

from ..datasets import Dataset
from ..evaluation import Split
from ..evaluation.splits import read_split
from ..evaluation.splitting import choose_split, search, with_look_alikes
from ..images import shared_decodes
from ..methods import Method, all_methods, default_methods
from ..methods.costs import estimate_cost
from ..reporting.folder import RunFolder
from .comparing import chosen_methods, finish, run_comparison
from .console import say
from .reading import read_data

_FITS_TO_TUNE = 7  # Three values on three folds of two thirds, and then the fit itself.


@shared_decodes.during_run()
def main(arguments: Namespace) -> int:
    """Rank methods on the data."""
    data, previews = read_data(arguments)
    folder = RunFolder(arguments.out, data.files, arguments.split)
    methods = chosen_methods(arguments, data.task, default_methods(data), all_methods(data))
    split = _split(arguments, data)
    say("\n".join([f"Split: {split.description}.", *split.notes]))
    named = [each for each in methods.values() if isinstance(each, Method) and each.is_installed]
    repeats = arguments.seeds * (_FITS_TO_TUNE if arguments.tune else 1)
    fits = [train for train, _ in split.folds] * repeats
    say(estimate_cost(named, data, previews.shapes, fits, arguments.profile))
    result = run_comparison(
        arguments,
        methods,
        data,
        split,
        title=f"Comparison on {_name(Path(arguments.data))}",
        out=folder,
        diagnose=not arguments.scores_only,
    )
    return finish(result, arguments)


def _split(arguments: Namespace, data: Dataset) -> Split:
    if arguments.split:
        return with_look_alikes(read_split(arguments.split, data), search(data, arguments.cache))
    return choose_split(data, arguments.folds, arguments.cache)


def _name(path: Path) -> str:
    """A folder's own name, also for "."; a table's with its folder's, since many are labels.csv."""
    path = path.resolve()
    return f"{path.parent.name}/{path.name}" if path.is_file() else path.name
