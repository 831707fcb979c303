"""The images and labels of a comparison."""

import os
import posixpath
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._utils.validation import (
    check_choice,
    check_lengths,
    check_marks,
    check_targets,
    encode_classes,
)
from ..images import Frame, as_frames
from ..tasks import tell_task
from .methods import TASKS

OVERALL = "all"


@dataclass(eq=False)
class Problem:
    frames: list[Frame]
    y: np.ndarray
    task: str
    groups: np.ndarray | None = None  # as text
    attributes: list[tuple[str, str]] | None = None

    @classmethod
    def of(
        cls, X: Any, y: Any, groups: Any = None, task: str | None = None, attributes: Any = None
    ) -> "Problem":
        """Check the labels, and tell the task from them unless it is given."""
        frames = as_frames(X)
        check_lengths(frames, y)
        y = np.asarray(y)
        task = task or tell_task(y)
        check_choice("task", task, TASKS)
        if task == "classify":
            classes, labels = encode_classes(frames, y)
            y = classes[labels]
        elif task == "regress":
            y = check_targets(frames, y)
        else:
            y = check_marks(frames, y, None if attributes is None else len(attributes))
        if groups is not None:
            if len(groups) != len(frames):
                raise ValueError(f"There are {len(frames)} images but {len(groups)} groups.")
            groups = np.array([f"{it} (a group)" if it == OVERALL else str(it) for it in groups])
        return cls(frames, y, task, groups, attributes)

    def take(self, rows: np.ndarray) -> "Problem":
        groups = None if self.groups is None else self.groups[rows]
        return Problem(
            [self.frames[row] for row in rows], self.y[rows], self.task, groups, self.attributes
        )

    @cached_property
    def classes(self) -> np.ndarray:
        return np.unique(self.y)

    @cached_property
    def names(self) -> np.ndarray:
        """Each image's path, or its row number if it is no file."""
        return np.array([it.path or str(row) for row, it in enumerate(self.frames)], object)

    @cached_property
    def attribute_names(self) -> list[str]:
        named = ["::".join(it) for it in self.attributes or []]
        return named or [str(column) for column in range(self.y.shape[1])]

    def has(self, field: str) -> bool:
        return all(getattr(frame, field) is not None for frame in self.frames)

    @property
    def is_by_scene(self) -> bool:
        """Whether each camera gets a model of its own, as for `load_temperature`'s frames."""
        is_paired_by_camera = all(frame.same_day is not None for frame in self.frames)
        return (
            self.task == "regress"
            and self.has("time")
            and self.has("camera")
            and is_paired_by_camera
        )

    def describe(self) -> str:
        labels = {
            "classify": lambda: f"{len(self.classes)} classes",
            "regress": lambda: f"numbers from {self.y.min():.4g} to {self.y.max():.4g}",
            "attributes": lambda: f"{self.y.shape[1]} attributes",
        }[self.task]()
        count = 0 if self.groups is None else len(set(self.groups))
        groups = f", {count} groups" if count > 1 else ""
        return f"Task: {self.task}. {len(self.frames):,} images, {labels}{groups}."


def portable_names(names: Any) -> list[str]:
    """Paths without the folder that all share, so that they stay the same when the data moves."""
    paths = [os.path.abspath(name).replace("\\", "/") for name in names]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in paths])
    return [path[len(shared) :].lstrip("/") for path in paths]
