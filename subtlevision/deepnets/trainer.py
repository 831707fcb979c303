"""The one training loop: seeded, resumable, and data-parallel under torchrun."""

import atexit
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn

from .._utils.parallel import in_threads, progress, thread_count
from ..store import FeatureStore
from .runtime import Runtime

_STEPS_BETWEEN_LOOKS = 20  # Reading the loss waits for a GPU, which then stands idle.
_CHECKPOINT_SHARE = 0.05  # of the time, at most, unless one takes under
_QUICK_CHECKPOINT = 0.25  # seconds


class DivergenceError(RuntimeError):
    """A loss that ran away."""


class Examples(NamedTuple):
    """What is trained on. A row is the indices of one image, or of a pair."""

    draw: Callable[[np.random.Generator], np.ndarray]  # an epoch's rows
    read: Callable[[np.ndarray, int], Any]  # rows and the epoch, to inputs
    losses: Callable[[nn.Module, Any, np.ndarray], Tensor]  # one for each row


@dataclass
class Trainer:
    """`rates` has one learning rate for each epoch; `key` must stand for all of the inputs."""

    runtime: Runtime
    optimizer: torch.optim.Optimizer
    rates: np.ndarray
    batch_size: int
    seed: int
    store: FeatureStore
    key: str | None

    def fit(self, model: nn.Module, examples: Examples) -> dict[str, Any]:
        """The trained `weights` as arrays, and the `history` of each epoch's mean loss."""
        rank, workers = join_workers(self.runtime)
        state = agreed(self.store.get(self.key)) or {"history": []}
        history = state["history"]
        if history:
            for name, parameter in model.named_parameters():
                parameter.data.copy_(torch.from_numpy(state["weights"][name]))
            self.optimizer.load_state_dict(_convert(state["optimizer"], np.ndarray, torch.tensor))
            for tensor, moments in self.optimizer.state.items():
                # Fused optimizers take it that moments are laid out as their parameter is.
                for name in moments.keys() - {"step"}:
                    moments[name] = torch.empty_like(tensor).copy_(moments[name])
        shared = model
        if workers > 1:
            shared = nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
        due = 0.0
        with progress("Training", len(self.rates) - len(history), "epoch") as bar:
            for epoch in range(len(history), len(self.rates)):
                history.append(self._epoch(shared, examples, epoch, rank, workers, bar))
                if not history[-1] <= 1e3 * max(history[0], 1):
                    raise _diverged(history[-1], epoch)
                if rank == 0 and epoch + 1 < len(self.rates) and time.monotonic() >= due:
                    due = self._checkpoint(model, history)
        state = _state(model, history)
        if rank == 0:
            self.store.put(self.key, state)
        return state

    def _checkpoint(self, model: nn.Module, history: list[float]) -> float:
        """Store what a resumed fit needs, and return the time at which to do so again."""
        start = time.monotonic()
        if self.store.path is not None:
            moments = _convert(self.optimizer.state_dict(), Tensor, _as_numpy)
            self.store.put(self.key, _state(model, history) | {"optimizer": moments})
        cost = time.monotonic() - start
        # On a GPU, writing a large network can take longer than an epoch.
        return start + (cost / _CHECKPOINT_SHARE if cost > _QUICK_CHECKPOINT else 0)

    def _epoch(
        self, model: nn.Module, examples: Examples, epoch: int, rank: int, workers: int, bar: Any
    ) -> float:
        for group in self.optimizer.param_groups:
            group["lr"] = float(self.rates[epoch]) * group["factor"]
        rows = examples.draw(np.random.default_rng([self.seed, epoch]))
        summed = torch.zeros((), device=self.runtime.device)
        batches = self._batches(rows, examples, epoch, rank, workers)
        for step, (inputs, share, weight, count) in enumerate(batches, 1):
            loss = examples.losses(model, inputs, share).sum() * weight
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            summed += loss.detach() * count
            bar.update(min(count / len(rows), bar.total - bar.n))
            if step % _STEPS_BETWEEN_LOOKS == 0:
                _finite_mean(summed, workers, epoch)
        return _finite_mean(summed, workers, epoch) / len(rows)

    def _batches(
        self, rows: np.ndarray, examples: Examples, epoch: int, rank: int, workers: int
    ) -> Iterator[tuple[Any, np.ndarray, float, int]]:
        def prepare(start: int) -> tuple[Any, np.ndarray, float, int]:
            batch = rows[start : start + self.batch_size]
            # Workers average their gradients, and one with no rows must still take part.
            share, weight = batch[rank::workers], workers / len(batch)
            if not len(share):
                share, weight = batch[:1], 0.0
            return examples.read(share, epoch), share, weight, len(batch)

        starts = range(0, len(rows), self.batch_size)
        return in_threads(prepare, starts, thread_count(self.runtime.readers))


def join_workers(runtime: Runtime) -> tuple[int, int]:
    """This process's rank, and how many there are under torchrun."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
        return 0, 1
    if not distributed.is_initialized():
        distributed.init_process_group(runtime.claim())
        atexit.register(distributed.destroy_process_group)
    return distributed.get_rank(), distributed.get_world_size()


def agreed(value: Any) -> Any:
    """The first worker's value, so that all of them take the same path."""
    values = [value]
    if distributed.is_available() and distributed.is_initialized():
        distributed.broadcast_object_list(values)
    return values[0]


def _finite_mean(loss: Tensor, workers: int, epoch: int) -> float:
    """The workers' mean of a loss."""
    summed = loss.clone()
    if workers > 1:
        distributed.all_reduce(summed)
    if not math.isfinite(mean := summed.item() / workers):
        raise _diverged(mean, epoch)
    return mean


def _state(model: nn.Module, history: list[float]) -> dict[str, Any]:
    weights = {name: _as_numpy(it) for name, it in model.named_parameters()}
    return {"history": history, "weights": weights}


def _diverged(loss: float, epoch: int) -> DivergenceError:
    return DivergenceError(
        f"Training diverged: the loss reached {loss:.3g} in epoch {epoch + 1}. Lower learning_rate."
    )


def _as_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().cpu().numpy()


def _convert(value: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _convert(entry, kind, convert) for name, entry in value.items()}
    return convert(value) if isinstance(value, kind) else value
