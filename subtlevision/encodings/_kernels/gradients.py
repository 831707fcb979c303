"""Dense SIFT on one plane: gradients, pooling into cells, and gathering cells into descriptors.

x runs right and y down. Orientation bin t is centred on 45t degrees of atan2(gy, gx). Entry
t + 8i + 32j of a descriptor is bin t of the cell in column i and row j.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._utils.jit import inlined, kernel
from .planes import Plane
from .simd import (
    LANES,
    absolute,
    aligned,
    full,
    join,
    load,
    maximum,
    minimum,
    part,
    sqrt,
    store,
    stream,
    total,
    transpose,
    where_less,
)

SIZE = 128
_BIN_OF_LANE = np.repeat(np.arange(8, dtype=np.float32), LANES)


class Window(NamedTuple):
    """How pixels weigh in each of the four cells along an axis."""

    taps: np.ndarray  # (kinds, 2 * bin_size, 8): a filter, repeated for each orientation
    gains: np.ndarray  # (128,): the factor of each entry


class Axis(NamedTuple):
    """The distinct cells that the frames along one axis use. Flat windows share most of them."""

    centres: np.ndarray  # (cells,), in ascending order
    kinds: np.ndarray  # (cells,): which filter pools each
    cells: np.ndarray  # (frames, 4)


@lru_cache(maxsize=64)
def make_window(bin_size: int, flat: bool) -> Window:
    offsets = np.arange(1 - bin_size, bin_size + 1)
    triangle = 1 - np.abs(offsets) / bin_size
    from_centre = offsets + bin_size * (np.arange(4)[:, None] - 1.5)
    gaussian = np.exp(-0.5 * (from_centre / (2 * bin_size)) ** 2)
    filters = triangle[None] if flat else triangle * gaussian
    gain = gaussian[:, :-1].mean(axis=1) if flat else np.ones(4)
    taps = aligned((*filters.shape, 8))
    taps[:] = filters[..., None]
    return Window(taps, np.outer(gain, gain).repeat(8).astype(np.float32))


@lru_cache(maxsize=1024)
def make_axis(origins: range, bin_size: int, flat: bool) -> Axis:
    centres = np.array(origins)[:, None] + bin_size * np.arange(4)
    codes, cells = np.unique(4 * centres + (0 if flat else np.arange(4)), return_inverse=True)
    return Axis(codes // 4, codes % 4, cells.reshape(-1, 4))


def describe(
    plane: Plane, rows: Axis, columns: Axis, window: Window, out: np.ndarray, offset: int
) -> np.ndarray:
    """Write descriptors to `out[:, offset : offset + 128]`, x fastest; return their masses.

    `out` must come from `aligned`.
    """
    span = window.taps.shape[1]
    stride = plane.values.shape[1]
    recent = aligned((span, 8 * stride + LANES), zero=False)
    line = aligned((stride + 2 * span, 8), zero=False)
    cells = aligned((len(rows.centres), len(columns.centres), 8), zero=False)
    _pool(*plane, *rows[:2], *columns[:2], window.taps, recent, line, cells)
    masses = np.empty(len(out), np.float32)
    _gather(cells, rows.cells, columns.cells, window.gains, out, offset, masses)
    return masses


@inlined
def _orientation_planes(gx: Any, gy: Any) -> Any:
    """Magnitudes split between the two nearest bins: (8, LANES) as one vector."""
    squared = gx * gx + gy * gy
    # VLFeat's cut-off and its cubic arctangent, here in bins: exact ones would differ from it.
    magnitude = where_less(squared, 1e-8, 0.0, sqrt(squared))
    across = absolute(gx)
    up = absolute(gy) + 1.1920929e-7
    ratio = (across - up) / (across + up)
    angle = 1.0 + (0.1821 * 4 / np.pi * ratio * ratio - 0.9675 * 4 / np.pi) * ratio
    angle = where_less(gx, 0.0, 4.0 - angle, angle)
    a = where_less(gy, 0.0, 8.0 - angle, angle)
    m = magnitude
    distance = absolute(join((a, a, a, a, a, a, a, a)) - load(_BIN_OF_LANE, (0,), SIZE))
    return maximum(absolute(distance - 4.0) - 3.0, 0.0) * join((m, m, m, m, m, m, m, m))


@inlined
def _bin_row(
    values: np.ndarray, height: int, width: int, y: int, row: np.ndarray, recent: np.ndarray
) -> None:
    for x in range(0, width, LANES):
        store(row, (x + 1,), load(values, (y, x), LANES))
    # Continuing the slope past each end turns the central difference into the one-sided one.
    row[0] = row[1] + (row[1] - row[2])
    row[width + 1] = row[width] + (row[width] - row[width - 1])
    above = max(y - 1, 0)
    below = min(y + 1, height - 1)
    slot = y % len(recent)
    per_row = np.float32(1 / (below - above))
    for x in range(0, width, LANES):
        gx = (load(row, (x + 2,), LANES) - load(row, (x,), LANES)) * 0.5
        gy = (load(values, (below, x), LANES) - load(values, (above, x), LANES)) * per_row
        store(recent, (slot, 8 * x), _orientation_planes(gx, gy))


@kernel
def _pool(
    values: np.ndarray,
    height: int,
    width: int,
    row_centres: np.ndarray,
    row_kinds: np.ndarray,
    column_centres: np.ndarray,
    column_kinds: np.ndarray,
    taps: np.ndarray,
    recent: np.ndarray,
    line: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Filter the orientation planes at the cells alone, holding only the `recent` pixel rows."""
    span = taps.shape[1]
    reach = span // 2 - 1
    row = np.zeros(values.shape[1] + 2, np.float32)
    slots = np.empty(span, np.int64)
    binned = 0
    for j in range(len(row_centres)):
        centre = row_centres[j]
        kind = row_kinds[j]
        end = min(centre + reach + 1, height)
        for y in range(max(binned, centre - reach), end):
            _bin_row(values, height, width, y, row, recent)
        binned = end
        for tap in range(span - 1):
            slots[tap] = min(max(centre - reach + tap, 0), height - 1) % span
        for x in range(0, width, LANES):
            pooled = full(0.0, SIZE)
            for tap in range(span - 1):
                pooled = pooled + taps[kind, tap, 0] * load(recent, (slots[tap], 8 * x), SIZE)
            store(line, (span + x, 0), transpose(pooled))
        for margin in range(reach + 1):
            store(line, (span - 1 - margin, 0), load(line, (span, 0), 8))
            store(line, (span + width + margin, 0), load(line, (span + width - 1, 0), 8))
        for i in range(len(column_centres)):
            first = span + column_centres[i] - reach
            kind = column_kinds[i]
            pair = full(0.0, 16)
            for tap in range(0, span, 2):
                pair = pair + load(taps, (kind, tap, 0), 16) * load(line, (first + tap, 0), 16)
            store(cells, (j, i, 0), part(pair, 0, 8) + part(pair, 8, 8))


