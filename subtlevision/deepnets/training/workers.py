"""The processes that torchrun starts."""

import atexit
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor, distributed

from ...images import Frame
from ...store import FeatureStore
from ..device import Runtime


class Workers(NamedTuple):
    """This process's rank, and how many processes share each batch."""

    rank: int = 0
    size: int = 1

    def agree(self, value: Any) -> Any:
        """The first worker's value, so that all of them take the same path."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def fill(self, store: FeatureStore, compute: Callable, frames: Sequence[Frame]) -> None:
        """Have each worker `compute` its share of the frames into the store, and wait for all."""
        if self.size == 1 or store.path is None:
            return
        if share := frames[self.rank :: self.size]:
            compute(share)
        distributed.barrier()

    def mean(self, value: Tensor) -> float:
        """The mean of each worker's value."""
        total = value.clone()
        if self.size > 1:
            distributed.all_reduce(total)
        return total.item() / self.size


def join_workers(runtime: Runtime) -> Workers:
    """Join the other processes, if torchrun started several."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
        return Workers()
    if not distributed.is_initialized():
        distributed.init_process_group(runtime.claim())
        atexit.register(distributed.destroy_process_group)
    return Workers(distributed.get_rank(), distributed.get_world_size())
