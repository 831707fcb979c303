"""Spreading work over threads, or over a Dask cluster through joblib, with progress."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits
from tqdm import tqdm

_pool_thread = threading.local()
_blas_lock = threading.RLock()  # The limit is the whole process's.


def _is_nested() -> bool:
    return hasattr(_pool_thread, "busy") or bool(get_active_backend()[0].nesting_level)


def thread_count(n_jobs: int | None = None) -> int:
    """How many threads to use. None takes what this process is allowed."""
    if n_jobs is not None:
        if n_jobs == 0:
            raise ValueError("n_jobs cannot be 0: use 1 for one thread, or None for every core.")
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    if threading.current_thread() is not threading.main_thread() and _is_nested():
        return 1
    return process_threads()


def process_threads() -> int:
    """How many threads this whole process may use."""
    # joblib gives each worker process its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(joblib.cpu_count(), int(share))) if share.isdigit() else joblib.cpu_count()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make BLAS and LAPACK round alike, however many threads the process has."""
    with _blas_lock, threadpool_limits(limits=1, user_api="blas"):
        yield


def is_first_process() -> bool:
    """Under torchrun, only this process writes results."""
    return int(os.environ.get("RANK", 0)) == 0


def progress(label: str, total: int | None, unit: str = "image") -> tqdm:
    """A bar on standard error that appears only once work has proved long."""
    on_screen = sys.stderr is not None and sys.stderr.isatty()
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=unit == "epoch",  # Epochs advance by fractions.
        delay=2 if on_screen else 10,
        mininterval=0.2 if on_screen else 10,
        leave=False,
        disable=os.environ.get("SUBTLEVISION_PROGRESS") == "0" or _is_nested(),
    )


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map` in order, with few results waiting, so that memory stays flat."""
    if threads <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_pool_thread, "busy", True))
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_batches[Item, Result](
    function: Callable[[Sequence[Item]], Result],
    items: Sequence[Item],
    label: str,
    n_jobs: int | None = None,
    batch_size: int | None = None,
) -> Iterator[Result]:
    """Apply `function` to consecutive batches, on the cluster if joblib's back end is Dask.

    By default a batch has 8 items, or fewer if that keeps the threads evenly busy.
    """
    threads = 1 if len(items) == 1 else thread_count(n_jobs)
    size = batch_size or (8 if threads == 1 else max(1, min(8, len(items) // (8 * threads))))
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    client = getattr(get_active_backend()[0], "client", None)
    if client is not None and not _is_nested():
        from .cluster import on_cluster

        results = on_cluster(client, function, batches)
    elif len(batches) == 1:  # A bar would cost as much as a small image does.
        yield function(items)
        return
    else:
        results = in_threads(function, batches, threads)
    with progress(label, len(items)) as bar:
        for result, batch in zip(results, batches, strict=True):
            bar.update(len(batch))
            yield result


def map_each[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], label: str, n_jobs: int | None = None
) -> list[Result]:
    """`map_batches` for a function of one item."""

    def each(batch: Sequence[Any]) -> list[Result]:
        return [function(item) for item in batch]

    return [result for batch in map_batches(each, items, label, n_jobs) for result in batch]
