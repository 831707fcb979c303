"""The control that sees only the date."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.validation import check_count, check_targets
from ..base import ImageEstimator, parameters
from ..images import Frame, as_frames, context


@parameters
class CalendarRegressor(RegressorMixin, ImageEstimator):
    """Least squares on `harmonics` yearly harmonics of `Frame.time`. It opens no image.

    With under half a year of training dates it takes fewer, since a short arc fixes no cycle.
    """

    harmonics: int = 2

    def fit(self, X: Any, y: Any) -> Self:
        check_count("harmonics", self.harmonics, 0)
        frames = as_frames(X)
        months = len({time.month for time in context(frames, "time", "calendar")})
        waves = yearly_waves(frames, min(self.harmonics, months // 3))
        self.coef_ = np.linalg.lstsq(waves, check_targets(frames, y))[0]
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return yearly_waves(as_frames(X), len(self.coef_) // 2) @ self.coef_


def yearly_waves(frames: list[Frame], harmonics: int) -> np.ndarray:
    days = [time.timetuple().tm_yday for time in context(frames, "time", "calendar")]
    angles = np.outer(days, np.arange(1, harmonics + 1)) * 2 * np.pi / 365.25
    return np.column_stack([np.ones(len(days)), np.cos(angles), np.sin(angles)])
