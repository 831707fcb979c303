"""A model for each scene, and blocks of time for choices made on training frames."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._utils.validation import check_targets
from ..base import ImageEstimator, parameters
from ..images import Frame, as_frames, camera_names


def time_blocks(frames: Sequence[Frame], least: int = 10) -> np.ndarray | None:
    """Each frame's month, week or day: the longest that gives `least` blocks, else equal runs.

    None unless every frame has a time.
    """
    times = [frame.time for frame in frames if frame.time is not None]
    if len(times) < len(frames):
        return None
    days = np.array([time.toordinal() for time in times])
    for periods in ([12 * time.year + time.month for time in times], (days - 1) // 7, days):
        distinct, blocks = np.unique(periods, return_inverse=True)
        if len(distinct) >= least:
            return blocks
    clock = [time.replace(tzinfo=None).isoformat() for time in times]
    ranks = np.unique(clock, return_inverse=True)[1]
    return ranks * least // (ranks.max() + 1)


@parameters
class PerCamera(RegressorMixin, ImageEstimator):
    """A copy of a regressor for each `Frame.camera`."""

    estimator: Any

    def fit(self, X: Any, y: Any) -> Self:
        frames = np.array(as_frames(X))
        y, cameras = check_targets(frames, y), camera_names(list(frames), "A model for each scene")
        self.models_ = {
            camera: clone(self.estimator).fit(frames[cameras == camera], y[cameras == camera])
            for camera in np.unique(cameras).tolist()
        }
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frames = np.array(as_frames(X))
        cameras, predictions = (
            camera_names(list(frames), "A model for each scene"),
            np.empty(len(frames)),
        )
        for camera in np.unique(cameras).tolist():
            if camera not in self.models_:
                raise ValueError(
                    f"There is no model for {camera!r}, only for {', '.join(self.models_)}."
                )
            predictions[cameras == camera] = self.models_[camera].predict(frames[cameras == camera])
        return predictions
