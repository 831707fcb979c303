"""Local regression: a regressor for each small patch of pixels, the best ones averaged."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.validation import check_count, check_targets
from ..base import ImageEstimator, parameters
from ..controls import Pixels
from ..images import Frame, as_frame, as_frames, context
from ..ridge import solve_ridge
from ..store import StoreLike, as_store, make_key
from .scenes import time_blocks

_COUNTS = (1, 2, 4, 8, 16, 32, 64)


@parameters
class LocalRegression(RegressorMixin, ImageEstimator):
    """Ridges on a grid of patches. Sizes and places are chosen by held-out blocks of training time.

    Parameters
    ----------
    size : the side that frames are averaged down to
    patch_sizes : the sides to choose from, each a divisor of `size`
    window : how many of `Frame.previous` are added to each patch
    store : FeatureStore, path or None

    Attributes
    ----------
    patch_size_, patches_ : the side chosen, and the patches kept, in reading order
    signal_ : (rows, columns), each patch's held-out R² on the training frames
    """

    size: int = 48
    patch_sizes: Sequence[int] = (2, 4)
    window: int = 0
    store: StoreLike = None

    def fit(self, X: Any, y: Any) -> Self:
        check_count("window", self.window, 0)
        if not len(self.patch_sizes) or any(
            side < 1 or self.size % side for side in self.patch_sizes
        ):
            raise ValueError(
                f"Each of patch_sizes={self.patch_sizes!r} must divide size={self.size}."
            )
        frames = as_frames(X)
        inputs = self._pixels(frames), check_targets(frames, y), time_blocks(frames)
        key = make_key("LocalRegression", inputs, self.patch_sizes)
        self.__dict__.update(as_store(self.store).fetch(key, partial(self._search, *inputs)))
        return self

    def _search(self, pixels: np.ndarray, y: np.ndarray, blocks: Any) -> dict[str, Any]:
        choices = []
        for side in self.patch_sizes:
            solutions = [solve_ridge(patch, y[:, None], blocks) for patch in _patches(pixels, side)]
            weights, intercepts, held_out = (
                np.reshape(it, (len(it), -1)) for it in zip(*solutions)
            )
            errors = ((held_out - y) ** 2).mean(axis=1)
            signal = (1 - errors / (y.var() or 1)).reshape(self.size // side, -1)
            for count in _COUNTS:
                best = np.argsort(errors, kind="stable")[:count]
                fitted = {"patch_size_": side, "patches_": best, "signal_": signal}
                fitted |= {
                    "coef_": weights[best] / len(best),
                    "intercept_": intercepts[best].mean(),
                }
                choices.append((((held_out[best].mean(axis=0) - y) ** 2).mean(), fitted))
        return min(choices, key=lambda choice: choice[0])[1]

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        patches = _patches(self._pixels(as_frames(X)), self.patch_size_)[self.patches_]
        return np.einsum("pnv,pv->n", patches, self.coef_) + self.intercept_

    def _pixels(self, frames: list[Frame]) -> np.ndarray:
        """(n, size, size, values), with the earlier frames as further channels."""
        if self.window:
            context(frames, "previous", "A temporal window")
        encoder = Pixels(self.size, store=self.store).fit(frames)
        steps = zip(*(_history(frame, self.window) for frame in frames))
        layers = [encoder.transform(step).reshape(-1, self.size, self.size, 3) for step in steps]
        return np.concatenate(layers, axis=3)


def _history(frame: Frame, window: int) -> list[Frame]:
    """A frame and those before it, cut and moved as it is. The earliest fills any gap."""
    history = [frame]
    for earlier in map(as_frame, (frame.previous or ())[:window]):
        if earlier.time and frame.time and earlier.time.timestamp() >= frame.time.timestamp():
            raise ValueError(
                f"{earlier.name} is given as previous to {frame.name}, but is not earlier."
            )
        history.append(earlier.with_(crop=earlier.crop or frame.crop, shift=frame.shift))
    return history + history[-1:] * (window + 1 - len(history))


def _patches(pixels: np.ndarray, side: int) -> np.ndarray:
    """(patches, n, values)."""
    n, count = len(pixels), pixels.shape[1] // side
    cells = pixels.reshape(n, count, side, count, -1)
    return cells.transpose(1, 3, 0, 2, 4).reshape(count**2, n, -1)
