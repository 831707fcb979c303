"""A device other than the CPU, without one: tensors that claim it, and hold CPU data.

It catches what a GPU would: a tensor left on the CPU, or read as an array while on the device.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")  # Autograd needs no driver for it.
CPU = torch.device("cpu")
aten = torch.ops.aten
TAKE_CPU_PARTNERS = (aten.copy_, aten.index, aten.index_put_, aten.index_put)


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


class FakeDevice(TorchDispatchMode):
    """While this is entered, whatever is moved to DEVICE or made on it is an `Elsewhere`."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


def dispatch(operation, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    is_there = any(isinstance(each, Elsewhere) for each in tensors)
    has_cpu_partner = any(each.device == CPU and each.ndim for each in tensors)
    # An index that is a list is made without us, and holds no data.
    assert all(isinstance(each, Elsewhere) or each.device == CPU for each in tensors), operation
    if is_there and has_cpu_partner and operation.overloadpacket not in TAKE_CPU_PARTNERS:
        raise RuntimeError(f"{operation} got tensors on two devices")
    if kwargs.get("device") is not None:
        is_there = kwargs["device"] == DEVICE
        kwargs = kwargs | {"device": CPU}
    held_args, held_kwargs = tree_map_only(Elsewhere, lambda each: each.held, (args, kwargs))
    result = operation(*held_args, **held_kwargs)
    if args and isinstance(result, torch.Tensor) and result is held_args[0]:  # It was in place.
        return args[0]
    return tree_map_only(torch.Tensor, Elsewhere, result) if is_there else result
