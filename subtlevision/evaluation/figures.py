"""The report's plots and pictures, as PNG or JPEG bytes."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ..images import load_image

_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def _png(size: tuple[float, float], draw: Callable[[Figure], None]) -> bytes:
    with matplotlib.rc_context(_STYLE), io.BytesIO() as file:
        figure = Figure(size, dpi=100, layout="constrained")
        draw(figure)
        figure.savefig(file, format="png")
        return file.getvalue()


def thumbnail(image: Any) -> bytes:
    picture = Image.fromarray(load_image(image))
    picture.thumbnail((180, 180))
    with io.BytesIO() as file:
        picture.save(file, "JPEG", quality=80)
        return file.getvalue()


def scatter(truth: np.ndarray, predictions: np.ndarray) -> bytes:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.axline((truth.mean(), truth.mean()), slope=1, color="0.7", linewidth=1)
        axes.plot(truth, predictions, ".", markersize=4, alpha=0.6)
        axes.set(xlabel="true", ylabel="predicted")
        axes.set_aspect("equal", "datalim")

    return _png((3.3, 3.0), draw)


def over_time(
    times: Sequence[Any], truth: np.ndarray, predictions: Mapping[str, np.ndarray]
) -> bytes:
    order = sorted(range(len(times)), key=times.__getitem__)

    def draw(figure: Figure) -> None:
        axes, dates = figure.subplots(), np.array(times)[order]
        lines = axes.plot(dates, truth[order], color="black", linewidth=1.3)
        for values in predictions.values():
            lines += axes.plot(dates, values[order], linewidth=0.8)
        figure.legend(
            lines, ["true", *predictions], loc="outside upper left", ncols=5, frameon=False
        )

    return _png((10, 3.2), draw)


def bars(values: Mapping[str, float], label: str) -> bytes:
    names = sorted(values, key=values.__getitem__, reverse=True)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.bar(range(len(names)), [values[name] for name in names], width=0.85)
        step = len(names) // 70 + 1
        axes.set_xticks(range(0, len(names), step), names[::step], rotation=90, fontsize=7)
        axes.set(ylabel=label, xlim=(-1, len(names)))

    return _png((10, 4), draw)


def gallery(pictures: Sequence[tuple[str, np.ndarray]], columns: int = 6) -> bytes:
    rows = -(-len(pictures) // columns)

    def draw(figure: Figure) -> None:
        for place, (caption, picture) in enumerate(pictures, 1):
            axes = figure.add_subplot(rows, columns, place, title=caption)
            axes.imshow(picture)
            axes.set_axis_off()

    return _png((10, rows * 10 / columns), draw)
