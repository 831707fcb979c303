"""The matrix product under projection, posteriors and word search.

It works on a few rows at a time, so that its output is used while still in the cache. Unlike
BLAS it starts no threads, and a row's result does not depend on the rows around it.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from ..jit import inlined
from .simd import LANES, PANEL, add_products, aligned, full, load, padded, store, to_float

BLOCK = 48  # rows per call of `multiply`; a multiple of the six that it holds in registers


class Affine(NamedTuple):
    """The map `x @ matrix + bias`, laid out for `multiply`."""

    panels: np.ndarray  # (columns / PANEL, inputs, PANEL)
    bias: np.ndarray  # (columns padded to LANES,)


def pack(matrix: np.ndarray, bias: np.ndarray, padding: float = 0.0) -> Affine:
    """Lay out a map whose spare columns come out as `padding`."""
    inputs, columns = matrix.shape
    wide = np.pad(matrix, ((0, 0), (0, padded(columns, PANEL) - columns)))
    dtype = matrix.dtype if matrix.dtype.kind in "iu" else np.float32
    panels = aligned((wide.shape[1] // PANEL, inputs, PANEL), dtype)
    panels[:] = wide.reshape(inputs, -1, PANEL).swapaxes(0, 1)
    spare = padded(columns) - columns
    return Affine(panels, np.pad(bias, (0, spare), constant_values=padding).astype(np.float32))


def as_rows(matrix: np.ndarray) -> np.ndarray:
    """A float32 copy whose rows are padded with zeros to whole vectors."""
    rows = aligned((len(matrix), padded(matrix.shape[1])))
    rows[:, : matrix.shape[1]] = matrix
    return rows


def _step(sums: Any, weights: Any, value: Any) -> Any:
    """`sums + weights * value`, for floats or for packed integers."""


def _scaled(sums: Any, factors: Any, row: int) -> Any:
    """Sums as floats: packed integers have a factor for each row."""


@overload(_step, jit_options={"forceinline": True})
def _typed_step(sums, weights, value):  # type: ignore[no-untyped-def]
    if sums.dtype == types.int32:
        return lambda sums, weights, value: add_products(sums, weights, value)
    return lambda sums, weights, value: sums + weights * value


@overload(_scaled, jit_options={"forceinline": True})
def _typed_scaled(sums, factors, row):  # type: ignore[no-untyped-def]
    if sums.dtype == types.int32:
        return lambda sums, factors, row: to_float(sums) * factors[row]
    return lambda sums, factors, row: sums


@inlined
def _columns(
    x: np.ndarray, factors: Any, affine: Affine, column: int, zero: Any, out: np.ndarray
) -> None:
    panels, panel, within, last = affine.panels, column // PANEL, column % PANEL, len(x) - 1
    bias = load(affine.bias, (column,), zero)
    for r0 in range(0, len(x), 6):
        # Past the end, the last row is done again: cheaper than a second loop.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        x0, x1, x2, x3, x4, x5 = x[r0], x[r1], x[r2], x[r3], x[r4], x[r5]
        s0 = s1 = s2 = s3 = s4 = s5 = zero
        for k in range(panels.shape[1]):
            w = load(panels, (panel, k, within), zero)
            s0, s1, s2 = _step(s0, w, x0[k]), _step(s1, w, x1[k]), _step(s2, w, x2[k])
            s3, s4, s5 = _step(s3, w, x3[k]), _step(s4, w, x4[k]), _step(s5, w, x5[k])
        store(out, (r0, column), _scaled(s0, factors, r0) + bias)
        store(out, (r1, column), _scaled(s1, factors, r1) + bias)
        store(out, (r2, column), _scaled(s2, factors, r2) + bias)
        store(out, (r3, column), _scaled(s3, factors, r3) + bias)
        store(out, (r4, column), _scaled(s4, factors, r4) + bias)
        store(out, (r5, column), _scaled(s5, factors, r5) + bias)


@inlined
def multiply(x: np.ndarray, factors: Any, affine: Affine, out: np.ndarray) -> None:
    """Write the map of `x` to the first rows and columns of `out`."""
    zero, columns = x.dtype.type(0), len(affine.bias)
    whole = columns - columns % PANEL
    for column in range(0, whole, PANEL):
        _columns(x, factors, affine, column, full(zero, PANEL), out)
    for column in range(whole, columns, LANES):
        _columns(x, factors, affine, column, full(zero, LANES), out)
