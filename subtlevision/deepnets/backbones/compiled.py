"""Frozen sections on a CPU, compiled by OpenVINO."""

import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..._utils.parallel import process_threads
from ...store import FeatureStore, make_key

_STORE_BYTES = 4 * 10**9


class Traceable(NamedTuple):
    section: nn.Module
    example: Tensor  # an input for one image
    free_axes: tuple[int, ...]  # those of the input that may have other lengths


def compiled_store() -> FeatureStore:
    """The user's one store of graphs, in torch's cache folder. `predict` has no other."""
    return FeatureStore(Path(torch.hub.get_dir()).with_name("subtlevision"), _STORE_BYTES)


@cache
def _openvino() -> Any:
    """OpenVINO without its telemetry, which would report to Intel from the import on."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class CompiledSection:
    """Each image runs alone on one core, so that its output does not depend on its batch.

    `key` stands for the section's structure and weights, and `prepare` is called only if the
    store has no graph under it.
    """

    def __init__(
        self, prepare: Callable[[], Traceable], key: str | None, dtype: torch.dtype
    ) -> None:
        openvino = _openvino()
        graph_key = make_key(key, "graph", openvino.__version__)
        graph, weights = compiled_store().fetch(graph_key, lambda: _convert(*prepare()))
        self._weights = np.require(weights, requirements="W")  # The model reads them in place.
        core = openvino.Core()
        model = core.read_model(graph.encode(), openvino.Tensor(self._weights, shared_memory=True))
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if dtype == torch.bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": process_threads(),
            "NUM_STREAMS": process_threads(),
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,  # Every process would take the same cores.
        }
        self._model = core.compile_model(model, "CPU", settings)

    def __call__(self, inputs: Tensor) -> Tensor:
        images = inputs.float().contiguous().numpy()[:, None]
        requests = [self._model.create_infer_request() for _ in images]
        for request, image in zip(requests, images):
            request.start_async([image], share_inputs=True)
        for request in requests:
            request.wait()
        outputs = [request.get_output_tensor().data for request in requests]
        return torch.from_numpy(np.concatenate(outputs))


def _convert(section: nn.Module, example: Tensor, free_axes: tuple[int, ...]) -> tuple[str, Any]:
    """A section's graph as XML, and its weights as bytes."""
    openvino = _openvino()
    shape = [-1 if axis in free_axes else side for axis, side in enumerate(example.shape)]
    free = dict.fromkeys(free_axes, torch.export.Dim.AUTO)
    program = torch.export.export(section.eval(), (example,), dynamic_shapes=(free,))
    model = openvino.convert_model(program, input=[shape])
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "section.xml")
        openvino.save_model(model, graph, compress_to_fp16=False)
        return graph.read_text("utf-8"), np.fromfile(graph.with_suffix(".bin"), np.uint8)
