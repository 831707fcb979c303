"""`report` and `cache`: the commands that read no images."""

from argparse import Namespace
from pathlib import Path

from .._utils.files import write_text
from ..evaluation.ranking import merge
from ..store import FeatureStore

_FORMATS = {".html": "html", ".htm": "html", ".tex": "latex"}


def report(arguments: Namespace) -> None:
    from ..evaluation.report import render

    ranking = merge(arguments.runs)
    form = arguments.format or _FORMATS.get(Path(arguments.out or "").suffix.lower(), "markdown")
    text = render(ranking) if form == "html" else getattr(ranking, form)()
    if arguments.out:
        write_text(arguments.out, text)
    else:
        print(text, end="")


def cache(arguments: Namespace) -> None:
    store, limit = FeatureStore(arguments.cache), arguments.max_gb
    if limit is not None and not 0 <= limit < float("inf"):
        raise ValueError(f"--max-gb must be 0 or more, not {limit}.")
    if arguments.action == "prune":
        store.prune(None if limit is None else int(limit * 1e9))
    info = store.info()
    size = f"{info['bytes'] / 1e9:.2f} GB of at most {store.max_bytes / 1e9:.0f}"
    print(f"{store.path}: {info['entries']:,} entries, {size}")
