"""The control that sees only the date and the hour."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.validation import check_count, check_targets
from ..base import ImageEstimator, parameters
from ..images import Frame, as_frames, context

_MONTHS_PER_HARMONIC = 3
_HOURS_FOR_A_CYCLE = 4  # Frames of fewer different hours are taken to be of one time of day.


@parameters
class CalendarRegressor(RegressorMixin, ImageEstimator):
    """Least squares on yearly harmonics of `Frame.time`, and a daily one. It opens no image.

    Parameters
    ----------
    harmonics : int
        How many. With under half a year of training dates it takes fewer, since a short arc fixes
        no cycle.

    Attributes
    ----------
    coef_ : ndarray of shape (1 + 2 * harmonics,)
        The mean, and the weights of the yearly cosines and then of the sines.
    daily_coef_ : ndarray of shape (2,) or None
        The weights of the daily cosine and sine, if the training frames are of several hours.
    """

    harmonics: int = 2
    daily_coef_ = None  # type: np.ndarray | None

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the cycles. Each Frame needs a `time`.

        Returns
        -------
        self
        """
        check_count("harmonics", self.harmonics, 0)
        frames = as_frames(X)
        waves = yearly_waves(frames, learnable_harmonics(frames, most=self.harmonics))
        has_hours = spans_the_day(frames)
        inputs = np.hstack([waves, daily_waves(frames)]) if has_hours else waves
        weights = np.linalg.lstsq(inputs, check_targets(frames, y))[0]
        self.coef_, daily = np.split(weights, [waves.shape[1]])
        self.daily_coef_ = daily if has_hours else None
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each Frame's time.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        frames = as_frames(X)
        predictions = yearly_waves(frames, len(self.coef_) // 2) @ self.coef_
        if self.daily_coef_ is not None:
            predictions += daily_waves(frames) @ self.daily_coef_
        return predictions


def learnable_harmonics(frames: list[Frame], most: int) -> int:
    """How many yearly harmonics the frames' months can fix. More would run wild after them."""
    months = len({time.month for time in context(frames, "time", "calendar")})
    return min(most, months // _MONTHS_PER_HARMONIC)


def yearly_waves(frames: list[Frame], harmonics: int) -> np.ndarray:
    days = [time.timetuple().tm_yday for time in context(frames, "time", "calendar")]
    angles = np.outer(days, np.arange(1, harmonics + 1)) * 2 * np.pi / 365.25
    return np.column_stack([np.ones(len(days)), np.cos(angles), np.sin(angles)])


def spans_the_day(frames: list[Frame]) -> bool:
    """Whether the frames are of enough hours to learn a daily cycle from."""
    return len(np.unique(hours_of(frames).round())) >= _HOURS_FOR_A_CYCLE


def daily_waves(frames: list[Frame]) -> np.ndarray:
    """The cosine and the sine of each frame's time of day."""
    angles = hours_of(frames) * 2 * np.pi / 24
    return np.column_stack([np.cos(angles), np.sin(angles)])


def hours_of(frames: list[Frame]) -> np.ndarray:
    """Each frame's time of day on its own clock, in hours."""
    return np.array([time.hour + time.minute / 60 for time in context(frames, "time", "calendar")])
