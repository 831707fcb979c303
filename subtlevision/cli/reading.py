"""From the arguments to images that are known to open."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence

import numpy as np

from .._utils.partitions import first_rows, members, number_groups
from ..datasets import Dataset, ImageList, load_data, read_images
from ..images import Frame, with_learnt_levels
from ..previews import Previews, preview
from .console import say

_REMEDY = "Mend them, or pass --skip-unreadable."
_AS_FOR_READ_IMAGES = ("image_column", "image_folder", "group_column")
_AS_FOR_LOAD_DATA = (
    *_AS_FOR_READ_IMAGES,
    *("label_column", "label_case", "group_pattern", "class_depth"),
    *("location", "timezone", "crop", "trust_clock"),
    *("weather", "weather_timezone", "weather_unit", "hour"),
)


def read_data(arguments: Namespace) -> tuple[Dataset, Previews]:
    """The labelled images, after a look at each. It prints how they were understood."""
    stated = {name: getattr(arguments, name) for name in _AS_FOR_LOAD_DATA}
    skips = arguments.skip_unreadable
    data = load_data(arguments.data, arguments.task, allow_missing=skips, **stated)
    if arguments.max_images and arguments.max_images < len(data):
        data.notes.append(f"A random sample of the {len(data):,} images was used.")
        data = data.take(_sample(data, arguments.max_images))
    previews = preview(with_learnt_levels(list(data.images)))
    if skips and previews.errors and len(previews.readable):
        data.notes += [f"Skipped {error}" for error in previews.errors.values()]
        data = data.take(previews.readable)
        previews = previews.take(previews.readable)
    previews.check(_REMEDY)
    say(data.summary())
    data.kind.check_learnable(data.target)
    return data, previews


def _sample(data: Dataset, count: int) -> np.ndarray:
    """Rows drawn evenly through the classes, with pairs kept whole."""
    tickets = np.random.default_rng(0).random(len(data))
    if data.kind.classes(data.target) is not None:
        for rows in members(number_groups(data.target)):
            tickets[rows] = np.argsort(np.argsort(tickets[rows])) / len(rows)
    pairs = number_groups(frame.pair_id for frame in data.images)
    return np.sort(np.argsort(tickets[first_rows(pairs)], kind="stable")[:count])


def find_images(sources: Sequence[str], arguments: Namespace) -> ImageList:
    """The images that some arguments name, where "-" stands for all of standard input."""
    named = [path for source in sources for path in (piped_paths() if source == "-" else [source])]
    stated = {name: getattr(arguments, name) for name in _AS_FOR_READ_IMAGES}
    images = read_images(named, allow_missing=arguments.skip_unreadable, **stated)
    for note in images.notes:
        say(note)
    return images


def piped_paths() -> Iterator[str]:
    """The lines of standard input, as they arrive."""
    return filter(None, map(str.strip, sys.stdin))


def readable(frames: Sequence[Frame], arguments: Namespace) -> list[Frame]:
    """The frames, once all are known to open; or on request those that do."""
    previews = preview(with_learnt_levels(frames))
    if not arguments.skip_unreadable:
        previews.check(_REMEDY)
    for error in previews.errors.values():
        say(f"Skipped {error}")
    return [frames[row] for row in previews.readable]


def all_readable(images: ImageList, arguments: Namespace) -> list[Frame]:
    """`readable`, where none at all is an error."""
    frames = readable(images.frames, arguments)
    if not frames:
        raise ValueError("None of the images can be read.")
    return frames
