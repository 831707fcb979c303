"""The control that sees only the date."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.validation import check_count, check_targets
from ..base import ImageEstimator, parameters
from ..images import Frame, as_frames, context

_MONTHS_PER_HARMONIC = 3


@parameters
class CalendarRegressor(RegressorMixin, ImageEstimator):
    """Least squares on yearly harmonics of `Frame.time`. It opens no image.

    Parameters
    ----------
    harmonics : int
        How many. With under half a year of training dates it takes fewer, since a short arc fixes
        no cycle.

    Attributes
    ----------
    coef_ : ndarray of shape (1 + 2 * harmonics,)
        The mean, and the weights of the cosines and then of the sines.
    """

    harmonics: int = 2

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the yearly cycle. Each Frame needs a `time`.

        Returns
        -------
        self
        """
        check_count("harmonics", self.harmonics, 0)
        frames = as_frames(X)
        months = len({time.month for time in context(frames, "time", "calendar")})
        waves = yearly_waves(frames, min(self.harmonics, months // _MONTHS_PER_HARMONIC))
        self.coef_ = np.linalg.lstsq(waves, check_targets(frames, y))[0]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each Frame's date.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        return yearly_waves(as_frames(X), len(self.coef_) // 2) @ self.coef_


def yearly_waves(frames: list[Frame], harmonics: int) -> np.ndarray:
    days = [time.timetuple().tm_yday for time in context(frames, "time", "calendar")]
    angles = np.outer(days, np.arange(1, harmonics + 1)) * 2 * np.pi / 365.25
    return np.column_stack([np.ones(len(days)), np.cos(angles), np.sin(angles)])
