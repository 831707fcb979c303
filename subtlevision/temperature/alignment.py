"""Alignment for a camera that drifts."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import cv2
import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.parallel import map_each
from .._utils.validation import check_positive
from ..base import ImageEstimator, parameters
from ..images import Frame, load_image, pixel_key
from ..store import StoreLike, as_store, estimator_key

_WIDEST = 512  # pixels at which frames are compared
_REFERENCE_FRAMES = 64
_FAINTEST_MATCH = 0.05  # Under this the view is hidden, by fog or the night.


@parameters
class FrameAligner(TransformerMixin, ImageEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Frames to the same Frames with a `shift`, found by phase correlation.

    Each camera's reference is the median of its training frames. Shifts are whole pixels, so that
    no frame is blurred more than another. A frame that matches nowhere, and one from a camera
    that `fit` did not see, stays as it is.

    Parameters
    ----------
    max_shift : float
        The largest shift that is believed, as a share of the width.

    Attributes
    ----------
    references_ : dict of str to ndarray
        Each camera's usual edges.

    Examples
    --------
    >>> view = np.random.default_rng(0).random((64, 64))
    >>> FrameAligner().fit([view]).transform([np.roll(view, 3, axis=1)])[0].shift
    (-3, 0)
    """

    max_shift: float = 0.1
    store: StoreLike = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Make each camera's reference.

        Returns
        -------
        self
        """
        check_positive("max_shift", self.max_shift)
        cameras: dict[str, list[Frame]] = {}
        for frame in self._training_frames(X):
            cameras.setdefault(str(frame.camera), []).append(frame.with_(shift=None))
        self.references_ = {camera: _reference(frames) for camera, frames in cameras.items()}
        return self

    def transform(self, X: Any) -> list[Frame]:
        """Find each frame's shift.

        Returns
        -------
        list of n_samples Frames
        """
        check_is_fitted(self)
        frames = self._frames(X)
        for camera, rows in self._by_camera(frames).items():
            reference = self.references_[camera]
            key = estimator_key(self, reference)
            measure = partial(_shifts, reference, self.max_shift)
            unmoved = [frames[row].with_(shift=None) for row in rows]
            shifts = as_store(self.store).rows(key, unmoved, measure, "Aligning")
            for row, (dx, dy) in zip(rows, shifts.tolist()):
                frames[row] = frames[row].with_(shift=(dx, dy) if dx or dy else None)
        return frames

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the one output.

        Parameters
        ----------
        input_features : array-like of str or None
            Ignored.

        Returns
        -------
        ndarray of one str
        """
        return np.array(["frame"], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Keep giving Frames, so that a pipeline can set the output of its later steps.

        Parameters
        ----------
        transform : str or None
            Ignored.

        Returns
        -------
        self
        """
        return self

    def _by_camera(self, frames: list[Frame]) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, frame in enumerate(frames):
            camera = str(frame.camera)
            if frame.camera is None and len(self.references_) == 1:
                (camera,) = self.references_
            if camera in self.references_:
                rows.setdefault(camera, []).append(row)
        return rows


def _grey(frame: Frame) -> np.ndarray:
    return cv2.cvtColor(load_image(frame), cv2.COLOR_RGB2GRAY)


def _edges(grey: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Edge strength, which unlike brightness is much the same in any light."""
    small = cv2.resize(grey, (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
    slopes = (cv2.Sobel(small, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    strength = np.sqrt(cv2.magnitude(*slopes))
    return strength / (strength.mean() + 1e-6)


def _working_copy(frame: Frame) -> np.ndarray:
    grey = _grey(frame)
    zoom = min(1, _WIDEST / max(grey.shape))
    size = [max(2, round(zoom * side)) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def _reference(frames: list[Frame]) -> np.ndarray:
    # Chosen by time where there is one, else by content: never by row order.
    if all(frame.time for frame in frames):
        step = len(frames) // _REFERENCE_FRAMES + 1
        frames = sorted(frames, key=lambda frame: str(frame.time))[::step]
    greys = sorted(map_each(_working_copy, frames, "Reading"), key=pixel_key)[:_REFERENCE_FRAMES]
    edges = [_edges(grey, greys[0].shape) for grey in greys]
    rough = np.median(edges, axis=0)
    moves = [np.rint(_offset(each, rough)).astype(int) for each in edges]
    return np.median([np.roll(each, move, (1, 0)) for each, move in zip(edges, moves)], axis=0)


def _offset(edges: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The (dx, dy) that brings edges onto the reference."""
    window = cv2.createHanningWindow(reference.shape[::-1], cv2.CV_32F)
    # OpenCV centres its peak correctly only on even sizes, and may write to its arguments.
    sizes = [2 * cv2.getOptimalDFTSize(-(-side // 2)) for side in reference.shape]
    padding = [(0, size - side) for size, side in zip(sizes, reference.shape)]
    planes = [np.pad((plane - plane.mean()) * window, padding) for plane in (edges, reference)]
    offset, match = cv2.phaseCorrelate(*planes)
    return np.array(offset) if match >= _FAINTEST_MATCH else np.zeros(2)


def _shifts(reference: np.ndarray, max_shift: float, frames: Sequence[Frame]) -> list[np.ndarray]:
    shifts = []
    for grey in map(_grey, frames):
        zoom = np.divide(grey.shape, reference.shape)[::-1]
        shift = np.rint(_offset(_edges(grey, reference.shape), reference) * zoom).astype(int)
        is_believed = np.hypot(*shift) <= max_shift * grey.shape[1]
        shifts.append(shift if is_believed else np.zeros_like(shift))
    return shifts
