"""The report's pictures: sure answers, mistakes, doubtful labels and look-alikes."""

import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
from PIL import Image

from .._utils.partitions import members
from .._utils.wording import counted
from ..drawing import overlay
from ..evaluation import Result
from ..evaluation.examples import surest_of_each_class, without_repeats, worst_mistakes
from ..images import Frame, ImageError, learn_levels, load_image, with_levels

_SMALL = 180  # pixels
_LARGE = 360
_SUSPECTS = 12
_SETS = 4
_OF_EACH_SET = 6


@dataclass(frozen=True)
class Card:
    """JPEG pictures side by side, over one caption."""

    pictures: list[bytes]
    caption: str


@dataclass(frozen=True)
class Gallery:
    """A section of the report. `name` is its class in the page."""

    name: str
    title: str
    remark: str
    cards: list[Card]


class Galleries:
    """Makes the galleries of a result."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.names = result.data.names
        self.levels = learn_levels(list(result.data.images))

    def all(self) -> list[Gallery]:
        """Those that have anything to show."""
        galleries = [*self._examples(), self._suspects(), self._look_alikes()]
        return [gallery for gallery in galleries if gallery.cards]

    def _examples(self) -> list[Gallery]:
        result = self.result
        label = result.best_learner()
        if label is None:
            return []
        run = result.runs[label]
        answers = run.answers[0]
        rows = result.split.tested

        def cards(places: np.ndarray) -> list[Card]:
            shown = []
            for place, row in zip(places, rows[places]):
                caption = result.data.kind.caption(
                    result.data.target[row],
                    answers.predictions[place],
                    lambda: result.data.attribute_names,
                )
                shown += self._card([row], f"{self._name(row)}\n{caption}", run.maps.get(row))
            return shown

        if run.maps:
            remark = "Beside each image is its map: brighter is more evidence for the prediction."
        else:
            remark = "There are no maps of this method's evidence."
        surest = cards(surest_of_each_class(result.data, rows, answers))
        mistakes = cards(worst_mistakes(result.data, result.split, rows, answers))
        name = result.shown(label)
        return [
            Gallery("surest", f"What {name} is surest of, in each class", remark, surest),
            Gallery("mistake", f"The worst mistakes of {name}", remark, mistakes),
        ]

    def _suspects(self) -> Gallery:
        suspects = self.result.suspects
        if suspects is not None:
            suspects = suspects.iloc[without_repeats(self.result.split, suspects.index.to_numpy())]
        cards = []
        for suspect in [] if suspects is None else suspects.head(_SUSPECTS).itertuples():
            caption = f"labelled: {suspect.truth}\nlooks like: {suspect.suggestion}"
            cards += self._card([suspect.Index], f"{self._name(suspect.Index)}\n{caption}")
        remark = "The best method doubts these labels most. suspects.csv has the whole list."
        return Gallery("suspect", "Labels to check", remark, cards)

    def _look_alikes(self) -> Gallery:
        found = self.result.split.look_alikes
        sets = [] if found is None else [rows for rows in members(found.sets) if len(rows) > 1]
        sets.sort(key=len, reverse=True)
        cards = []
        for rows in sets[:: max(1, len(sets) // _SETS)][:_SETS]:
            caption = f"{self._name(rows[0])} and {counted(len(rows) - 1, 'other')}"
            cards += self._card(rows[:_OF_EACH_SET], caption)
        remark = f"The largest of {counted(len(sets), 'set')}, and some others."
        return Gallery("alike", "Look-alikes", remark, cards)

    def _name(self, row: int) -> str:
        return "/".join(PurePath(self.names[row]).parts[-2:])

    def _card(
        self, rows: Iterable[int], caption: str, heat: np.ndarray | None = None
    ) -> list[Card]:
        """A card, or none if a file has gone since it was scored."""
        frames = with_levels([self.result.data.images[row] for row in rows], self.levels)
        with suppress(ImageError):
            if heat is None:
                images = [load_image(frame, min_height=_SMALL) for frame in frames]
                return [Card([_jpeg(pixels, _SMALL) for pixels in images], caption)]
            return [Card(_with_map(frames[0], heat), caption)]
        return []


def _with_map(frame: Frame, heat: np.ndarray) -> list[bytes]:
    """The image and its map; if that shrinks it much, also the map's peak at full size."""
    pixels = load_image(frame)
    pictures = [pixels, overlay(pixels, heat)]
    if max(pixels.shape[:2]) > 2 * _LARGE:
        peak = np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5
        corner = peak * pixels.shape[:2] / heat.shape - _LARGE / 2
        top, left = np.maximum(corner, 0).astype(int)
        pictures.append(pixels[top : top + _LARGE, left : left + _LARGE])
    return [_jpeg(picture, _LARGE) for picture in pictures]


def _jpeg(pixels: np.ndarray, side: int) -> bytes:
    picture = Image.fromarray(pixels)
    picture.thumbnail((side, side))
    with io.BytesIO() as file:
        picture.save(file, "JPEG", quality=85)
        return file.getvalue()
