"""Dense SIFT over a pyramid of scales."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from .._utils.validation import check_choice, check_count, check_positive
from ..base import parameters
from ..images import DRAFT_HEADROOM, Frame, as_frame, read_pixels, shape_before_reduction
from ..store import make_key, settings_of
from ._kernels.gradients import SIZE, describe, finish, make_axis, make_window
from ._kernels.planes import COLOUR_SPACES, Plane, resize, split_channels
from ._kernels.simd import aligned

SEVEN_SCALES = tuple(2 ** (-level / 2) for level in range(7))
MAX_SCALE = 8
_TILE = 20_000  # descriptors
_FEWEST_BAND_ROWS = 32  # Bands overlap by a frame's height, so they must not be thin.


class _Band(NamedTuple):
    """Rows of frames in one level, by the pixel on which each frame's first cell is centred."""

    level: tuple[int, int]
    ys: range
    xs: range

    @property
    def size(self) -> int:
        return len(self.ys) * len(self.xs)


@parameters
class DenseSIFT(BaseEstimator):
    """SIFT descriptors on a grid, equal to those of VLFeat's `vl_dsift`.

    Parameters
    ----------
    step : int
        The distance between descriptors, in pixels of each resized level.
    bin_size : int
        The side of each of a descriptor's 4 x 4 cells, likewise.
    scales : sequence of float
        Factors by which the image is resized. A level too small for a descriptor gives none, and
        an image too small for any is stretched until it gives one.
    max_height : int or None
        A taller image is first shrunk to this. None keeps every size.
    min_size : int or None
        An image whose longer side is under this is first enlarged to it.
    draft : bool
        Whether a large JPEG is decoded at a half, a quarter or an eighth of its size, down to
        1.5 times `max_height`. It is several times as fast, and changes pixels slightly.
    backend : {"native", "vlfeat"}
        "vlfeat" runs each level through cyvlfeat.
    window : {"flat", "gaussian"}
        "flat" is VLFeat's fast option.
    root : bool
        Whether to give RootSIFT.
    contrast_threshold : float
        Descriptors whose VLFeat "norm" is lower become zeros. PHOW uses 0.005.
    colour : {"grey", "rgb", "opponent"}
        Grey gives 128 values, and the others 384.

    Examples
    --------
    >>> xy, descriptors = DenseSIFT(scales=(1,)).extract(np.eye(32))
    >>> xy.tolist(), descriptors.shape
    ([[12.0, 12.0], [16.0, 12.0], [12.0, 16.0], [16.0, 16.0]], (4, 128))
    """

    step: int = 4
    bin_size: int = 8
    scales: Sequence[float] = SEVEN_SCALES
    max_height: int | None = 480
    _: KW_ONLY
    min_size: int | None = None
    draft: bool = False
    backend: str = "native"
    window: str = "flat"
    root: bool = False
    contrast_threshold: float = 0.0
    colour: str = "grey"

    def extract(self, image: Any) -> tuple[np.ndarray, np.ndarray]:
        """Describe one image.

        Parameters
        ----------
        image : path, PIL image, array or Frame
            Of any size.

        Returns
        -------
        xy : float32 ndarray of shape (n, 2)
            The descriptors' centres as x, y in pixels of `image`.
        descriptors : float32 ndarray of shape (n, 128), or (n, 384) in colour
        """
        frame = as_frame(image)
        pixels = self._read(frame)
        shape = pixels.shape
        if self._draft_height:
            shape = shape_before_reduction(frame, least=(0, self._draft_height)) or shape
        bands = self._bands(pixels.shape)
        xy, descriptors = self._allocate(sum(band.size for band in bands))
        start = 0
        for band, planes in self._with_planes(pixels, bands):
            rows = slice(start, start + band.size)
            self._fill(band, planes, shape, xy[rows], descriptors[rows])
            start = rows.stop
        return xy, descriptors

    def cache_key(self) -> str | None:
        """Say what the store knows these descriptors by. A subclass must supply its own.

        Returns
        -------
        str or None
        """
        return make_key(settings_of(self)) if type(self) is DenseSIFT else None

    @property
    def _draft_height(self) -> int:
        """The least to which a JPEG may be reduced as it is decoded, or 0 if it may not."""
        if not self.draft or self.max_height is None:
            return 0
        return math.ceil(DRAFT_HEADROOM * self.max_height)

    def _read(self, frame: Frame) -> np.ndarray:
        return read_pixels(frame, min_height=self._draft_height)

    def _tiles(
        self, pixels: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, tuple[float, float]]]:
        """`extract` in pieces, with a cell's sides as shares. Each piece overwrites the last."""
        bands = self._bands(pixels.shape)
        xy, descriptors = self._allocate(max(band.size for band in bands))
        for band, planes in self._with_planes(pixels, bands):
            self._fill(band, planes, pixels.shape, xy[: band.size], descriptors[: band.size])
            height, width = band.level
            cell = self.bin_size / width, self.bin_size / height
            yield xy[: band.size], descriptors[: band.size], cell

    def _check(self) -> None:
        check_count("step", self.step)
        check_count("bin_size", self.bin_size)
        if self.max_height is not None:
            check_count("max_height", self.max_height, 3 * self.bin_size + 1)
        if self.min_size is not None:
            check_count("min_size", self.min_size)
        check_choice("backend", self.backend, ("native", "vlfeat"))
        check_choice("window", self.window, ("flat", "gaussian"))
        check_choice("colour", self.colour, COLOUR_SPACES)
        if np.ndim(self.scales) != 1 or not len(self.scales) or max(self.scales) > MAX_SCALE:
            raise ValueError(f"scales must list factors up to {MAX_SCALE}, not {self.scales!r}.")
        check_positive("Each scale", min(self.scales))

    def _base_size(self, height: int, width: int) -> tuple[int, int]:
        """The size of an image before any of `scales`."""
        longer = max(height, width)
        if self.min_size is not None and longer < self.min_size:
            height = math.ceil(height * self.min_size / longer)
            width = math.ceil(width * self.min_size / longer)
        if self.max_height is not None and height > self.max_height:
            width = math.ceil(width * self.max_height / height)
            height = self.max_height
        least = math.floor((3 * self.bin_size + 1e-6) / max(self.scales)) + 1
        return max(height, least), max(width, least)

    def _bands(self, shape: tuple[int, ...]) -> list[_Band]:
        self._check()
        base_size = self._base_size(*shape[:2])
        span = 3 * self.bin_size
        bands = []
        for scale in self.scales:
            height, width = (math.ceil(side * scale - 1e-9) for side in base_size)
            ys = range(0, height - span, self.step)
            xs = range(0, width - span, self.step)
            if ys and xs:
                rows = max(_TILE // len(xs), _FEWEST_BAND_ROWS)
                if self.backend == "vlfeat":
                    rows = len(ys)
                starts = range(0, len(ys), rows)
                bands += [_Band((height, width), ys[y : y + rows], xs) for y in starts]
        return bands

    def _allocate(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        length = SIZE * len(COLOUR_SPACES[self.colour])
        return np.empty((count, 2), np.float32), aligned((count, length), zero=False)

    def _with_planes(
        self, pixels: np.ndarray, bands: list[_Band]
    ) -> Iterator[tuple[_Band, list[Plane]]]:
        planes = base = split_channels(pixels, self.colour, *self._base_size(*pixels.shape[:2]))
        for band in bands:
            if band.level != planes[0][1:]:
                planes = [resize(plane, *band.level) for plane in base]
            yield band, planes

    def _fill(
        self,
        band: _Band,
        planes: list[Plane],
        shape: tuple[int, ...],
        xy: np.ndarray,
        out: np.ndarray,
    ) -> None:
        grid = xy.reshape(len(band.ys), len(band.xs), 2)
        grid[..., 0] = self._centres(band.xs, shape[1] / band.level[1])
        grid[..., 1] = self._centres(band.ys, shape[0] / band.level[0])[:, None]
        run = self._native if self.backend == "native" else self._vlfeat
        contrasts = [run(band, plane, out, SIZE * channel) for channel, plane in enumerate(planes)]
        if self.root or self.contrast_threshold or len(planes) > 1:
            contrast = np.mean(contrasts, axis=0) if self.colour == "rgb" else contrasts[0]
            finish(out, contrast < self.contrast_threshold, bool(self.root))

    def _centres(self, origins: range, zoom: float) -> np.ndarray:
        in_level = np.arange(origins.start, origins.stop, origins.step) + 1.5 * self.bin_size
        return (in_level + 0.5) * zoom - 0.5

    def _native(self, band: _Band, plane: Plane, out: np.ndarray, offset: int) -> np.ndarray:
        geometry = self.bin_size, self.window == "flat"
        rows = make_axis(band.ys, *geometry)
        columns = make_axis(band.xs, *geometry)
        masses = describe(plane, rows, columns, make_window(*geometry), out, offset)
        return masses / (3 * self.bin_size + 1) ** 2

    def _vlfeat(self, band: _Band, plane: Plane, out: np.ndarray, offset: int) -> np.ndarray:
        try:
            from cyvlfeat.sift import dsift
        except ImportError as error:
            raise ImportError(
                'backend="vlfeat" needs cyvlfeat: docs/vlfeat.md says how to install it.'
            ) from error
        frames, descriptors = dsift(
            plane.values[: plane.height, : plane.width],
            step=int(self.step),
            size=int(self.bin_size),
            fast=self.window == "flat",
            norm=True,
            float_descriptors=True,
        )
        # cyvlfeat scales by 512 and saturates at 255. What was cut off is the missing length.
        for row in np.flatnonzero(descriptors.max(axis=1) >= 255):
            cut = descriptors[row] >= 255
            values = descriptors[row]
            values[cut] = np.sqrt((512**2 - values[~cut] @ values[~cut]) / cut.sum())
        np.divide(descriptors, 512, out=out[:, offset : offset + SIZE])
        return frames[:, 2]
