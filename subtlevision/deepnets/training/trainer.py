"""The one training loop: seeded, resumable, and data-parallel under torchrun."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..._utils.parallel import in_threads, progress
from ...store import FeatureStore
from ..device import Runtime
from .objectives import Objective
from .workers import Workers, join_workers

_STEPS_BETWEEN_LOOKS = 20  # Reading the loss waits for a GPU, which then stands idle.
_CHECKPOINT_SHARE = 0.05  # of the time, at most, unless one takes under
_QUICK_CHECKPOINT = 0.25  # seconds
_RUNAWAY = 1e3  # times the first epoch's loss

type Reader = Callable[[np.ndarray, int], Any]  # from images' indices and the epoch to an input


class DivergenceError(RuntimeError):
    """A loss that ran away."""


class Trained(NamedTuple):
    """A model's weights by name, and each epoch's mean loss."""

    weights: dict[str, np.ndarray]
    history: list[float]

    def under(self, module: str) -> dict[str, np.ndarray]:
        """The weights of one of the model's modules, by their names within it."""
        prefix = f"{module}."
        names = [name for name in self.weights if name.startswith(prefix)]
        return {name.removeprefix(prefix): self.weights[name] for name in names}


class _Batch(NamedTuple):
    inputs: Any
    rows: np.ndarray  # this worker's share
    weight: float  # of each row's loss
    total_rows: int  # of all the workers


@dataclass
class Trainer:
    """`rates` has one learning rate for each epoch; `key` must stand for all of the inputs.

    Each of the optimizer's groups has a "factor" on the rate.
    """

    runtime: Runtime
    rates: np.ndarray
    batch_size: int
    seed: int
    store: FeatureStore
    key: str | None

    @cached_property
    def workers(self) -> Workers:
        return join_workers(self.runtime)

    def finished(self) -> Trained | None:
        """The result, if the store has it."""
        state = self.workers.agree(self.store.get(self.key))
        if state is None or "optimizer" in state:
            return None
        return Trained(state["weights"], list(state["history"]))

    def fit(
        self, model: nn.Module, optimizer: torch.optim.Optimizer, objective: Objective, read: Reader
    ) -> Trained:
        """Train from the last checkpoint, or from the start, and store the result."""
        history = self._resume(model, optimizer)
        shared = model
        if self.workers.size > 1:
            shared = nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
        is_first_worker = self.workers.rank == 0
        checkpoint_due = 0.0
        epochs = range(len(history), len(self.rates))
        with progress("Training", len(epochs), "epoch") as bar, self.runtime.without_tf32():
            for epoch in epochs:
                history.append(self._epoch(epoch, shared, optimizer, objective, read, bar))
                if history[-1] > _RUNAWAY * max(history[0], 1):
                    raise _diverged(history[-1], epoch)
                if is_first_worker and epoch != epochs[-1] and time.monotonic() >= checkpoint_due:
                    checkpoint_due = self._checkpoint(model, optimizer, history)
        trained = _snapshot(model, history)
        if is_first_worker:
            self.store.put(self.key, trained._asdict())
        return trained

    def _resume(self, model: nn.Module, optimizer: torch.optim.Optimizer) -> list[float]:
        """Load any checkpoint, and return the losses of the epochs that it holds."""
        state = self.workers.agree(self.store.get(self.key))
        if state is None:
            return []
        for name, parameter in model.named_parameters():
            parameter.data.copy_(torch.tensor(state["weights"][name]))
        if "optimizer" in state:  # Another process may have finished meanwhile.
            optimizer.load_state_dict(_convert(state["optimizer"], np.ndarray, torch.tensor))
        for weights, moments in optimizer.state.items():
            # Fused optimizers take it that moments are laid out as their parameter is.
            for name in moments.keys() - {"step"}:
                moments[name] = torch.empty_like(weights).copy_(moments[name])
        return list(state["history"])

    def _checkpoint(
        self, model: nn.Module, optimizer: torch.optim.Optimizer, history: list[float]
    ) -> float:
        """Store what a resumed fit needs, and return the time at which to do so again."""
        start = time.monotonic()
        if self.store.path is not None and self.key is not None:
            moments = _convert(optimizer.state_dict(), Tensor, _as_numpy)
            self.store.put(self.key, _snapshot(model, history)._asdict() | {"optimizer": moments})
        cost = time.monotonic() - start
        # On a GPU, writing a large network can take longer than an epoch.
        return start + (cost / _CHECKPOINT_SHARE if cost > _QUICK_CHECKPOINT else 0)

    def _epoch(
        self,
        epoch: int,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        objective: Objective,
        read: Reader,
        bar: tqdm,
    ) -> float:
        for group in optimizer.param_groups:
            group["lr"] = float(self.rates[epoch]) * group["factor"]
        rows = objective.draw(np.random.default_rng([self.seed, epoch]))
        total = torch.zeros((), device=self.runtime.device)
        for step, batch in enumerate(self._batches(rows, read, epoch), start=1):
            loss = objective.losses(model(batch.inputs), batch.rows).sum() * batch.weight
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach() * batch.total_rows
            bar.update(min(batch.total_rows / len(rows), bar.total - bar.n))
            if step % _STEPS_BETWEEN_LOOKS == 0:
                self._finite_mean(total, epoch)
        return self._finite_mean(total, epoch) / len(rows)

    def _batches(self, rows: np.ndarray, read: Reader, epoch: int) -> Iterator[_Batch]:
        workers = self.workers

        def prepare(start: int) -> _Batch:
            batch = rows[start : start + self.batch_size]
            share = batch[workers.rank :: workers.size]
            weight = workers.size / len(batch)  # Workers average their gradients.
            if not len(share):  # A worker with no rows must still take part.
                share = batch[:1]
                weight = 0.0
            return _Batch(read(share.T.ravel(), epoch), share, weight, len(batch))

        starts = range(0, len(rows), self.batch_size)
        return in_threads(prepare, starts, self.runtime.readers)

    def _finite_mean(self, loss: Tensor, epoch: int) -> float:
        mean = self.workers.mean(loss)
        if not math.isfinite(mean):
            raise _diverged(mean, epoch)
        return mean


def _snapshot(model: nn.Module, history: list[float]) -> Trained:
    weights = {name: _as_numpy(parameter) for name, parameter in model.named_parameters()}
    return Trained(weights, history)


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
