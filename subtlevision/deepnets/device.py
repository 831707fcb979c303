"""The device and the precision. No other module knows which they are."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import joblib
import numpy as np
import torch
from torch import Tensor, nn

from .._utils.parallel import thread_count
from .._utils.validation import check_choice

# cuDNN plans each convolution anew in every thread, so frozen passes all start from this one.
# So does linear algebra: two threads that load its library at once crash.
_LAUNCHER = ThreadPoolExecutor(1)
# Two threads that use MPS at once kill the process (pytorch issue 197805).
_MPS_LOCK = threading.RLock()
_FEWEST_READERS = 2  # One would prepare no batch while the GPU works.
_LARGEST_HALF = 65504.0
_LARGEST_BATCH = 64


class Runtime(NamedTuple):
    device: torch.device
    dtype: torch.dtype

    @property
    def name(self) -> str:
        """For store keys and reports."""
        return f"{self.device.type} {str(self.dtype).removeprefix('torch.')}"

    @property
    def readers(self) -> int:
        """`n_jobs` for the threads that prepare batches. On a CPU the network needs the cores."""
        if self.device.type != "cuda":
            return 1
        if processes := int(os.environ.get("LOCAL_WORLD_SIZE", 0)):
            # torchrun sets OMP_NUM_THREADS to 1, however many cores there are.
            return max(_FEWEST_READERS, joblib.cpu_count() // processes)
        return max(_FEWEST_READERS, thread_count())

    def batch_size(self, side: int, has_large_maps: bool) -> int:
        """Images for one frozen pass: few on a CPU, where they then stay in the cache."""
        at_224 = 32
        if self.device.type == "cpu":
            at_224 = 2 if has_large_maps else 8
        return max(1, min(_LARGEST_BATCH, at_224 * 224**2 // side**2))

    def infer(self, network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        """A frozen pass. Any thread may ask for one."""

        def run() -> Tensor:
            with torch.no_grad(), self.autocast(), self.without_tf32():
                return network(inputs)

        return self.launch(run)

    def launch(self, work: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Do work that CUDA must get from one thread alone."""
        if self.device.type != "cuda":
            return work(*inputs)
        return _LAUNCHER.submit(work, *inputs).result()

    @contextmanager
    def side_by_side(self, jobs: int) -> Iterator[int]:
        """`n_jobs` for passes of one image each. A CPU gives a core to each, not all to every."""
        threads = thread_count()
        # torch's number of threads is the whole process's, so only one thread may change it.
        is_main = threading.current_thread() is threading.main_thread()
        if self.device.type != "cpu" or not is_main or not 1 < threads <= jobs:
            yield self.readers
            return
        before = torch.get_num_threads()
        torch.set_num_threads(1)  # New threads take this number.
        try:
            yield threads
        finally:
            torch.set_num_threads(before)

    def claim(self) -> str:
        """Take this device for one of several workers, and name the back end that joins them."""
        if self.device.type == "mps":
            raise ValueError('Several processes cannot train on MPS: pass device="cpu".')
        if self.device.type != "cuda":
            return "gloo"
        torch.cuda.set_device(self.device)
        return "nccl"

    def exclusive(self) -> AbstractContextManager:
        """Keep other threads off a device that can serve only one."""
        return _MPS_LOCK if self.device.type == "mps" else nullcontext()

    def autocast(self) -> AbstractContextManager:
        if self.dtype == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self.dtype)

    def without_tf32(self) -> AbstractContextManager:
        """By default cuDNN keeps only 10 bits of a float32 in its convolutions."""
        if self.device.type != "cuda" or self.dtype != torch.float32:
            return nullcontext()
        cudnn = torch.backends.cudnn
        return cudnn.flags(
            enabled=cudnn.enabled,
            benchmark=cudnn.benchmark,
            deterministic=cudnn.deterministic,
            allow_tf32=False,
        )

    @property
    def _layout(self) -> torch.memory_format:
        # On MPS, batch normalisation's channels-last gradients are wrong (pytorch issue 175189).
        return torch.contiguous_format if self.device.type == "mps" else torch.channels_last

    def place(self, module: nn.Module, frozen: bool = False) -> nn.Module:
        """Move a module here, in eval mode: no network here uses dropout or batch statistics."""
        module = module.eval().to(self.device)
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                # Weights that never change are cast once, not for each batch.
                dtype = self.dtype if frozen else torch.float32
                layer.to(dtype=dtype, memory_format=self._layout)  # type: ignore[call-overload]
        return module.requires_grad_(not frozen)

    def tensor(self, values: np.ndarray) -> Tensor:
        """An array on the device. Images and maps, (n, h, w, c) in arrays, become (n, c, h, w)."""
        tensor = on_device(values, self.device)
        tensor = tensor.float() if tensor.dtype == torch.float16 else tensor
        if tensor.ndim != 4:
            return tensor
        return tensor.permute(0, 3, 1, 2).contiguous(memory_format=self._layout)


def on_device(values: Any, device: torch.device) -> Tensor:
    """An array or a list as a tensor, doubles as float32, with no wait for a GPU's queued work."""
    array = np.asarray(values)
    dtype = np.float32 if array.dtype == np.float64 else array.dtype
    tensor = torch.from_numpy(np.require(array, dtype, requirements=["C", "W"]))
    if device.type != "cuda":
        return tensor.to(device)
    pinned = torch.empty_like(tensor, pin_memory=True)
    pinned.numpy()[...] = tensor.numpy()  # torch's own copy would start a thread for each core.
    return pinned.to(device, non_blocking=True)


def as_array(tensor: Tensor, dtype: torch.dtype = torch.float32) -> np.ndarray:
    """The reverse of `Runtime.tensor`."""
    tensor = tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor
    return tensor.detach().to(dtype).contiguous().cpu().numpy()


def as_halves(tensor: Tensor) -> np.ndarray:
    """`as_array` in float16, with what would overflow kept finite."""
    return as_array(tensor.half().clamp(-_LARGEST_HALF, _LARGEST_HALF), torch.float16)


def check_device(device: str) -> None:
    """Refuse to fit on a device that this machine lacks."""
    if not _is_present(device):
        raise ValueError(
            f"There is no device {device!r} here, or this build of torch cannot use it. "
            'Pass device="auto" for the best at hand.'
        )


def choose_runtime(device: str = "auto", precision: str = "auto") -> Runtime:
    """The best device at hand, and bfloat16 where it has instructions for it.

    A model that was fitted on a GPU goes on working where that one is absent.
    """
    check_choice("precision", precision, ("auto", "float32", "bfloat16"))
    if device == "auto" or not _is_present(device):
        is_alone = int(os.environ.get("WORLD_SIZE", 1)) == 1  # gloo takes no MPS tensors.
        device = next(filter(_is_present, ("cuda", "mps", "cpu") if is_alone else ("cuda", "cpu")))
    if device == "cuda":
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    chosen = torch.device(device)
    if precision == "auto":
        precision = "bfloat16" if _has_bfloat16(chosen.type) else "float32"
    return Runtime(chosen, torch.bfloat16 if precision == "bfloat16" else torch.float32)


def _is_present(device: str) -> bool:
    kind, _, number = str(device).partition(":")
    check_choice("device", kind, ("auto", "cpu", "cuda", "mps"))
    if number and not number.isdigit():
        raise ValueError(f'device must look like "cuda" or "cuda:1", not {device!r}.')
    if kind == "cuda":
        return torch.cuda.is_available() and int(number or 0) < torch.cuda.device_count()
    if kind == "mps":
        return torch.backends.mps.is_available()
    return True


def _has_bfloat16(kind: str) -> bool:
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()
