"""One object for each kind of label, and the one rule that tells which kind labels are."""

from typing import Any

import numpy as np

from .._utils.validation import check_choice
from .attributes import Attributes
from .classification import Classification
from .regression import Regression
from .task import OVERALL, Answers, Grid, Metric, Metrics, Plot, Scores, Task

__all__ = [
    "OVERALL",
    "TASKS",
    "Answers",
    "Grid",
    "Metric",
    "Metrics",
    "Plot",
    "Scores",
    "Task",
    "find_task",
    "task_of",
    "tell_task",
]

TASKS: dict[str, Task] = {
    task.name: task for task in (Classification(), Regression(), Attributes())
}
_FEW_CODES = 20
_USES_OF_EACH_CODE = 10


def find_task(name: str) -> Task:
    """The object for a task's name."""
    check_choice("task", name, TASKS)
    return TASKS[name]


def task_of(model: Any) -> Task:
    """The task that a fitted model serves."""
    for task in TASKS.values():
        if task.is_served_by(model):
            return task
    raise ValueError(f"A {type(model).__name__} predicts nothing.")


def tell_task(labels: Any) -> str:
    """Several columns are attributes; text and the codes of classes are classes.

    >>> tell_task([0, 1, 1, 0]), tell_task([12, 15, 19, 23]), tell_task(["a", "b"])
    ('classify', 'regress', 'classify')
    """
    labels = np.asarray(labels)
    if labels.ndim == 2 and labels.shape[1] > 1:
        return "attributes"
    is_numeric = labels.dtype.kind in "iuf"
    return "regress" if is_numeric and not _are_class_codes(labels) else "classify"


def _are_class_codes(values: np.ndarray) -> bool:
    """Whole numbers that are few and repeated, or that count up from 0 or 1, each used often."""
    codes, uses = np.unique(values, return_counts=True)
    if not np.isfinite(codes).all() or (codes % 1).any():
        return False
    if len(codes) <= max(2, min(_FEW_CODES, len(values) / 3)):
        return True
    are_serial = codes[0] in (0, 1) and (np.diff(codes) == 1).all()
    return bool(are_serial and uses.min() >= _USES_OF_EACH_CODE)
