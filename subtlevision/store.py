"""The feature store: fitted state and one row per image, on disk, keyed by content."""

import math
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import xxhash
from sklearn.base import BaseEstimator

from ._utils.entries import EntryFolder, serialise
from ._utils.parallel import map_batches
from .images import Frame, image_key, pixel_key

# Raise this with any change that alters stored results.
ALGORITHM_VERSION = 4
DEFAULT_MAX_BYTES = 20 * 10**9
DISK_RESERVE = 10**9
_LOOKS_PER_CAP = 100  # How often the size is measured while a whole cap's worth is written.
_FULLNESS_AFTER_PRUNING = 0.9

type Compute = Callable[[Sequence[Frame]], Any]


def make_key(*parts: Any) -> str | None:
    """The store's key for plain data and arrays; None if the first part is, for "do not store"."""
    if parts[0] is None:
        return None
    return digest(ALGORITHM_VERSION, parts)


def digest(*parts: Any) -> str:
    """A digest of plain data and arrays, which unlike a key is the same in every release."""
    return xxhash.xxh3_128_hexdigest(ascii(_plain(parts)).encode())


def settings_of(estimator: BaseEstimator, ignore: Collection[str] = ()) -> list[Any]:
    """An estimator's class and parameters for `make_key`, less those that change no result."""
    kind = type(estimator)
    settings = estimator.get_params(deep=False)
    for name in ("store", "n_jobs", *ignore):
        settings.pop(name, None)
    return [kind.__module__, kind.__qualname__, settings]


def estimator_key(
    estimator: BaseEstimator, *parts: Any, ignore: Collection[str] = ()
) -> str | None:
    """`make_key` of `parts` and an estimator's settings; None if a setting is no plain data."""
    try:
        settings = _plain(settings_of(estimator, ignore))
    except TypeError:
        return None
    return make_key(*parts, settings)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _plain(value.tolist()) if value.dtype == object else pixel_key(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return sorted((repr(_plain(name)), _plain(entry)) for name, entry in value.items())
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"A {type(value).__name__} cannot be part of a store key.")


class FeatureStore:
    """A cache of codebooks, trained networks and feature rows that processes can share.

    It holds arrays and plain values alone, so reading it runs no code.

    Parameters
    ----------
    path : path or None
        A folder, which is made on first use. None stores nothing.
    max_bytes : int, default=20 * 10**9
        Past this size the least recently used entries go.

    Examples
    --------
    >>> FeatureStore(None).fetch(make_key("answer"), lambda: 42)
    42
    """

    def __init__(self, path: str | os.PathLike | None, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self.path = None if path is None else Path(path).expanduser().absolute()
        self.max_bytes = max_bytes
        self._entries = None if self.path is None else EntryFolder(self.path / "subtlevision-store")

    def __repr__(self) -> str:
        return f"FeatureStore({self.path and str(self.path)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.max_bytes)

    def exists(self) -> bool:
        """Whether the folder is marked as a store, as it is from the first entry on."""
        return self._entries is not None and self._entries.is_marked()

    def get(self, key: str | None) -> Any:
        """The value under a key from `make_key`, or None if it is absent or damaged."""
        if self._entries is None or key is None:
            return None
        return self._entries.read(key)

    def put(self, key: str | None, value: Any) -> None:
        """Store arrays, numbers and text, in any lists, tuples and dicts.

        Where there is no room, work goes on without storing.
        """
        if self._entries is None or key is None:
            return
        payload = serialise(value)
        try:
            self._entries.create()
            if shutil.disk_usage(self._entries.path).free < DISK_RESERVE + len(payload):
                raise OSError("the disk is nearly full")
            self._entries.write(key, payload)
        except FileNotFoundError:  # Another process has cleared the store meanwhile.
            return
        except OSError as error:
            reason = error.strerror or error
            warnings.warn(f"Nothing more is stored in {self.path}: {reason}.", stacklevel=1)
            return
        # Keys are uniform, so this looks at the size once per 1% of the cap written, however
        # many processes write, with no ledger to share.
        draw = int(key[-8:], 16) / 16**8
        if draw * self.max_bytes < _LOOKS_PER_CAP * len(payload):
            self.prune(int(_FULLNESS_AFTER_PRUNING * self.max_bytes))

    def discard(self, key: str | None) -> None:
        """Delete the entry under a key, if there is one."""
        if self._entries is not None and key is not None:
            self._entries.delete(key)

    def fetch[Value](self, key: str | None, compute: Callable[[], Value]) -> Value:
        """The stored value, computed and stored first if need be."""
        value = self.get(key)
        if value is None:
            value = compute()
            self.put(key, value)
        return value

    def rows(
        self,
        key: str | None,
        frames: Sequence[Frame],
        compute: Compute,
        label: str,
        n_jobs: int | None = None,
        batch_size: int | None = None,
        allocate: Callable[[tuple[int, ...], Any], np.ndarray] = np.empty,
    ) -> np.ndarray:
        """One row per frame. `compute` gets batches of those not yet stored under `key`."""
        rows = None
        task = partial(self.batch_rows, key, compute)
        batches = map_batches(task, frames, label, n_jobs, batch_size)
        for index, row in enumerate(chain.from_iterable(batches)):
            if rows is None:
                rows = allocate((len(frames), *row.shape), row.dtype)
            rows[index] = row
        assert rows is not None
        return rows

    def batch_rows(self, key: str | None, compute: Compute, frames: Sequence[Frame]) -> Any:
        """`rows` for one batch, in this thread."""
        if self.path is None or key is None:
            return compute(frames)
        keys = [xxhash.xxh3_128_hexdigest((key + image_key(frame)).encode()) for frame in frames]
        rows = [self.get(row_key) for row_key in keys]
        missing = [index for index, row in enumerate(rows) if row is None]
        if missing:
            for index, row in zip(missing, compute([frames[index] for index in missing])):
                rows[index] = row
                self.put(keys[index], row)
        return rows

    def info(self) -> dict[str, int]:
        """The number of `entries` and their `bytes`."""
        sizes = [entry.size for entry in self._entries or ()]
        return {"entries": len(sizes), "bytes": sum(sizes)}

    def prune(self, max_bytes: int | None = None) -> None:
        """Delete the least recently used entries down to a size, by default the cap.

        No other file is touched, and nothing in a folder that is not marked as a store.
        """
        entries = sorted(self._entries or ())
        limit = self.max_bytes if max_bytes is None else max_bytes
        excess = sum(entry.size for entry in entries) - limit
        for entry in entries:
            if excess <= 0:
                break
            with suppress(FileNotFoundError, PermissionError):  # It is gone, or open on Windows.
                os.unlink(entry.path)
            excess -= entry.size


type StoreLike = FeatureStore | str | os.PathLike | None


def as_store(store: StoreLike) -> FeatureStore:
    return store if isinstance(store, FeatureStore) else FeatureStore(store)


def allocate_lean(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """`np.empty`, or a temporary file for an array that would take over half of the free memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < psutil.virtual_memory().available / 2:
        return np.empty(shape, dtype)
    if size + DISK_RESERVE > shutil.disk_usage(tempfile.gettempdir()).free:
        raise MemoryError(
            f"{size / 1e9:.0f} GB of activations fit neither memory nor the temporary folder: use "
            "fewer images, a smaller size, or freeze_below=None."
        )
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)
