"""The report's plots, as PNG bytes."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..evaluation.learning import LearningCurve
from ..tasks import Plot

_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_SMALL = (3.6, 3.2)  # inches
_PAGE_WIDTH = 10
_MARKS: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.2},
    "points": {"linestyle": "", "marker": ".", "markersize": 4, "alpha": 0.6},
    "line and points": {"marker": "o", "markersize": 4},
}
_MOST_TICKS = 70
_MOST_DAYS_BY_THE_HOUR = 45  # Over more, each day's rise and fall blurs into a band.


def _png(size: tuple[float, float], draw: Callable[[Figure], None]) -> bytes:
    with matplotlib.rc_context(_STYLE), io.BytesIO() as file:
        figure = Figure(size, dpi=100, layout="constrained")
        draw(figure)
        figure.savefig(file, format="png")
        return file.getvalue()


def small_plot(plot: Plot) -> bytes:
    """A plot that a task describes."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        lines = [axes.plot(*points, **_MARKS[plot.style])[0] for points in plot.series.values()]
        axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
        if plot.limits:
            low, high = plot.limits
            padded = (low - 0.02 * (high - low), high + 0.02 * (high - low))
            axes.set(xlim=padded, ylim=padded)
        if plot.has_diagonal:
            middle = float(np.mean(axes.get_xlim()))
            axes.axline((middle, middle), slope=1, color="0.7", linewidth=1, zorder=0)
        if any(plot.series):
            names = list(plot.series)
            figure.legend(
                lines, names, loc="outside lower center", ncols=3, fontsize=7, frameon=False
            )

    return _png(_SMALL, draw)


def learning(curve: LearningCurve) -> bytes:
    """The score, with its interval, against the number of training images."""
    values, lows, highs = np.transpose([score.interval() for score in curve.scores])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.errorbar(curve.sizes, values, [values - lows, highs - values], marker="o", capsize=3)
        axes.set(xlabel="training images", ylabel=curve.metric.title, xticks=curve.sizes)

    return _png(_SMALL, draw)


def over_time(
    times: Sequence[Any], truth: np.ndarray, predictions: Mapping[str, np.ndarray]
) -> bytes:
    """The truth and some methods' predictions, against the date."""
    lines, label = time_lines(times, [truth, *predictions.values()])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        drawn = axes.plot(lines.iloc[:, 0], color="black", linewidth=1.3)
        drawn += axes.plot(lines.iloc[:, 1:], linewidth=0.8)
        axes.set(ylabel=label)
        names = ["true", *predictions]
        figure.legend(drawn, names, loc="outside upper left", ncols=5, frameon=False)

    return _png((_PAGE_WIDTH, 3.2), draw)


def time_lines(times: Sequence[Any], series: Sequence[np.ndarray]) -> tuple[pd.DataFrame, str]:
    """A column for each series, in the order of the camera's clock, and a label for their axis."""
    clock = pd.DatetimeIndex([time.replace(tzinfo=None) for time in times])
    lines = pd.DataFrame(np.column_stack(series), clock).sort_index()
    daily = lines.groupby(lines.index.normalize()).mean()
    if _MOST_DAYS_BY_THE_HOUR < len(daily) < len(lines):
        return daily, "each day's mean"
    return lines, ""


def bars(values: Mapping[str, float], label: str) -> bytes:
    """A bar for each name, the highest first."""
    names = sorted(values, key=values.__getitem__, reverse=True)
    step = len(names) // _MOST_TICKS + 1

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.bar(range(len(names)), [values[name] for name in names], width=0.85)
        axes.set_xticks(range(0, len(names), step), names[::step], rotation=90, fontsize=7)
        axes.set(ylabel=label, xlim=(-1, len(names)))

    return _png((_PAGE_WIDTH, 4), draw)


def gallery(pictures: Sequence[tuple[str, np.ndarray]], columns: int = 6) -> bytes:
    """Captioned pictures in a grid."""
    rows = -(-len(pictures) // columns)

    def draw(figure: Figure) -> None:
        for place, (caption, picture) in enumerate(pictures, 1):
            axes = figure.add_subplot(rows, columns, place, title=caption)
            axes.imshow(picture)
            axes.set_axis_off()

    return _png((_PAGE_WIDTH, rows * _PAGE_WIDTH / columns), draw)
