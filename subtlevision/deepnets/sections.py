"""Cutting the part between two layers out of any network, with torch.fx."""

from typing import Any

from torch import fx, nn


class _Tracer(fx.Tracer):
    """Records what each module gives, and looks inside only those that hold a wanted layer."""

    def __init__(self, wanted: list[str]) -> None:
        super().__init__()
        self.wanted, self.outputs = wanted, dict[str, Any]()

    def is_leaf_module(self, module: nn.Module, path: str) -> bool:
        return path != "net" and not any(name.startswith(f"{path}.") for name in self.wanted)

    def call_module(self, module: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        output = super().call_module(module, forward, args, kwargs)
        self.outputs[self.path_of_module(module)] = getattr(output, "node", None)
        return output


class _Root(nn.Module):
    """Calls the network with one argument, so that its optional ones keep their defaults."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Any) -> Any:
        return self.net(x)


def cut(network: nn.Module, start: str | None, end: str) -> nn.Module:
    """A module from the output of the layer at `start`, or from the image, to that of `end`.

    Paths are those of `named_modules`, and "" is the whole network. Weights are shared with it,
    under names that start with "net.".
    """
    root = _Root(network)
    if start is None and not end:
        return root
    first, last = (None if path is None else f"net.{path}".rstrip(".") for path in (start, end))
    tracer = _Tracer([path for path in (first, last) if path])
    try:
        graph = tracer.trace(root)
    except Exception as error:  # Tracing runs the user's own code.
        raise ValueError(f"torch.fx cannot trace this network up to {end!r}: {error}") from None
    image = next(iter(graph.nodes))
    source, target = tracer.outputs.get(first) if first else image, tracer.outputs.get(last or "")
    if source is None or target is None:
        raise ValueError(f"The layer {end if source else start!r} gives no single tensor.")
    needed, pending = set(), [target]
    while pending:
        if (node := pending.pop()) is not source and node not in needed:
            needed.add(node)
            pending += node.all_input_nodes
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
