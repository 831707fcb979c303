"""`subtlevision encode`."""

import math
import shutil
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from .._utils.files import as_csv, replacing, write_text
from .._utils.outputs import check_replaceable, check_writable, opens_with
from .._utils.wording import counted
from ..methods import Setup, TrainedModel, find_method
from ..methods.familiarity import encoding_steps
from ..store import DISK_RESERVE
from .console import say
from .models import open_model
from .options import setup_of
from .reading import all_readable, find_images

_NPY_OPENING = b"\x93NUMPY"


def main(arguments: Namespace) -> None:
    """Write the images' features, and the list of the images."""
    if arguments.model:
        model = open_model(arguments.model, arguments.cache, arguments.device)
    else:
        model = TrainedModel(_unfitted(arguments))
    *before, encoder = _steps(model.estimator, is_fitted=bool(arguments.model))
    images = find_images(arguments.images, arguments)
    out = Path(arguments.out)
    listing = Path(f"{out}.images.csv")
    check_writable(out.parent)
    check_replaceable(out, lambda path: listing.exists() and opens_with(_NPY_OPENING)(path))
    check_replaceable(listing, opens_with(b"image\n"), images.files)
    frames = model.frames(all_readable(images, arguments))
    names = [frame.name for frame in frames]
    for step in before:
        frames = step.transform(frames) if arguments.model else step.fit_transform(frames)
    if not arguments.model:
        encoder.fit(frames)
    with replacing(out) as temporary:
        rows = encoder.transform(frames, allocate=partial(_on_disk, temporary))
        rows.flush()
        length = rows.shape[1]
        del rows  # Windows cannot rename a file that is mapped.
    write_text(listing, as_csv(pd.DataFrame({"image": names})))
    say(f"Wrote {counted(len(names), 'row')} of {length:,} values to {out}.")


def _unfitted(arguments: Namespace) -> Any:
    method = find_method(arguments.method)
    setup = Setup(**setup_of(arguments))
    estimator = setup.build(method, "classify" if "classify" in method.tasks else method.tasks[0])
    setup.check_weights_are_used([estimator])
    return estimator


def _steps(estimator: Any, is_fitted: bool) -> list[Any]:
    steps = encoding_steps(estimator)
    if not steps:
        raise ValueError("This method has no encoder. Try fv, vlad-aug, bovw-aug, pool4 or dinov2.")
    if not is_fitted and get_tags(steps[-1]).target_tags.required:
        raise ValueError("This method learns from labels: train it, then pass --model.")
    return steps


def _on_disk(path: Path, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    free = shutil.disk_usage(path.parent).free
    if size + DISK_RESERVE > free:
        raise OSError(f"The rows need {size / 1e9:.1f} GB, and the disk has {free / 1e9:.1f}.")
    return np.lib.format.open_memmap(path, "w+", dtype, shape)
