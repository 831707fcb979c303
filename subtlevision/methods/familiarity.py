"""Whether a new image is like the training images: in its light, its time and its features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import maximum_filter
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.pipeline import Pipeline

from ..base import ImageEncoder
from ..images import Frame

_TRAITS = (
    ("darker", "brighter"),
    ("flatter", "higher in contrast"),
    ("bluer", "redder"),
    ("more magenta", "greener"),
)
_BRIGHTNESS = 0  # its place in _TRAITS
_LEAST_MARGIN = 8  # grey levels
_MOST_VALUES = 4_000_000  # kept in a model file
_FEWEST_KEPT = 32
MOST_ROWS = 2000  # looked at
_FALSE_ALARMS = 0.01


def training_range(thumbnails: np.ndarray) -> np.ndarray:
    """The limits (2, traits) of brightness, contrast and colour past which an image is flagged."""
    low, high = np.percentile(_traits(thumbnails), (0.5, 99.5), axis=0)
    margin = np.maximum(0.25 * (high - low), _LEAST_MARGIN)
    limits = np.array([low - margin, high + margin])
    # A wide range must not hide a black frame.
    limits[0, _BRIGHTNESS] = max(limits[0, _BRIGHTNESS], low[_BRIGHTNESS] / 2)
    return limits


def range_warnings(limits: np.ndarray, thumbnails: np.ndarray) -> list[str]:
    """For each image, how it lies outside `training_range`, or nothing."""
    warnings = []
    for traits in _traits(thumbnails):
        words = np.array(_TRAITS)[np.column_stack([traits < limits[0], traits > limits[1]])]
        warnings.append(f"outside the training range: {' and '.join(words)}" if len(words) else "")
    return warnings


def _traits(thumbnails: np.ndarray) -> np.ndarray:
    grey = thumbnails.mean(axis=3)
    red, green, blue = thumbnails.mean(axis=(1, 2)).T
    columns = [grey.mean(axis=(1, 2)), grey.std(axis=(1, 2)), red - blue, green - (red + blue) / 2]
    return np.column_stack(columns)


def learnt_times(frames: Sequence[Frame]) -> np.ndarray:
    """Whether a training frame lies in or beside each month (12) and hour (24)."""
    seen = np.zeros((12, 24), bool)
    for frame in frames:
        if frame.time is not None:
            seen[frame.time.month - 1, frame.time.hour] = True
    return maximum_filter(seen, size=3, mode="wrap")


def time_warnings(times: np.ndarray, frames: Sequence[Frame]) -> list[str]:
    """For each frame, whether its hour or its month is outside `learnt_times`, or nothing."""
    warnings = []
    for frame in frames:
        if frame.time is None or times[frame.time.month - 1, frame.time.hour]:
            warnings.append("")
        else:
            period = "day" if times[frame.time.month - 1].any() else "year"
            warnings.append(f"no training frame is near this time of {period}")
    return warnings


@dataclass(eq=False)
class Neighbourhood:
    """Some training images' features, and how far from the nearest a like image may lie.

    Attributes
    ----------
    rows : ndarray of shape (n_kept, n_features)
    radius : float
        A hundredth of the training images lie further from every kept image of other blocks.
    """

    rows: np.ndarray
    radius: float

    @classmethod
    def around(cls, features: np.ndarray, blocks: np.ndarray, bias: float) -> Self | None:
        """Measure the training images' features. A single block gives no measure.

        `bias` is their encoder's `in_sample_bias`.
        """
        count = max(_MOST_VALUES // features.shape[1], _FEWEST_KEPT)
        kept = np.random.default_rng(0).permutation(len(features))[:count]
        distances = euclidean_distances(features, features[kept])
        distances[blocks[:, None] == blocks[kept]] = np.inf  # A new image has no look-alike here.
        nearest = distances.min(axis=1)
        if not np.isfinite(nearest).all():
            return None
        radius = np.quantile(nearest, 1 - _FALSE_ALARMS, method="higher")
        return cls(features[kept], float(radius) * (1 + bias / len(features)))

    def excludes(self, features: np.ndarray) -> np.ndarray:
        """Whether each row is further than `radius` from all the kept ones."""
        return euclidean_distances(features, self.rows).min(axis=1) > self.radius


def own_features(model: Any, images: Any) -> np.ndarray | None:
    """The rows that a fitted model's answers are made from, if it has such."""
    steps = encoding_steps(model)
    for step in steps:
        images = step.transform(images)
    return steps[-1].for_distances(np.asarray(images)) if steps else None


def encoding_steps(estimator: Any) -> list[Any]:
    """The steps from images to rows of features; none if there is no encoder among them."""
    steps = (
        [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    )
    for count, step in enumerate(steps, 1):
        if isinstance(step, ImageEncoder):
            return steps[:count]
    return []
