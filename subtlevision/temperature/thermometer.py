"""A regressor for a fixed camera that is meant to last into another year."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import cv2
import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._utils.parallel import map_each
from .._utils.validation import check_targets
from ..base import ImageEstimator, parameters
from ..controls import Pixels
from ..images import Frame, ImageError, as_frames, load_image, pixel_key
from ..ridge import solve_ridge
from ..store import StoreLike, as_store, make_key
from .alignment import FrameAligner
from .calendar import yearly_waves
from .scenes import time_blocks

_WIDEST = 512  # pixels of a worn copy
_CHUNK = 256
_MOST_ROWS = 4000  # Past this there are frames enough, and the extra ones are thinned.
_DATE_GAIN = 20**0.5  # The date is then hardly penalised.


@parameters
class Thermometer(RegressorMixin, ImageEstimator):
    """A ridge on an aligned frame's features and its colour-normalised pixels.

    It also trains on each frame's `same_day` frames, and on two worn copies, with the blur, dirt
    and colour cast that a camera gathers. The penalty is chosen by held-out blocks of time.

    Parameters
    ----------
    encoder : any transformer over images
    use_date : whether two yearly harmonics of `Frame.time` are inputs too
    store : FeatureStore, path or None
    """

    encoder: Any
    use_date: bool = False
    store: StoreLike = None

    def fit(self, X: Any, y: Any) -> Self:
        frames = as_frames(X)
        y = check_targets(frames, y)
        self.aligner_ = FrameAligner(store=self.store).fit(frames)
        frames = self.aligner_.transform(frames)
        self.encoder_ = clone(self.encoder).fit(frames)
        spare = max(0, _MOST_ROWS // len(frames) - 1)
        origins, gaps = list(range(len(frames))), [0.0] * len(frames)
        parts = [self._parts(frames)]
        for copy in range(min(2, spare)):
            for start in range(0, len(frames), _CHUNK):
                worn = map_each(
                    partial(_worn, copy=copy), frames[start : start + _CHUNK], "Copying"
                )
                parts.append(self._parts(worn))
            origins, gaps = origins + origins[: len(frames)], gaps + gaps[: len(frames)]
        others = [
            (row, other, gap)
            for row, frame in enumerate(frames)
            for other, gap in (frame.same_day or ())[: max(0, spare - 2)]
            if _opens(other)
        ]
        if others:
            rows, images, differences = zip(*others)
            parts.append(self._parts(self.aligner_.transform(images)))
            origins, gaps = origins + list(rows), gaps + list(differences)
        stacked = [np.concatenate(kind) for kind in zip(*parts)]
        # Each kind of feature gets the same say, whatever its length and its scale.
        self.scales_ = np.array([(it.var(axis=0).sum() or 1) ** -0.5 for it in stacked], np.float32)
        inputs, blocks = (
            self._inputs(stacked, [frames[row] for row in origins]),
            time_blocks(frames),
        )
        blocks = np.array(origins) if blocks is None else blocks[origins]
        problem = inputs, (y[origins] + gaps)[:, None], blocks
        key, solve = make_key("Thermometer", problem), partial(solve_ridge, *problem)
        weights, intercepts, _ = as_store(self.store).fetch(key, solve)
        self.coef_, self.intercept_ = weights[0], float(intercepts[0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frames = self.aligner_.transform(X)
        chunks = [frames[start : start + _CHUNK] for start in range(0, len(frames), _CHUNK)]
        return (
            np.concatenate([self._inputs(self._parts(it), it) @ self.coef_ for it in chunks])
            + self.intercept_
        )

    def _parts(self, frames: Sequence[Frame]) -> list[np.ndarray]:
        pixels = Pixels(store=self.store).fit(frames).transform(frames).reshape(len(frames), -1, 3)
        pixels = (pixels - pixels.mean(axis=1, keepdims=True)) / (
            pixels.std(axis=1, keepdims=True) + 0.02
        )
        return [self.encoder_.transform(frames), pixels.reshape(len(frames), -1)]

    def _inputs(self, parts: list[np.ndarray], frames: list[Frame]) -> np.ndarray:
        columns = [part * scale for part, scale in zip(parts, self.scales_)]
        if self.use_date:
            columns.append((_DATE_GAIN * yearly_waves(frames, 2)[:, 1:]).astype(np.float32))
        return np.hstack(columns)


def _opens(frame: Frame) -> bool:
    """The loader has not looked at these frames, and one bad extra must not end a fit."""
    try:
        return load_image(frame).std() > 1.5
    except ImageError:
        return False


def _worn(frame: Frame, copy: int) -> Frame:
    pixels = load_image(frame)
    rng, zoom = (
        np.random.default_rng([copy, int(pixel_key(pixels), 16)]),
        min(1, _WIDEST / max(pixels.shape)),
    )
    size = [max(1, round(zoom * side)) for side in pixels.shape[1::-1]]
    values = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    values = cv2.GaussianBlur(values, (0, 0), rng.uniform(0.2, 1.2) * size[0] / 256)
    dirt = cv2.resize(rng.random((4, 4), np.float32), size, interpolation=cv2.INTER_CUBIC)
    dirt = dirt.clip(0, 1)[..., None] * rng.uniform(0, 0.3)
    values = (values * (1 - dirt) + 0.6 * dirt) ** float(np.exp(rng.normal(0, 0.1)))
    values *= np.exp(rng.normal(0, 0.05, 3) + rng.normal(0, 0.05)).astype(np.float32)
    return Frame((255 * values.clip(0, 1)).astype(np.uint8))
