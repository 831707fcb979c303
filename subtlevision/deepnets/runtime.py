"""The device and the precision. No other module knows which they are."""

import os
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..base import check_choice
from ..parallel import thread_count


class Runtime(NamedTuple):
    device: torch.device
    dtype: torch.dtype

    @property
    def name(self) -> str:
        """For store keys and reports."""
        return f"{self.device.type} {str(self.dtype).removeprefix('torch.')}"

    @property
    def readers(self) -> int:
        """Threads that prepare batches ahead. On a CPU the network needs the cores itself."""
        return 1 if self.device.type == "cpu" else min(8, thread_count())

    def batch_size(self, side: int) -> int:
        """Images for one frozen pass: few on a CPU, where they then stay in the cache."""
        return max(1, min(64, (8 if self.device.type == "cpu" else 128) * 224**2 // side**2))

    def claim(self) -> str:
        """Take this device for one of several workers, and name the back end that joins them."""
        if self.device.type != "cuda":
            return "gloo"
        torch.cuda.set_device(self.device)
        return "nccl"

    def autocast(self) -> Any:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def place(self, module: nn.Module, frozen: bool = False) -> nn.Module:
        """Move a module here, in eval mode: no network here uses dropout or batch statistics."""
        module = module.eval().to(self.device)
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                # Weights that never change are cast once, not for each batch.
                dtype = self.dtype if frozen else torch.float32
                layer.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return module.requires_grad_(not frozen)

    def tensor(self, values: np.ndarray) -> Tensor:
        """An array on the device. Images and maps, (n, h, w, c) in arrays, become (n, c, h, w)."""
        tensor = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        if tensor.dtype == torch.float64:
            tensor = tensor.float()
        tensor = tensor.to(self.device)
        tensor = tensor.float() if tensor.dtype == torch.float16 else tensor
        return tensor.permute(0, 3, 1, 2) if tensor.ndim == 4 else tensor


def as_array(tensor: Tensor, dtype: torch.dtype = torch.float32) -> np.ndarray:
    """The reverse of `Runtime.tensor`."""
    tensor = tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor
    return tensor.detach().to("cpu", dtype).contiguous().numpy()


def choose_runtime(device: str = "auto", precision: str = "auto") -> Runtime:
    """The best device at hand, and bfloat16 where it has instructions for it."""
    check_choice("precision", precision, ("auto", "float32", "bfloat16"))
    kind = device.partition(":")[0]
    check_choice("device", kind, ("auto", "cpu", "cuda", "mps"))
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    # A model that was fitted on a GPU goes on working where there is none.
    if kind == "auto" or not present.get(kind, True):
        device = kind = next((name for name, is_here in present.items() if is_here), "cpu")
    if device == "cuda":
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if precision == "auto":
        precision = "bfloat16" if _has_bfloat16(kind) else "float32"
    return Runtime(torch.device(device), getattr(torch, precision))


def _has_bfloat16(kind: str) -> bool:
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()
