"""`predict` and `encode`: the commands that read unlabelled images."""

import inspect
import math
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._utils.files import as_csv, replacing, write_text
from .._utils.parallel import progress
from ..console import say
from ..datasets import read_images
from ..datasets.files import find_files
from ..evaluation.methods import find_method, make_method, set_everywhere, set_weights
from ..evaluation.runs import weight_origins
from ..evaluation.survey import Survey, survey
from ..evaluation.trained import TrainedModel
from ..images import as_frames
from ..persistence import load
from ..store import DISK_RESERVE

_CHUNK = 128  # images


def predict(arguments: Namespace) -> None:
    model = _load(arguments.model, arguments.cache)
    camera = arguments.camera
    if arguments.adapt:
        camera = camera or Path(arguments.adapt).resolve().name
        model.adapt(_readable(_paths([arguments.adapt]), arguments)[0], camera)
    paths = _paths(arguments.images)
    chunks = (
        _as_they_come(paths, arguments)
        if arguments.images == ["-"]
        else _in_chunks(*_readable(paths, arguments))
    )
    for number, (chunk, seen) in enumerate(chunks):
        print(as_csv(model.table(chunk, camera, seen), header=not number), end="", flush=True)


def _as_they_come(paths: Iterator[str], arguments: Namespace) -> Iterator[tuple[list[str], Survey]]:
    looks = (_readable([path], arguments, may_be_empty=True) for path in paths)
    return (look for look in looks if look[0])


def _in_chunks(paths: list[str], seen: Survey) -> Iterator[tuple[list[str], Survey]]:
    with progress("Predicting", len(paths)) as bar:
        for start in range(0, len(paths), _CHUNK):
            chunk = paths[start : start + _CHUNK]
            yield chunk, seen.of(start + np.arange(len(chunk)))
            bar.update(len(chunk))


def encode(arguments: Namespace) -> None:
    if arguments.model:
        model = _load(arguments.model, arguments.cache)
    else:
        task = "classify" if "classify" in find_method(arguments.method).tasks else None
        model = TrainedModel(
            make_method(arguments.method, task, arguments.cache, arguments.profile)
        )
        set_weights(model.estimator, dict(arguments.weights))
    steps = _encoding_steps(model.estimator, bool(arguments.model))
    paths = _readable(_paths(arguments.images), arguments)[0]
    frames = model.frames(paths)
    for step in steps[:-1]:
        frames = (step if arguments.model else step.fit(frames)).transform(frames)
    encoder = steps[-1] if arguments.model else steps[-1].fit(frames)
    with replacing(arguments.out) as temporary:
        rows = encoder.transform(frames, allocate=partial(_on_disk, temporary))
        rows.flush()
        shape = rows.shape
        del rows
    write_text(f"{arguments.out}.images.csv", as_csv(pd.DataFrame({"image": paths})))
    say(f"Wrote {shape[0]:,} rows of {shape[1]:,} values to {arguments.out}.")


def _encoding_steps(estimator: Any, is_fitted: bool) -> list[Any]:
    """The steps from images to rows of features."""
    steps = dict(estimator.steps) if isinstance(estimator, Pipeline) else {"": estimator}
    chosen = [step for step in steps.values() if hasattr(step, "transform")]
    for count, step in enumerate(chosen, 1):
        if "allocate" in inspect.signature(step.transform).parameters:
            if not is_fitted and hasattr(step, "epochs"):
                raise ValueError("This method learns from labels: train it, then pass --model.")
            return chosen[:count]
    raise ValueError("This method has no encoder. Try fv, vlad-aug, bovw-aug, pool4 or dinov2.")


def _on_disk(path: Path, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size + DISK_RESERVE > (free := shutil.disk_usage(path.parent).free):
        raise OSError(
            f"The rows need {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB of disk is free."
        )
    return np.lib.format.open_memmap(path, "w+", dtype, shape)


def _load(path: str, cache: str | None) -> TrainedModel:
    model = load(path)
    model = model if isinstance(model, TrainedModel) else TrainedModel(model)
    set_everywhere(model.estimator, {"store": cache})
    if "random" in weight_origins(model.estimator):
        say("warning: this model's network was given random weights, not pretrained ones.")
    return model


def _paths(sources: Sequence[str]) -> Iterator[str]:
    for source in sources:
        ending, folder = Path(source).suffix.lower(), Path(source).parent
        if source == "-":
            yield from filter(None, map(str.strip, sys.stdin))
        elif os.path.isdir(source):
            yield from find_files(source)
        elif ending in (".csv", ".tsv"):
            yield from (frame.name for frame in read_images([source], allow_missing=True).frames)
        elif ending in (".txt", ".lst"):
            for line in filter(
                None, map(str.strip, Path(source).read_text("utf-8-sig").splitlines())
            ):
                beside = folder / line.replace("\\", "/")
                yield str(beside) if beside.exists() else line
        else:
            yield source


def _readable(
    paths: Any, arguments: Namespace, may_be_empty: bool = False
) -> tuple[list[str], Survey]:
    """The paths and their survey, once all are known to open; or on request those that do."""
    nothing = ValueError(f"Found no images in {', '.join(arguments.images)}.")
    if not (paths := list(paths)):
        raise nothing
    seen = survey(as_frames(paths))
    if not arguments.skip_unreadable:
        seen.check("Mend them, or pass --skip-unreadable.")
    for error in seen.errors.values():
        say(f"Skipped {error}")
    rows = np.setdiff1d(np.arange(len(paths)), list(seen.errors))
    if not len(rows) and not may_be_empty:
        raise nothing
    return [paths[row] for row in rows], seen.of(rows)
