"""Vectors of numbers as a numba type, so that kernels can say what stays in registers.

A vector may have any number of lanes: LLVM splits it over the registers that the processor
has. Arithmetic works between vectors, and between a vector and a scalar. Loads and stores check
no bounds, so arrays are padded to whole vectors.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

_TARGET = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_FEATURES = _TARGET.split(",")
LANES = 16
# Matrix kernels hold six rows of this many columns in registers.
PANEL = 64 if "+avx512f" in _FEATURES else 16


class Packing(NamedTuple):
    """The type of a product's factors, and that of a 32-bit lane which is full of them."""

    value: Any
    lane: Any


# x86 multiplies pairs of int16 and sums them in one instruction, and with VNNI four bytes.
# Elsewhere, as on ARM, integers would take more instructions than floats do.
if "+sse2" in _FEATURES:
    SUM: Any = np.int32
    FINE = Packing(np.int16, np.uint32)
    COARSE = Packing(np.int8 if "+avx512vnni" in _FEATURES else np.int16, np.int32)
else:
    SUM = np.float32
    FINE = COARSE = Packing(np.float32, np.float32)

_INT = ir.IntType(32)
_FAST = ("contract", "nnan", "nsz")
_typed = intrinsic(prefer_literal=True)


def padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


def aligned(shape: Sequence[int], dtype: Any = np.float32, zero: bool = True) -> np.ndarray:
    """An array that starts on a cache line, where vector loads are twice as fast."""
    size = np.dtype(dtype).itemsize
    for side in shape:
        size *= side
    memory = (np.zeros if zero else np.empty)(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory.data, -memory.ctypes.data % 64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _shuffle(builder: Any, order: Sequence[int], first: Any, second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, len(order)), list(order))
    return builder.shuffle_vector(first, first if second is None else second, mask)


def _join(builder: Any, parts: Sequence[Any]) -> Any:
    while len(parts) > 1:
        order = range(2 * parts[0].type.count)
        parts = [_shuffle(builder, order, *pair) for pair in zip(parts[::2], parts[1::2])]
    return parts[0]


def _split(builder: Any, value: Any, lanes: int) -> list[Any]:
    starts = range(0, value.type.count, lanes)
    return [_shuffle(builder, range(start, start + lanes), value) for start in starts]


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, _INT(0))
    return _shuffle(builder, [0] * vector.lanes, single)


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """Signature and code of an operation whose scalar arguments are spread over the lanes."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        operands = (_spread(context, builder, *typed, vector) for typed in zip(values, kinds))
        return emit(builder, *operands)

    return vector(*kinds), generate


def _direct(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, values: emit(builder, *values)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    array_kind, index_kind = signature.args[:2]
    array = context.make_array(array_kind)(context, builder, values[0])
    indices = [
        context.cast(builder, index, kind, types.intp)
        for index, kind in zip(cgutils.unpack_tuple(builder, values[1]), index_kind)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_kind, array, indices)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


@_typed
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`lanes` consecutive values from `array[index]` on; `lanes` is a constant or a like vector."""
    vector = Vector(array.dtype, lanes.lanes if isinstance(lanes, Vector) else lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values, vector), align=1)

    return vector(array, index, lanes), generate


@_typed
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `array[index]` on. Floats are rounded for an integer array."""
    stored = Vector(array.dtype, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = values[2]
        if stored != vector:
            value = _call(builder, f"llvm.rint.v{vector.lanes}f32", value.type, value)
            value = builder.fptosi(value, context.get_value_type(stored))
        builder.store(value, _pointer(context, builder, signature, values, stored), align=1)

    return types.none(array, index, vector), generate


@_typed
def stream(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`store` past the cache, without first fetching the lines. It must start on a cache line."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, signature, values, vector)
        instruction = builder.store(values[2], pointer, align=64)
        instruction.set_metadata("nontemporal", builder.module.add_metadata([_INT(1)]))

    return types.none(array, index, vector), generate


@_typed
def full(_: Any, value: Any, lanes: Any) -> Any:
    """One value in every lane: int32 for an integer, else float32."""
    dtype = types.int32 if isinstance(value, types.Integer) else types.float32
    vector = Vector(dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, vector)

    return vector(value, lanes), generate


def _define(function: Any, emit: Callable[..., Any]) -> None:
    @_typed
    def operation(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(emit, a, b)

    @overload(function, jit_options={"forceinline": True})
    def choose(a, b):  # type: ignore[no-untyped-def]
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: operation(a, b)


def _select_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _select_less(builder, b, a, a, b)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FAST))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FAST))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FAST))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))


@_typed
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(a < b, then, otherwise)`."""
    return _lanewise(_select_less, a, b, then, otherwise)


@_typed
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: _select_less(builder, a, b, a, b), a, b)


@_typed
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(_larger, a, b)


