"""`subtlevision cache`."""

import math
from argparse import Namespace

from ..store import FeatureStore

_GB = 10**9


def main(arguments: Namespace) -> None:
    """Show the store's size, after any pruning."""
    store = FeatureStore(arguments.cache)
    limit = arguments.max_gb
    if limit is not None and not 0 <= limit < math.inf:
        raise ValueError(f"--max-gb must be 0 or more, not {limit}.")
    if not store.exists():
        print(f"{store.path} holds no feature store: 0 entries, and nothing to prune.")
        return
    if arguments.action == "prune":
        store.prune(None if limit is None else int(limit * _GB))
    info = store.info()
    size = f"{info['bytes'] / _GB:.2f} GB of at most {store.max_bytes / _GB:.0f}"
    print(f"{store.path}: {info['entries']:,} entries, {size}")
