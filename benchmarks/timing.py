"""How a case is measured."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from unittest.mock import patch

import psutil

_LONG = 1.0  # seconds: a call this long is timed once


def every_core():
    """A context that lifts the limit of one thread, for us and for the commands that we start."""
    return patch.dict(os.environ, OMP_NUM_THREADS=str(os.cpu_count()))


def peak_memory(function: Callable, is_command: bool = False) -> tuple[float, float]:
    """The seconds that a call takes, and how far it raises resident memory, in MB."""
    process = psutil.Process()
    done = threading.Event()
    levels = [0 if is_command else process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            with suppress(psutil.NoSuchProcess):
                watched = process.children() if is_command else [process]
                # Until it has started its command, a child shows its parent's memory.
                own = [it for it in watched if not is_command or it.cmdline() != process.cmdline()]
                levels.append(sum(it.memory_info().rss for it in own))

    watcher = threading.Thread(target=watch)
    watcher.start()
    seconds = _timed(function)
    done.set()
    watcher.join()
    return seconds, (max(levels) - levels[0]) / 1e6


def _timed(function: Callable) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def _shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


@dataclass
class Case:
    """Contenders take turns, and each keeps its best time. `note` reports on their results."""

    name: str
    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    floor: Callable | None = None
    note: Callable[[], str] | None = None
    is_command: bool = False  # Ours runs in a process of its own.
    is_repeated: bool = False  # Even a long call takes its best of several.

    def row(self) -> str:
        contenders = {"ours": self.ours, **self.peers}
        if self.floor:
            contenders["floor"] = self.floor
        first, peak = peak_memory(self.ours, self.is_command)
        best = {name: first if name == "ours" else _timed(it) for name, it in contenders.items()}
        for _ in range(3):
            for name, function in contenders.items():
                if best[name] < _LONG or self.is_repeated:
                    repeats = min(30, int(0.15 / best[name]) + 1)
                    best[name] = min(best[name], *(_timed(function) for _ in range(repeats)))
        peers = [
            f"{name} {_shown(best[name])} (**{best[name] / best['ours']:.2f}x**)"
            for name in self.peers
        ]
        if self.note:
            peers.append(self.note())
        floor = _shown(best["floor"]) if self.floor else ""
        return (
            f"| {self.name} | {_shown(best['ours'])} | {peak:.0f} | {'; '.join(peers)} | {floor} |"
        )