@inlined
def _cell_row(cells: np.ndarray, j: int, columns: np.ndarray, x: int) -> Any:
    return join(
        (
            load(cells, (j, columns[x, 0], 0), 8),
            load(cells, (j, columns[x, 1], 0), 8),
            load(cells, (j, columns[x, 2], 0), 8),
            load(cells, (j, columns[x, 3], 0), 8),
        )
    )


@inlined
def _inverse_length(vector: Any) -> Any:
    return np.float32(1) / np.sqrt(total(vector * vector) + np.float32(1e-30))


@kernel
def _gather(
    cells: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
    offset: int,
    masses: np.ndarray,
) -> None:
    # Three short loops over a few frames overlap the square roots; one long one waits for each.
    block = np.empty((16, SIZE), np.float32)
    factors = np.empty(16, np.float32)
    for y in range(len(rows)):
        for first in range(0, len(columns), 16):
            count = min(16, len(columns) - first)
            frame = y * len(columns) + first
            for n in range(count):
                descriptor = load(gains, (0,), SIZE) * join(
                    (
                        _cell_row(cells, rows[y, 0], columns, first + n),
                        _cell_row(cells, rows[y, 1], columns, first + n),
                        _cell_row(cells, rows[y, 2], columns, first + n),
                        _cell_row(cells, rows[y, 3], columns, first + n),
                    )
                )
                masses[frame + n] = total(descriptor)
                factors[n] = _inverse_length(descriptor)
                store(block, (n, 0), descriptor)
            for n in range(count):
                clipped = minimum(load(block, (n, 0), SIZE) * factors[n], 0.2)
                factors[n] = _inverse_length(clipped)
                store(block, (n, 0), clipped)
            for n in range(count):
                stream(out, (frame + n, offset), load(block, (n, 0), SIZE) * factors[n])


@kernel
def finish(descriptors: np.ndarray, blank: np.ndarray, root: bool) -> None:
    """Zero the blank rows, take RootSIFT, and bring rows of several channels to unit length."""
    for n in range(len(descriptors)):
        squares = np.float32(1e-30)
        for offset in range(0, descriptors.shape[1], SIZE):
            channel = load(descriptors, (n, offset), SIZE)
            if root:
                channel = sqrt(channel * (np.float32(1) / (total(channel) + np.float32(1e-30))))
                store(descriptors, (n, offset), channel)
            squares += total(channel * channel)
        factor = np.float32(0) if blank[n] else np.float32(1) / np.sqrt(squares)
        for offset in range(0, descriptors.shape[1], SIZE):
            store(descriptors, (n, offset), load(descriptors, (n, offset), SIZE) * factor)
