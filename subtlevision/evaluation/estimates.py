"""Which methods apply to a problem, and what they will take of time, memory and disk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import psutil

from .._utils.parallel import thread_count
from ..linear import MAX_SVR_SAMPLES
from .methods import METHODS, Method, find_method
from .problem import Problem

_SIFT = ("vlad-aug", "fv", "fv-sp", "bovw-aug")
_USUAL = {
    "classify": (
        *_SIFT,
        "best-classifier",
        "best-sunrise",
        "alexnet",
        "resnet101",
        "vgg16",
        "siamesenet",
        "sosnet-rand",
        "sosnet",
    ),
    "regress": (
        "calendar",
        "global-ridge",
        "local-regression",
        "lr-temporal",
        "fv",
        "dinov2",
        "fc6",
        "pool4",
        "best-temperature",
        "best-temperature-date",
    ),
    "attributes": ("fv", "multitask", "csn", "best-attributes"),
}
_FOR_TWO_CLASSES = ("best-sunrise", "sosnet-rand", "sosnet")
_PAPER_SLOWDOWN = 60  # Every epoch then runs the whole network, forwards and back.


class Estimate(NamedTuple):
    seconds: float
    memory: float
    disk: float

    def __str__(self) -> str:
        time = (
            f"{self.seconds / 3600:.1f} hours"
            if self.seconds > 7200
            else f"{-(-self.seconds // 60):.0f} min"
        )
        return (
            f"Estimate, with nothing stored yet: {time} on {thread_count()} cores, "
            f"{self.memory / 1e9:.1f} GB of memory, {self.disk / 1e9:.1f} GB of disk."
        )


def usual_methods(problem: Problem) -> list[str]:
    """The methods that apply, the cheap ones first."""
    return [
        name
        for name in ("chance", "pixels", *_USUAL[problem.task])
        if problem.has(METHODS[name].needs or "source")
        and (name not in _FOR_TWO_CLASSES or len(problem.classes) == 2)
    ]


def estimate(
    names: Sequence[str], problem: Problem, shapes: np.ndarray, fits: Sequence[int], profile: str
) -> Estimate:
    """A rough cost, for `fits` training sets of these sizes. What cannot fit is refused."""
    heights, widths = shapes.T
    megapixels = (heights * widths * np.minimum(1, 480 / heights) ** 2).sum() / 1e6
    decoding, count = (heights * widths).sum() / 1e8, len(shapes)
    seconds, memory, disk = 0.0, 0.0, 0.0
    for name in names:
        method = find_method(name, problem.task)
        repeats = len(fits) if method.per_megapixel else 1
        slowdown = _PAPER_SLOWDOWN * len(fits) if method.is_deep and profile == "paper" else 1
        seconds += method.per_image * count * slowdown + method.per_fit * len(fits)
        seconds += (method.per_megapixel * megapixels + decoding) * repeats
        disk += method.row_bytes * count * repeats
        memory = max(memory, _memory(name, method, problem, max(fits), count))
    return Estimate(seconds / thread_count(), memory, disk)


def _memory(name: str, method: Method, problem: Problem, trained: int, count: int) -> float:
    is_svr = problem.task == "regress" and method.row_bytes > 0
    if is_svr and trained > MAX_SVR_SAMPLES:
        raise ValueError(
            f"{name} trains on up to {MAX_SVR_SAMPLES:,} images, not {trained:,}: pass "
            f"--max-images {MAX_SVR_SAMPLES}."
        )
    base = 2.5e9 if method.is_deep else 0.7e9
    is_streamed = method.is_deep and method.tasks == ("attributes",)  # Maps spill to disk.
    rows = 0 if is_streamed else method.row_bytes * max(trained, count - trained) * (1 + is_svr)
    gram = 24 * trained**2 if is_svr else 4 * min(trained, method.row_bytes // 4, 16_384) ** 2
    free = psutil.virtual_memory().available
    if rows + gram > free:
        fewer = int(0.8 * count * free / (base + rows + gram))
        raise MemoryError(
            f"{name} needs about {(base + rows + gram) / 1e9:.0f} GB of memory, but has "
            f"{free / 1e9:.0f}: pass --max-images {fewer}, or leave it out with --methods."
        )
    return base + rows + gram
