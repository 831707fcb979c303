"""Running batches on a Dask cluster, with the fitted model sent once per worker."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from distributed import WorkerPlugin, get_worker
from joblib import Parallel, delayed, parallel_config


class _Resident(WorkerPlugin):
    """Holds a function on every worker. Unlike scattered data, it outlives a worker's death."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function


def _run(name: str, batch: Any) -> Any:
    with parallel_config(backend="sequential", nesting_level=1):
        return get_worker().plugins[name].function(batch)


def on_cluster(
    client: Any, function: Callable[[Any], Any], batches: Sequence[Any]
) -> Iterator[Any]:
    """`map` in order, through joblib's Dask back end."""
    name = f"subtlevision-{uuid.uuid4().hex}"
    client.register_plugin(_Resident(function), name=name)
    try:
        # joblib scatters large arguments, which die with their worker; it leaves a partial alone.
        tasks = (delayed(partial(_run, name, batch))() for batch in batches)
        yield from Parallel(n_jobs=-1, return_as="generator")(tasks)
    finally:
        client.unregister_worker_plugin(name)
