"""Where in an image a model found its evidence."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from sklearn.pipeline import Pipeline

from ..base import Explainable
from ..images import Frame, as_frames, load_image
from ..pipeline import ImagePipeline
from ..tasks import task_of
from .trained import TrainedModel


def explain(model: Any, images: Any, label: Any = None) -> list[np.ndarray]:
    """Map the evidence for a label over each image.

    Parameters
    ----------
    model : fitted estimator or TrainedModel
        `best-classifier`, `csn`, or a Fisher, VLAD or bag-of-words pipeline.
    images : sequence of images
    label : class or "part::pattern", optional
        By default each image's prediction.

    Returns
    -------
    list of ndarray
        A float32 array of shape (height, width) for each image. Higher is more evidence.

    Raises
    ------
    ValueError
        If the method has no map.
    """
    given = as_frames(images)
    frames = given
    if isinstance(model, TrainedModel):
        frames = model.frames(images)
        model = model.estimator
    maps = evidence(model, frames, None if label is None else [label] * len(frames))
    return [_at_full_size(*each) for each in zip(maps, frames, given)]


def evidence(model: Any, images: Any, labels: Sequence[Any] | None = None) -> list[np.ndarray]:
    """Each image's map at the method's own resolution, by default for its prediction."""
    check_has_map(model)
    if labels is None:
        labels = task_of(model).predicted_labels(model, images)
    return _explainer(model).evidence(images, labels)


def has_map(model: Any) -> bool:
    """Whether a fitted estimator can show its evidence."""
    explainer = _explainer(model)
    if isinstance(explainer, ImagePipeline):
        return explainer.has_map
    return isinstance(explainer, Explainable)


def check_has_map(model: Any) -> None:
    """Refuse an estimator that cannot show its evidence."""
    if not has_map(model):
        raise ValueError(
            "This method has no map of its evidence. best-classifier, csn, fv, fv-sp, vlad-aug and "
            "bovw-aug have one."
        )


def _explainer(model: Any) -> Any:
    return ImagePipeline(model.steps) if isinstance(model, Pipeline) else model


def _at_full_size(heat: np.ndarray, seen: Frame, given: Frame) -> np.ndarray:
    """The map over the given image. What the model's camera cuts off has the least evidence."""
    heat = heat.astype(np.float32)
    whole = np.full(load_image(given).shape[:2], heat.min())
    left, top, right, bottom = seen.crop if seen.crop and not given.crop else (None,) * 4
    window = whole[top:bottom, left:right]
    window[:] = cv2.resize(heat, window.shape[::-1], interpolation=cv2.INTER_LINEAR)
    return whole
