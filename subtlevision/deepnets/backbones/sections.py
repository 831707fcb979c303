"""Cutting the part between two layers out of any network, with torch.fx."""

import threading
from typing import Any

from torch import Tensor, fx, nn

# Tracing patches nn.Module for the whole process, and seeding is global too.
TORCH_LOCK = threading.RLock()


class _Tracer(fx.Tracer):
    """Records what each module gives, and looks inside only those that hold a wanted layer.

    While it traces, every thread's modules come through here. Those of other threads just run.
    """

    def __init__(self, wanted: list[str]) -> None:
        from timm.layers import resample_abs_pos_embed  # It branches on the input's shape.

        super().__init__(autowrap_functions=(resample_abs_pos_embed,))
        self.wanted = wanted
        self.outputs: dict[str, fx.Node | None] = {}
        self.thread = threading.current_thread()

    def is_leaf_module(self, module: nn.Module, path: str) -> bool:
        return path != "net" and not any(name.startswith(f"{path}.") for name in self.wanted)

    def call_module(self, module: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        if threading.current_thread() is not self.thread:
            return forward(*args, **kwargs)
        output = super().call_module(module, forward, args, kwargs)
        is_traced = isinstance(output, fx.Proxy)
        self.outputs[self.path_of_module(module)] = output.node if is_traced else None
        return output

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: dict[str, Any]) -> Any:
        if threading.current_thread() is not self.thread:
            return attr_val
        return super().getattr(attr, attr_val, parameter_proxy_cache)


class _Root(nn.Module):
    """Calls the network with one argument, so that its optional ones keep their defaults."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Any) -> Any:
        return self.net(x)


class Sections:
    """A network's structure, and the sections that have been cut from it so far."""

    def __init__(self, network: nn.Module) -> None:
        self.network: Any = network
        self._cuts: dict[tuple[str | None, str], nn.Module] = {}

    def cut(self, start: str | None, end: str) -> nn.Module:
        """A module from the output of the layer at `start`, or from the image, to that of `end`.

        Paths are those of `named_modules`, and "" is the whole network. Weights are shared with
        it, under names that start with "net.".
        """
        with TORCH_LOCK:
            if (start, end) not in self._cuts:
                self._cuts[start, end] = _cut(_Root(self.network), start, end)
            return self._cuts[start, end]


def named_tensors(module: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers, each under every name that it has."""
    parameters = dict(module.named_parameters(remove_duplicate=False))
    return {**parameters, **dict(module.named_buffers(remove_duplicate=False))}


def _cut(root: _Root, start: str | None, end: str) -> nn.Module:
    if start is None and not end:
        return root
    tracer = _Tracer([_under_root(path) for path in (start, end) if path is not None])
    try:
        graph = tracer.trace(root)
    except Exception as error:  # Tracing runs the user's own code.
        raise ValueError(f"torch.fx cannot trace this network up to {end!r}: {error}") from None
    image = next(iter(graph.nodes))
    source = image if start is None else _output_of(tracer, start)
    target = _output_of(tracer, end)
    needed = _nodes_between(source, target)
    if image in needed:
        raise ValueError(
            f"The network cannot be frozen at {start!r}: it does not lie under {end!r}."
        )
    section = fx.Graph()
    copies = {source: section.placeholder("x")}
    for node in graph.nodes:
        if node in needed:
            copies[node] = section.node_copy(node, copies.__getitem__)
    section.output(copies[target])
    return fx.GraphModule(root, section)


def _under_root(path: str) -> str:
    return f"net.{path}" if path else "net"


def _output_of(tracer: _Tracer, path: str) -> fx.Node:
    node = tracer.outputs.get(_under_root(path))
    if node is None:
        raise ValueError(f"The layer {path!r} gives no single tensor.")
    return node


def _nodes_between(source: fx.Node, target: fx.Node) -> set[fx.Node]:
    """What `target` is computed from, looking no further back than `source`."""
    needed = set()
    pending = [target]
    while pending:
        node = pending.pop()
        if node is not source and node not in needed:
            needed.add(node)
            pending += node.all_input_nodes
    return needed
