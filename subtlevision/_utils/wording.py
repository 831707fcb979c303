"""Counts, lists and numbers as a reader would write them."""

import math
from collections.abc import Sequence

_IN_THE_LABELS_UNIT = ("rmse", "mae")
_NEGLIGIBLE = 0.005  # of a value, for a bound of its interval


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "image"), counted(1200, "image")
    ('1 image', '1,200 images')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(words: Sequence[str]) -> str:
    """Words with commas, and "and" before the last.

    >>> listed(["groups", "pairs", "copies"])
    'groups, pairs and copies'
    """
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def number(value: float, metric: str) -> str:
    """A metric's value, with as many digits as mean something."""
    if not math.isfinite(value):
        return "n/a"
    if metric in _IN_THE_LABELS_UNIT:
        return f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"
    return f"{value:.2f}" if metric == "r2" else f"{value:.1f}"


def with_interval(interval: Sequence[float], metric: str) -> str:
    """A value and its interval.

    >>> with_interval((85.71, 83.3, 88.24), "macc")
    '85.7 [83.3, 88.2]'
    >>> with_interval((0.096, -2.9e-5, 0.19), "rmse")
    '0.096 [0, 0.19]'
    """
    if metric in _IN_THE_LABELS_UNIT:
        interval = [0 if abs(each) < _NEGLIGIBLE * abs(interval[0]) else each for each in interval]
    value, low, high = (number(each, metric) for each in interval)
    return value if low in ("n/a", high) else f"{value} [{low}, {high}]"
