"""Labelled images, in the one form that loaders give and comparisons take."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..images import Frame, as_frames
from ..tasks import Task, find_task, tell_task

if TYPE_CHECKING:
    from .webcams.cameras import Camera

type Cameras = Sequence[Camera]
type Marks = dict[str, list[tuple[float, float]]]


@dataclass(eq=False, repr=False, init=False)
class Dataset:
    """Images with their labels, and what a split has to respect.

    Parameters
    ----------
    images : sequence of images
        Kept as an array of Frames, so that a mask or an array of rows selects from it.
    target : array-like of shape (n,) or (n, n_attributes)
        A class, a number, or attribute marks (1, 0, NaN for unknown) for each image. `labels`
        is another name for it.
    task : {"classify", "regress", "attributes"}, optional
        By default told from `target`.
    groups : array-like of shape (n,), optional
        What must never be on both sides of a split, such as a subject. Kept as text.
    is_train : array-like of bool, optional
        The data's own split.
    attributes : sequence of (part, pattern), optional
        A name for each column of `target`.
    per_camera : bool, default=False
        Whether each `Frame.camera` gets a model of its own, and so lies on both sides.
    marks : sequence of dict, optional
        For each image, a part's name to a list of (x, y), as shares of the image's sides.
    unlabelled : sequence of Frames
        Frames chosen without their labels, for methods that adapt to a new camera.
    cameras : sequence of Camera
        The cameras of a webcam folder.
    dropped : dict
        What a webcam folder lost, counted by camera and reason.
    notes : sequence of str
        What the loader has to say. Every output repeats it.
    sources : sequence of paths
        The files that the loader looked at, such as tables. `files` adds the images.

    Examples
    --------
    >>> data = Dataset(["a.png", "b.png", "c.png"], ["dawn", "dusk", "dusk"])
    >>> data
    Dataset: classify. 3 images, 2 classes.
    Classes: dawn 1, dusk 2.
    >>> [frame.path for frame in data.images[data.target == "dusk"]]
    ['b.png', 'c.png']
    """

    images: np.ndarray
    target: np.ndarray
    task: str
    groups: np.ndarray | None
    is_train: np.ndarray | None
    attributes: list[tuple[str, str]] | None
    per_camera: bool
    marks: list[Marks] | None
    unlabelled: list[Frame]
    cameras: list[Camera]
    dropped: dict[tuple[str, str], int]
    notes: list[str]
    sources: list[str]

    def __init__(
        self,
        images: Any,
        target: Any,
        task: str | None = None,
        *,
        groups: Any = None,
        is_train: Any = None,
        attributes: Sequence[tuple[str, str]] | None = None,
        per_camera: bool = False,
        marks: Sequence[Marks] | None = None,
        unlabelled: Any = (),
        cameras: Cameras = (),
        dropped: dict[tuple[str, str], int] | None = None,
        notes: Sequence[str] = (),
        sources: Sequence[str | os.PathLike] = (),
    ) -> None:
        self.images = np.fromiter(as_frames(images), object)
        self.task = task or tell_task(target)
        self.attributes = None if attributes is None else list(attributes)
        self.target = self.kind.check_labels(self.images, target, self.attributes)
        self.groups = self._column("groups", groups, str)
        self.is_train = self._column("is_train", is_train, bool)
        self.per_camera = per_camera
        self.marks = None if marks is None else list(marks)
        self.unlabelled = as_frames(unlabelled) if len(unlabelled) else []
        self.cameras = list(cameras)
        self.dropped = dict(dropped or {})
        self.notes = list(notes)
        self.sources = [os.fspath(source) for source in sources]

    def _column(self, name: str, values: Any, kind: type) -> np.ndarray | None:
        if values is None:
            return None
        if len(values) != len(self):
            raise ValueError(f"There are {len(self)} images but {len(values)} values of {name}.")
        return np.array([kind(value) for value in values])

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"Dataset: {self.describe()}\n{self.kind.describe_labels(self.target)}".strip()

    @property
    def kind(self) -> Task:
        """The object for `task`."""
        return find_task(self.task)

    @property
    def labels(self) -> np.ndarray:
        """`target`, under the name that attribute data goes by."""
        return self.target

    @property
    def names(self) -> np.ndarray:
        """Each image's path, or its row number if it is no file."""
        return np.array([frame.path or str(row) for row, frame in enumerate(self.images)], object)

    @property
    def files(self) -> list[str]:
        """Every file that the data was read from, none of which an output may replace."""
        paths = [frame.path for frame in self.images if frame.path]
        return list(dict.fromkeys([*self.sources, *paths]))

    @property
    def attribute_names(self) -> list[str]:
        """Each column of attribute marks as "part::pattern", or as its number."""
        if self.attributes:
            return ["::".join(attribute) for attribute in self.attributes]
        return [str(column) for column in range(self.target.shape[1])]

    def has(self, field: str) -> bool:
        """Whether every image has this field of `Frame`."""
        return all(getattr(frame, field) is not None for frame in self.images)

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed."""
        return replace(self, **changes)

    def take(self, rows: Any) -> Self:
        """The same data with only some images, given as a mask or as row numbers."""
        rows = np.arange(len(self))[rows]
        return self.replace(
            images=self.images[rows],
            target=self.target[rows],
            groups=None if self.groups is None else self.groups[rows],
            is_train=None if self.is_train is None else self.is_train[rows],
            marks=None if self.marks is None else [self.marks[row] for row in rows],
        )

    def describe(self) -> str:
        """The task and the counts, in one line."""
        counts = [f"{len(self):,} images", self.kind.count_labels(self.target)]
        if self.groups is not None and len(set(self.groups)) > 1:
            counts.append(f"{len(set(self.groups))} groups")
        return f"{self.task}. {', '.join(counts)}."

    def summary(self) -> str:
        """What a run says of its data: `describe`, the classes with their counts, and the notes."""
        lines = [f"Task: {self.describe()}", self.kind.describe_labels(self.target), *self.notes]
        return "\n".join(filter(None, lines))
