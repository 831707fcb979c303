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
from ..ridge import solve_ridge
from ..store import StoreLike, as_store, make_key
from .alignment import FrameAligner
from .calendar import daily_waves, spans_the_day, yearly_waves
from .scenes import time_blocks
from .wear import worn_copy

_CHUNK = 256
_MOST_ROWS = 4000  # Past this there are frames enough, and the extra ones are thinned.
_WORN_COPIES = 2
_PIXELS_SIDE = 32
_LEAST_CONTRAST = 0.02  # Keeps a night's noise from being stretched.
_BLANK_DEVIATION = 1.5  # grey levels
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
        Whether two yearly harmonics of `Frame.time` are inputs too, and a daily one if the
        training frames are of several hours.

    Attributes
    ----------
    aligner_ : FrameAligner
    encoder_ : transformer
    scales_ : ndarray of shape (2,)
        The factors on the encoder's features and on the pixels.
    coef_ : ndarray of shape (n_inputs,)
    intercept_ : float
    uses_hour_ : bool
    """

    encoder: Any
    use_date: bool = False
    store: StoreLike = None
    uses_hour_ = False

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the aligner, the encoder and the ridge.

        Returns
        -------
        self
        """
        frames = self._training_frames(X)
        y = check_targets(frames, y)
        self.uses_hour_ = self.use_date and spans_the_day(frames)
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
        problem = inputs, targets[:, None], origins if blocks is None else blocks[origins]
        key = make_key("solve_ridge", problem)
        weights, intercepts, _ = as_store(self.store).fetch(key, partial(solve_ridge, *problem))
        self.coef_ = weights[0]
        self.intercept_ = float(intercepts[0])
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
        scores = [self._inputs(self._parts(chunk), chunk) @ self.coef_ for chunk in chunks]
        return np.concatenate(scores) + self.intercept_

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

    def _inputs(self, parts: list[np.ndarray], frames: list[Frame]) -> np.ndarray:
        columns = [part * scale for part, scale in zip(parts, self.scales_)]
        if self.use_date:
            waves = yearly_waves(frames, harmonics=2)[:, 1:]
            columns.append((_DATE_GAIN * waves).astype(np.float32))
        if self.uses_hour_:
            columns.append((_DATE_GAIN * daily_waves(frames)).astype(np.float32))
        return np.hstack(columns)


def _shows_something(frame: Frame) -> bool:
    """The loader has not looked at these frames, and one bad extra must not end a fit."""
    try:
        return load_image(frame).std() > _BLANK_DEVIATION
    except ImageError:
        return False
