"""A regressor for a fixed camera that is meant to last into another year."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._utils.parallel import map_each
from .._utils.validation import check_targets
from ..base import ImageEstimator, parameters
from ..controls import pixel_rows
from ..images import Frame, ImageError, load_image
from ..store import StoreLike, as_store, make_key
from .alignment import FrameAligner
from .calendar import daily_waves, learnable_harmonics, spans_the_day, yearly_waves
from .scenes import time_blocks
from .seasonal import Inputs, Weights, solve_gated
from .wear import worn_copy

_CHUNK = 256
_MOST_ROWS = 4000  # Past this there are frames enough, and the extra ones are thinned.
_WORN_COPIES = 2
_PIXELS_SIDE = 32
_LEAST_CONTRAST = 0.02  # Keeps a night's noise from being stretched.
_BLANK_DEVIATION = 1.5  # grey levels
_MOST_HARMONICS = 2
_DATE_GAIN = 20**0.5  # The date is then hardly penalised.


class _Examples(NamedTuple):
    parts: list[np.ndarray]  # each kind of feature
    origins: np.ndarray  # the training frame that each row stands for
    gaps: np.ndarray  # a row's target less that frame's


@parameters
class Thermometer(RegressorMixin, ImageEstimator):
    """A ridge on an aligned frame's features and its colour-normalised pixels.

    It also trains on each frame's `same_day` frames, and on two worn copies, with the blur, dirt
    and colour cast that a camera gathers. The penalty is chosen by held-out blocks of time.

    Parameters
    ----------
    use_date : bool
        Whether the waves of `CalendarRegressor` are inputs too, and the weights on the image turn
        with the season and the hour. Each Frame then needs a `time`.

    Attributes
    ----------
    aligner_ : FrameAligner
    encoder_ : transformer
    scales_ : ndarray of shape (2,)
        The factors on the encoder's features and on the pixels.
    coef_ : ndarray of shape (n_inputs,)
    intercept_ : float
    gated_coef_ : ndarray of shape (n_gates, n_features)
        Further weights on the image, for the cosine and the sine of the season and of the hour.
    gated_intercept_ : ndarray of shape (n_gates,)
    harmonics_ : int
        How many yearly ones are inputs.
    uses_hour_ : bool
    """

    encoder: Any
    use_date: bool = False
    store: StoreLike = None
    uses_hour_ = False
    harmonics_ = _MOST_HARMONICS
    gated_coef_ = np.empty((0, 0))  # type: np.ndarray

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the aligner, the encoder and the ridge.

        Returns
        -------
        self
        """
        frames = self._training_frames(X)
        y = check_targets(frames, y)
        self.uses_hour_ = self.use_date and spans_the_day(frames)
        self.harmonics_ = learnable_harmonics(frames, _MOST_HARMONICS) if self.use_date else 0
        self.aligner_ = FrameAligner(store=self.store)
        frames = self.aligner_.fit_transform(frames)
        self.encoder_ = clone(self.encoder).fit(frames)
        by_batch, origins_by_batch, gaps = zip(*self._examples(frames))
        parts = [np.concatenate(kind) for kind in zip(*by_batch)]
        origins = np.concatenate(origins_by_batch)
        # Each kind of feature gets the same say, whatever its length and its scale.
        variances = np.array([part.var(axis=0).sum() or 1 for part in parts], np.float32)
        self.scales_ = variances**-0.5
        inputs = self._inputs(parts, [frames[row] for row in origins])
        targets = y[origins] + np.concatenate(gaps)
        blocks = time_blocks(frames)
        problem = inputs, targets, origins if blocks is None else blocks[origins]
        key = make_key("solve_gated", problem)
        weights = Weights(*as_store(self.store).fetch(key, partial(solve_gated, *problem)))
        self.coef_, self.intercept_, self.gated_coef_, self.gated_intercept_ = weights
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each image.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        frames = self.aligner_.transform(self._frames(X))
        chunks = (frames[start : start + _CHUNK] for start in range(0, len(frames), _CHUNK))
        return np.concatenate([self._predict_aligned(chunk) for chunk in chunks])

    def _predict_aligned(self, frames: list[Frame]) -> np.ndarray:
        features, waves, gates = self._inputs(self._parts(frames), frames)
        predictions = np.hstack([features, waves]) @ self.coef_ + self.intercept_
        if len(self.gated_coef_):
            by_gate = features @ self.gated_coef_.T + self.gated_intercept_
            predictions += np.vecdot(gates, by_gate)
        return predictions

    def _examples(self, frames: list[Frame]) -> Iterator[_Examples]:
        """The frames themselves, their worn copies, and the other frames of their days."""
        yield _Examples(self._parts(frames), np.arange(len(frames)), np.zeros(len(frames)))
        spare = max(0, _MOST_ROWS // len(frames) - 1)  # rows for each frame
        copies = min(_WORN_COPIES, spare)
        for copy, start in product(range(copies), range(0, len(frames), _CHUNK)):
            worn = map_each(
                partial(worn_copy, copy=copy), frames[start : start + _CHUNK], "Copying"
            )
            yield _Examples(self._parts(worn), start + np.arange(len(worn)), np.zeros(len(worn)))
        others = [
            (other, row, gap)
            for row, frame in enumerate(frames)
            for other, gap in (frame.same_day or ())[: spare - copies]
            if _shows_something(other)
        ]
        if others:
            images, rows, gaps = zip(*others)
            parts = self._parts(self.aligner_.transform(images))
            yield _Examples(parts, np.array(rows), np.array(gaps))

    def _parts(self, frames: Sequence[Frame]) -> list[np.ndarray]:
        pixels = pixel_rows(frames, _PIXELS_SIDE, self.store).reshape(len(frames), -1, 3)
        contrasts = pixels.std(axis=1, keepdims=True) + _LEAST_CONTRAST
        pixels = (pixels - pixels.mean(axis=1, keepdims=True)) / contrasts
        return [np.asarray(self.encoder_.transform(frames)), pixels.reshape(len(frames), -1)]

    def _inputs(self, parts: list[np.ndarray], frames: list[Frame]) -> Inputs:
        features = np.hstack([part * scale for part, scale in zip(parts, self.scales_)])
        none = np.empty((len(frames), 0))
        if not self.use_date:
            return Inputs(features, waves=none, gates=none)
        hour = daily_waves(frames) if self.uses_hour_ else none
        year = yearly_waves(frames, self.harmonics_)[:, 1:]
        season = yearly_waves(frames, min(1, self.harmonics_))[:, 1:]
        return Inputs(features, _DATE_GAIN * np.hstack([year, hour]), np.hstack([season, hour]))


def _shows_something(frame: Frame) -> bool:
    """The loader has not looked at these frames, and one bad extra must not end a fit."""
    try:
        return load_image(frame).std() > _BLANK_DEVIATION
    except ImageError:
        return False
