"""Large JPEGs, decoded once at a reduced scale for all the methods and folds of a run."""

import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import psutil

from .frame import Frame

_MEMORY_SHARE = 0.2  # of what is free at the start


class SharedDecodes:
    """Holds pixels while any run is inside `during_run`, until its room is used up.

    Nothing is evicted: a run goes round its images, so the oldest would be needed next.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs = 0
        self._room = 0.0
        self._by_path: dict[str | None, dict[Hashable, np.ndarray]] = {}

    @contextmanager
    def during_run(self) -> Iterator[None]:
        """A context, or a decorator, for as long as decodes are worth keeping."""
        with self._lock:
            if not self._runs:
                self._room = _MEMORY_SHARE * psutil.virtual_memory().available
            self._runs += 1
        try:
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if not self._runs:
                    self._room = 0
                    self._by_path.clear()

    def fetch(self, path: str, form: Hashable, decode: Callable[[], np.ndarray]) -> np.ndarray:
        """A copy of the file's pixels in some form, which are decoded unless they are held."""
        key = form, os.stat(path).st_ctime_ns
        held = self._by_path.get(path, {}).get(key)
        if held is not None:
            return held.copy()
        pixels = decode()
        with self._lock:
            if pixels.nbytes <= self._room:
                self._room -= pixels.nbytes
                self._by_path.setdefault(path, {})[key] = pixels.copy()
        return pixels

    def forget(self, frames: Iterable[Frame]) -> None:
        """Make these images cost what new ones do."""
        with self._lock:
            for frame in frames:
                held = self._by_path.pop(frame.path, {})
                self._room += sum(pixels.nbytes for pixels in held.values())


shared_decodes = SharedDecodes()
