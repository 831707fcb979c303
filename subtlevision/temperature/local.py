"""Local regression: a regressor for each small patch of pixels, the best ones averaged."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.validation import check_count, check_targets
from ..base import ImageEstimator, parameters
from ..controls import pixel_rows
from ..images import Frame, as_frame, context
from ..ridge import solve_ridge
from ..store import StoreLike, as_store, estimator_key
from .scenes import time_blocks

_COUNTS = (1, 2, 4, 8, 16, 32, 64)


class _Choice(NamedTuple):
    patch_size: int
    patches: np.ndarray
    signal: np.ndarray
    coefficients: np.ndarray
    intercept: float
    error: float


@parameters
class LocalRegression(RegressorMixin, ImageEstimator):
    """Ridges on a grid of patches. Sizes and places are chosen by held-out blocks of training time.

    Parameters
    ----------
    size : int
        The side that frames are averaged down to.
    patch_sizes : sequence of int
        The sides to choose from, each a divisor of `size`.
    window : int
        How many of `Frame.previous` are added to each patch.

    Attributes
    ----------
    patch_size_ : int
        The side chosen.
    patches_ : ndarray of shape (n_patches,)
        The patches kept, numbered in reading order.
    signal_ : ndarray of shape (rows, columns)
        Each patch's held-out R² on the training frames.
    coef_ : ndarray of shape (n_patches, n_values)
    intercept_ : float
    """

    size: int = 48
    patch_sizes: Sequence[int] = (2, 4)
    window: int = 0
    store: StoreLike = None

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a ridge on every patch, and keep the best.

        Returns
        -------
        self
        """
        self._check()
        frames = self._training_frames(X)
        targets = check_targets(frames, y)
        inputs = self._pixels(frames), targets, time_blocks(frames)
        search = partial(self._search, *inputs)
        best = _Choice(*as_store(self.store).fetch(estimator_key(self, inputs), search))
        self.patch_size_ = best.patch_size
        self.patches_ = best.patches
        self.signal_ = best.signal
        self.coef_ = best.coefficients
        self.intercept_ = best.intercept
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each image.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        patches = _patches(self._pixels(self._frames(X)), self.patch_size_)[self.patches_]
        return np.einsum("pnv,pv->n", patches, self.coef_) + self.intercept_

    def facts(self) -> dict[str, str]:
        """Say what size the method sees.

        Returns
        -------
        dict of str to str
        """
        return {"size": f"{self.size} x {self.size}"}

    def _check(self) -> None:
        check_count("size", self.size)
        check_count("window", self.window, 0)
        divides = [side >= 1 and self.size % side == 0 for side in self.patch_sizes]
        if not divides or not all(divides):
            raise ValueError(
                f"Each of patch_sizes={self.patch_sizes!r} must divide size={self.size}."
            )

    def _search(self, pixels: np.ndarray, y: np.ndarray, blocks: np.ndarray | None) -> _Choice:
        choices = []
        for side in self.patch_sizes:
            solutions = [solve_ridge(patch, y[:, None], blocks) for patch in _patches(pixels, side)]
            weights = np.array([solution.weights[0] for solution in solutions])
            intercepts = np.array([solution.intercepts[0] for solution in solutions])
            residuals = np.array([solution.held_out[:, 0] - y for solution in solutions])
            errors = np.square(residuals).mean(axis=1)
            signal = (1 - errors / (y.var() or 1)).reshape(self.size // side, -1)
            for count in _COUNTS:
                best = np.argsort(errors, kind="stable")[:count]
                choice = _Choice(
                    patch_size=side,
                    patches=best,
                    signal=signal,
                    coefficients=weights[best] / len(best),
                    intercept=intercepts[best].mean(),
                    error=np.square(residuals[best].mean(axis=0)).mean(),
                )
                choices.append(choice)
        return min(choices, key=lambda choice: choice.error)

    def _pixels(self, frames: list[Frame]) -> np.ndarray:
        """(n, size, size, values), with the earlier frames as further channels."""
        if self.window:
            context(frames, "previous", "A temporal window")
        steps = zip(*(_history(frame, self.window) for frame in frames))
        shape = len(frames), self.size, self.size, 3
        layers = [pixel_rows(step, self.size, self.store).reshape(shape) for step in steps]
        return np.concatenate(layers, axis=3)


def _history(frame: Frame, window: int) -> list[Frame]:
    """A frame and those before it, cut and moved as it is. The earliest fills any gap."""
    history = [frame]
    for earlier in map(as_frame, (frame.previous or ())[:window]):
        if earlier.time and frame.time and earlier.time.timestamp() >= frame.time.timestamp():
            raise ValueError(
                f"{earlier.name} is given as previous to {frame.name}, but is not earlier."
            )
        crop = earlier.crop or frame.crop
        history.append(earlier.with_(crop=crop, shift=frame.shift, levels=frame.levels))
    return history + history[-1:] * (window + 1 - len(history))


def _patches(pixels: np.ndarray, side: int) -> np.ndarray:
    """(patches, n, values)."""
    n = len(pixels)
    count = pixels.shape[1] // side
    cells = pixels.reshape(n, count, side, count, -1)
    return cells.transpose(1, 3, 0, 2, 4).reshape(count**2, n, -1)
