"""A model for each scene, and blocks of time for choices made on training frames."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._utils.partitions import named_members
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
    weeks = (days - 1) // 7
    months = np.array([12 * time.year + time.month for time in times])
    for periods in (months, weeks, days):
        distinct, blocks = np.unique(periods, return_inverse=True)
        if len(distinct) >= least:
            return blocks
    clock = [time.replace(tzinfo=None).isoformat() for time in times]
    ranks = np.unique(clock, return_inverse=True)[1]
    return ranks * least // (ranks.max() + 1)


@parameters
class PerCamera(RegressorMixin, ImageEstimator):
    """A copy of a regressor for each `Frame.camera`.

    Parameters
    ----------
    estimator : regressor
        Any regressor over images.

    Attributes
    ----------
    models_ : dict of str to regressor
        Each camera's fitted copy.
    """

    estimator: Any

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a copy on each camera's frames.

        Returns
        -------
        self
        """
        frames = as_frames(X)
        targets = check_targets(frames, y)
        self.models_ = {
            camera: clone(self.estimator).fit([frames[row] for row in rows], targets[rows])
            for camera, rows in _rows_by_camera(frames).items()
        }
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each frame, by its camera's model.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        frames = as_frames(X)
        predictions = np.empty(len(frames))
        for camera, rows in _rows_by_camera(frames).items():
            if camera not in self.models_:
                raise ValueError(
                    f"There is no model for {camera!r}, only for {', '.join(self.models_)}."
                )
            predictions[rows] = self.models_[camera].predict([frames[row] for row in rows])
        return predictions


def _rows_by_camera(frames: list[Frame]) -> dict[str, np.ndarray]:
    return named_members(camera_names(frames, "A model for each scene"))
