"""The feature store: fitted state and one row per image, on disk, keyed by content."""

import math
import os
import pickle
import shutil
import tempfile
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
import psutil
import xxhash
from sklearn.base import BaseEstimator

from ._utils.parallel import map_batches
from .images import Frame, image_key, pixel_key

# Raise this with any change that alters stored results.
ALGORITHM_VERSION = 3
DEFAULT_MAX_BYTES = 20 * 10**9
DISK_RESERVE = 10**9

Value = TypeVar("Value")
Compute = Callable[[Sequence[Frame]], Any]


def make_key(*parts: Any) -> str | None:
    """A stable digest of plain data and arrays; None if the first part is, for "do not store"."""
    if parts[0] is None:
        return None
    return xxhash.xxh3_128_hexdigest(ascii(_plain((ALGORITHM_VERSION, parts))).encode())


def settings_of(estimator: BaseEstimator, ignore: Collection[str] = ()) -> list[Any]:
    """An estimator's class and parameters for `make_key`, less those that change no result."""
    kind = type(estimator)
    settings = estimator.get_params(deep=False)
    for name in ("store", "n_jobs", *ignore):
        settings.pop(name, None)
    return [kind.__module__, kind.__qualname__, settings]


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

    Parameters
    ----------
    path : folder, made on first use; None stores nothing
    max_bytes : past this size the least recently used entries go
    """

    def __init__(self, path: str | os.PathLike | None, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self.path = None if path is None else Path(path).expanduser().absolute()
        self.max_bytes = max_bytes

    def __repr__(self) -> str:
        return f"FeatureStore({self.path and str(self.path)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.max_bytes)

    @cached_property
    def _memory(self) -> joblib.Memory:
        # Entries go to the back end by our own keys: a cached function would lose them all
        # whenever its source changed. Our subfolder keeps pruning away from other files.
        assert self.path is not None
        return joblib.Memory(self.path / "entries", verbose=0)

    def get(self, key: str | None) -> Any:
        """The stored value, or None if it is absent or damaged."""
        if self.path is None or key is None:
            return None
        try:
            sealed = self._memory.store_backend.load_item(_address(key), verbose=0)
            checksum, payload = sealed[:16], memoryview(sealed)[16:]
            intact = checksum == _checksum(key, payload)
            return pickle.loads(payload) if intact else None
        except Exception:  # Damage can raise anything; the entry is then computed again.
            return None

    def put(self, key: str | None, value: Any) -> None:
        """Store a value, if there is room. Work goes on without it otherwise."""
        if self.path is None or key is None:
            return
        payload = pickle.dumps(value, protocol=5)
        try:
            backend = self._memory.store_backend
            if shutil.disk_usage(self.path).free < DISK_RESERVE + len(payload):
                raise OSError("the disk is nearly full")
        except OSError as error:
            warnings.warn(f"Nothing more is stored in {self.path}: {error}.", stacklevel=1)
            return
        backend.dump_item(_address(key), _checksum(key, payload) + payload, verbose=0)
        # Keys are uniform, so this looks at the size once per 1% of the cap written, however
        # many processes write, with no ledger to share.
        if int(key[-8:], 16) / 16**8 < 100 * len(payload) / max(self.max_bytes, 1):
            self.prune(int(0.9 * self.max_bytes))

    def discard(self, key: str | None) -> None:
        if self.path is not None and key is not None and self.path.is_dir():
            self._memory.store_backend.clear_item(_address(key))

    def fetch(self, key: str | None, compute: Callable[[], Value]) -> Value:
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
        rows, filled = None, 0
        task = partial(self._batch_rows, key, compute)
        for batch in map_batches(task, frames, label, n_jobs, batch_size):
            if rows is None:
                rows = allocate((len(frames), *batch[0].shape), batch[0].dtype)
            for row in batch:
                rows[filled] = row
                filled += 1
        assert rows is not None
        return rows

    def _batch_rows(self, key: str | None, compute: Compute, frames: Sequence[Frame]) -> Any:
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
        exists = self.path is not None and self.path.is_dir()
        items = self._memory.store_backend.get_items() if exists else []
        return {"entries": len(items), "bytes": sum(item.size for item in items)}

    def prune(self, max_bytes: int | None = None) -> None:
        """Delete the least recently used entries down to a size, by default the cap."""
        if self.path is not None and self.path.is_dir():
            self._memory.reduce_size(self.max_bytes if max_bytes is None else max_bytes)


StoreLike = FeatureStore | str | os.PathLike | None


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


def _address(key: str) -> list[str]:
    return [key[:2], key]


def _checksum(key: str, payload: Any) -> bytes:
    return xxhash.xxh3_128_digest(payload, seed=int(key[:16], 16))
