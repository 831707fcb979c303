"""timm's networks as OpenVINO's and ONNX Runtime's users would run them, on every core."""

import os
import sys
from pathlib import Path

import joblib
import numpy as np
import timm
import torch

from .images import scratch

# Both report to their makers unless this comes before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules.setdefault("openvino_telemetry", None)

import onnxruntime  # noqa: E402
import openvino  # noqa: E402

BATCH = 8


def normalised(images):
    mean = np.float32(timm.data.IMAGENET_DEFAULT_MEAN)
    deviation = np.float32(timm.data.IMAGENET_DEFAULT_STD)
    pixels = (np.stack(images) / np.float32(255) - mean) / deviation
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))


def with_openvino(model, side, precision):
    """A function of arrays, under the throughput hint and with the requests that it suggests."""
    example = torch.zeros(1, 3, side, side)
    program = torch.export.export(model, (example,))
    graph = openvino.convert_model(program, input=[list(example.shape)])
    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "INFERENCE_PRECISION_HINT": {"bfloat16": "bf16", "float32": "f32"}[precision],
    }
    queue = openvino.AsyncInferQueue(openvino.Core().compile_model(graph, "CPU", settings))
    rows = {}

    def keep(request, row):
        rows[row] = request.get_output_tensor().data.copy()

    queue.set_callback(keep)

    def run(images):
        for row, pixels in enumerate(normalised(images)):
            queue.start_async([pixels[None]], row)
        queue.wait_all()
        return np.concatenate([rows[row] for row in range(len(images))])

    return run


def with_onnx_runtime(model, side):
    """A function of arrays, in float32."""
    path = Path(scratch.name, "model.onnx")
    torch.onnx.export(model, (torch.zeros(BATCH, 3, side, side),), path, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = joblib.cpu_count()
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name

    def run(images):
        batches = np.split(normalised(images), len(images) // BATCH)
        return np.concatenate([session.run(None, {name: batch})[0] for batch in batches])

    return run
