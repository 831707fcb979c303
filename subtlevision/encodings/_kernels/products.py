"""The matrix product under projection, posteriors and word search.

It works on a few rows at a time, so that its output is used while still in the cache. Unlike
BLAS it starts no threads, and a row's result does not depend on the rows around it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._utils.jit import inlined
from .simd import (
    FINE,
    LANES,
    PANEL,
    SUM,
    add_products,
    aligned,
    fold_largest,
    full,
    load,
    padded,
    store,
    to_float,
    total,
)

BLOCK = 48  # rows per call of `multiply`; a multiple of the six that it holds in registers
FOLD = PANEL // LANES
# Products of int16 vectors of this length are twice as fast as those of float32, cannot overflow,
# and err by a standard deviation of FINE_ERROR of the two lengths' product.
FINE_LENGTH = 32_000
FINE_ERROR = 6**-0.5 / FINE_LENGTH


class Affine(NamedTuple):
    """The map `x @ matrix * scales + bias`, for packed integers, laid out for `multiply`."""

    panels: np.ndarray  # (columns / PANEL, inputs, PANEL)
    scales: np.ndarray  # (columns padded to LANES,)
    bias: np.ndarray


def pack(matrix: np.ndarray, scales: Any, bias: np.ndarray, padding: float = 0.0) -> Affine:
    """Lay out a map whose spare columns come out as `padding`."""
    inputs, columns = matrix.shape
    wide = np.pad(matrix, ((0, 0), (0, padded(columns, PANEL) - columns)))
    panels = aligned((wide.shape[1] // PANEL, inputs, PANEL), matrix.dtype)
    panels[:] = wide.reshape(inputs, -1, PANEL).swapaxes(0, 1)
    affine = Affine(panels, *np.zeros((2, padded(columns)), np.float32))
    affine.scales[:columns] = scales
    affine.bias[:columns] = bias
    affine.bias[columns:] = padding
    return affine


def pack_fine(rows: np.ndarray, bias: np.ndarray, padding: float = 0.0) -> Affine:
    """The map `x @ rows.T + bias` packed as FINE, for an x from `round_fine`."""
    steps = np.maximum(np.linalg.norm(rows.astype(float), axis=1), 1e-30) / FINE_LENGTH
    levels = np.zeros((len(rows), padded(rows.shape[1], 2)), FINE.value)
    levels[:, : rows.shape[1]] = np.rint(rows / steps[:, None])
    return pack(levels.view(FINE.lane).T, steps, bias, padding)


def as_rows(matrix: np.ndarray) -> np.ndarray:
    """A float32 copy whose rows are padded with zeros to whole vectors."""
    rows = aligned((len(matrix), padded(matrix.shape[1])))
    rows[:, : matrix.shape[1]] = matrix
    return rows


@inlined
def round_fine(values: np.ndarray, levels: np.ndarray) -> Any:
    """Write a padded row at a length of FINE_LENGTH; return the factor that undoes it."""
    squares = full(1e-30, LANES)
    for d in range(0, len(values), LANES):
        squares = squares + load(values, (d,), LANES) * load(values, (d,), LANES)
    gain = np.float32(FINE_LENGTH) / np.sqrt(total(squares))
    for d in range(0, len(values), LANES):
        store(levels, (d,), load(values, (d,), LANES) * gain)
    return np.float32(1) / gain


@inlined
def _write(values: Any, out: np.ndarray, row: int, column: int, fold: bool) -> None:
    if fold:
        store(out, (row, column // FOLD), fold_largest(values, LANES))
    else:
        store(out, (row, column), values)


@inlined
def _columns(
    x: np.ndarray, factors: Any, affine: Affine, column: int, zero: Any, out: np.ndarray, fold: bool
) -> None:
    panels = affine.panels
    panel = column // PANEL
    within = column % PANEL
    last = len(x) - 1
    scales = load(affine.scales, (column,), zero)
    bias = load(affine.bias, (column,), zero)
    for r0 in range(0, len(x), 6):
        # Past the end, the last row is done again: cheaper than a second loop.
        r1 = min(r0 + 1, last)
        r2 = min(r0 + 2, last)
        r3 = min(r0 + 3, last)
        r4 = min(r0 + 4, last)
        r5 = min(r0 + 5, last)
        x0, x1, x2, x3, x4, x5 = x[r0], x[r1], x[r2], x[r3], x[r4], x[r5]
        s0 = s1 = s2 = s3 = s4 = s5 = zero
        for k in range(panels.shape[1]):
            w = load(panels, (panel, k, within), zero)
            s0 = add_products(s0, w, x0[k])
            s1 = add_products(s1, w, x1[k])
            s2 = add_products(s2, w, x2[k])
            s3 = add_products(s3, w, x3[k])
            s4 = add_products(s4, w, x4[k])
            s5 = add_products(s5, w, x5[k])
        _write(to_float(s0) * factors[r0] * scales + bias, out, r0, column, fold)
        _write(to_float(s1) * factors[r1] * scales + bias, out, r1, column, fold)
        _write(to_float(s2) * factors[r2] * scales + bias, out, r2, column, fold)
        _write(to_float(s3) * factors[r3] * scales + bias, out, r3, column, fold)
        _write(to_float(s4) * factors[r4] * scales + bias, out, r4, column, fold)
        _write(to_float(s5) * factors[r5] * scales + bias, out, r5, column, fold)


@inlined
def multiply(x: np.ndarray, factors: Any, affine: Affine, out: np.ndarray, fold: bool) -> None:
    """Write the map of `x`, each row times its factor, to the first rows and columns of `out`.

    `fold` keeps only the largest of each panel's FOLD columns that lie LANES apart.
    """
    zero = SUM(0)
    columns = len(affine.bias)
    whole = columns - columns % PANEL
    for column in range(0, whole, PANEL):
        _columns(x, factors, affine, column, full(zero, PANEL), out, fold)
    for column in range(whole, columns, LANES):
        _columns(x, factors, affine, column, full(zero, LANES), out, fold)