def _unary(name: str) -> Any:
    @_typed
    def operation(_: Any, a: Any) -> Any:
        function = f"llvm.{name}.v{a.lanes}f32"
        return _direct(a(a), lambda builder, a: _call(builder, function, a.type, a))

    return operation


sqrt = _unary("sqrt")
absolute = _unary("fabs")


def _fold(builder: Any, combine: Callable[..., Any], value: Any, lanes: int) -> Any:
    while value.type.count > lanes:
        value = combine(builder, *_split(builder, value, value.type.count // 2))
    return value


def _reductions(combine: Callable[..., Any]) -> tuple[Any, Any]:
    """A reduction of all lanes to a scalar, and one of `a.reshape(-1, lanes)` along axis 0."""

    def to_scalar(builder: Any, value: Any) -> Any:
        return builder.extract_element(_fold(builder, combine, value, 1), _INT(0))

    @_typed
    def whole(_: Any, a: Any) -> Any:
        return _direct(a.dtype(a), to_scalar)

    @_typed
    def folded(_: Any, a: Any, lanes: Any) -> Any:
        count = lanes.literal_value
        signature = Vector(a.dtype, count)(a, lanes)
        return _direct(signature, lambda builder, a, _: _fold(builder, combine, a, count))

    return whole, folded


total, fold_total = _reductions(lambda builder, a, b: builder.fadd(a, b, flags=_FAST))
largest, fold_largest = _reductions(_larger)


@_typed
def to_float(_: Any, a: Any) -> Any:
    if a.dtype == types.float32:
        return _direct(a(a), lambda builder, a: a)
    floats = ir.VectorType(ir.FloatType(), a.lanes)
    return _direct(Vector(types.float32, a.lanes)(a), lambda builder, a: builder.sitofp(a, floats))


@_typed
def join(_: Any, parts: Any) -> Any:
    """A tuple of 2, 4, 8... like vectors, end to end."""
    vector = Vector(parts.dtype.dtype, parts.dtype.lanes * parts.count)
    return _direct(
        vector(parts), lambda builder, parts: _join(builder, cgutils.unpack_tuple(builder, parts))
    )


@_typed
def part(_: Any, a: Any, start: Any, lanes: Any) -> Any:
    """`a[start : start + lanes]`, for constant bounds."""
    order = range(start.literal_value, start.literal_value + lanes.literal_value)
    signature = Vector(a.dtype, len(order))(a, start, lanes)
    return _direct(signature, lambda builder, a, *_: _shuffle(builder, order, a))


@_typed
def transpose(_: Any, a: Any) -> Any:
    """`a.reshape(8, LANES).T.ravel()`."""

    def emit(builder: Any, value: Any) -> Any:
        rows = _split(builder, value, LANES)
        zipped = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
        for _ in range(3):
            pairs = zip(rows[:4], rows[4:])
            halves = (zipped[:LANES], zipped[LANES:])
            rows = [_shuffle(builder, half, *pair) for pair in pairs for half in halves]
        return _join(builder, rows)

    return _direct(a(a), emit)


@_typed
def lanes_from(_: Any, a: Any, bound: Any) -> Any:
    """A bit for each of up to 64 lanes, set where `a >= bound`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        flags = builder.fcmp_ordered(
            ">=", values[0], _spread(context, builder, values[1], bound, a)
        )
        return builder.zext(builder.bitcast(flags, ir.IntType(a.lanes)), ir.IntType(64))

    return types.int64(a, bound), generate


@_typed
def lowest_lane(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return _direct(types.int64(bits), lambda builder, bits: builder.cttz(bits, ir.IntType(1)(1)))


@_typed
def add_products(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """Add to each lane the dot product of the values packed in `a`'s lane and in `b`.

    They are packed as FINE or COARSE says. COARSE values in `a` must not be negative.
    """

    def singly(builder: Any, sums: Any, a: Any, b: Any) -> Any:
        return builder.fadd(sums, builder.fmul(a, b, flags=_FAST), flags=_FAST)

    def bytewise(builder: Any, sums: Any, a: Any, b: Any) -> Any:
        name = "llvm.x86.avx512.vpdpbusd.512"
        results = []
        for old, *factors in zip(*(_split(builder, value, LANES) for value in (sums, a, b))):
            results.append(_call(builder, name, old.type, old, *factors))
        return _join(builder, results)

    def pairwise(builder: Any, sums: Any, a: Any, b: Any) -> Any:
        count = 2 * sums.type.count
        narrow = ir.VectorType(ir.IntType(16), count)
        wide = ir.VectorType(_INT, count)
        products = builder.mul(*(builder.sext(builder.bitcast(x, narrow), wide) for x in (a, b)))
        even, odd = (_shuffle(builder, range(first, count, 2), products) for first in (0, 1))
        return builder.add(sums, builder.add(even, odd))

    if a.dtype == types.float32:
        return _lanewise(singly, sums, a, b)
    is_bytes = COARSE.value is np.int8 and a.dtype == types.int32
    return _lanewise(bytewise if is_bytes else pairwise, sums, a, b)
