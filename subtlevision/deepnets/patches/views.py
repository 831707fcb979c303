"""The scales at which images are looked at, and how each is cut into tiles."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...images import Frame, load_image, load_to_shrink
from ..backbones import Backbone
from ..backbones.views import resize

BASE_SIZE = 224
_LARGEST_WHOLE = 336  # Attention costs the square of a tile's patches.
_MOST_ENLARGED = 1.5  # times the images' own size
_MEASURED_IMAGES = 9
_TOKEN = 14  # pixels a side, by which a budget is counted for any backbone
_SHALLOW_COST = 0.5  # of a whole pass
_FEWEST_STEPS = 2  # on a tile's side

type PlainView = tuple[int, bool, bool]


class View(NamedTuple):
    """A way to show an image to the backbone.

    `size` is the side of the square whose area the image is brought to, keeping its shape.
    A `turned` image is upside down. A `shallow` pass ends at the lowest of the layers.
    """

    size: int
    turned: bool = False
    shallow: bool = False

    @property
    def plain(self) -> PlainView:
        """As the store and model files hold it."""
        return self.size, self.turned, self.shallow

    @property
    def is_tiled(self) -> bool:
        return self.size > _LARGEST_WHOLE

    @property
    def tokens(self) -> float:
        """The cost of one image."""
        return (self.size / _TOKEN) ** 2 * (_SHALLOW_COST if self.shallow else 1)


def read_tiles(frame: Frame, view: View, backbone: Backbone) -> np.ndarray:
    """An image as (rows, columns, h, w, 3): equal tiles that cover it, edge to edge."""
    pixels = load_to_shrink(frame, view.size)
    height, width = pixels.shape[:2]
    zoom = view.size / math.sqrt(height * width)
    # A sliver cannot get thinner than a few patches, so it must not get longer either.
    longest = view.size**2 / (_FEWEST_STEPS * backbone.step)
    rows, tile_height = _divide(min(zoom * height, longest), view, backbone)
    columns, tile_width = _divide(min(zoom * width, longest), view, backbone)
    pixels = resize(pixels, rows * tile_height, columns * tile_width)
    if view.turned:
        pixels = pixels[::-1, ::-1]
    return pixels.reshape(rows, tile_height, columns, tile_width, 3).swapaxes(1, 2)


def _divide(length: float, view: View, backbone: Backbone) -> tuple[int, int]:
    """How many tiles lie along one side, and their length."""
    count = max(1, round(length / backbone.size))
    if not backbone.takes_any_shape:
        return count, backbone.size
    if not view.is_tiled:
        count = 1
    steps = max(_FEWEST_STEPS, round(length / count / backbone.step))
    return count, steps * backbone.step


def plan_views(frames: Sequence[Frame], budget: float) -> list[list[View]]:
    """The sets of views to try heads on, from coarse to fine, within `budget` tokens in all.

    The finest affordable scale is paid for first, since only it may show a tiny mark.
    """
    first = View(BASE_SIZE)
    left = budget / len(frames) - first.tokens
    scales = _scales(_MOST_ENLARGED * _own_size(frames))
    whole = [view for view in scales if not view.is_tiled]
    tiled = [view for view in scales if view.is_tiled and view.tokens <= left]
    finest_first = tiled[::-2]  # Each has half the side of the last.
    paid = []
    for view in [*finest_first[:1], *whole, View(BASE_SIZE, turned=True), *finest_first[1:]]:
        if view.tokens <= left:
            paid.append(view)
            left -= view.tokens
    more_whole = [view for view in sorted(paid) if not view.is_tiled]
    plan = [[first], [first, *more_whole]] if more_whole else [[first]]
    return plan + [[view] for view in sorted(paid) if view.is_tiled]


def _scales(largest: float) -> list[View]:
    """Sizes that double in area. They are fixed, so that fits on other folds share passes."""
    views: list[View] = []
    while True:
        size = _TOKEN * round(BASE_SIZE * math.sqrt(2) ** (len(views) + 1) / _TOKEN)
        if size > largest:
            return views
        views.append(View(size, shallow=View(size).is_tiled))


def _own_size(frames: Sequence[Frame]) -> float:
    """The side of a square with the area of a typical image."""
    rows = np.unique(np.linspace(0, len(frames) - 1, _MEASURED_IMAGES).astype(int))
    areas = [math.prod(load_image(frames[row]).shape[:2]) for row in rows]
    return math.sqrt(np.median(areas))
