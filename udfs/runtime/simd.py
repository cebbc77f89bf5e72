"""Explicit vectors for kernels whose loops the compiler does not vectorise well.

A vector holds 64 bytes: 16 single or 8 double precision lanes. LLVM splits it on narrower processors.
Vectors support `+`, `-`, `*`, `abs`, `min` and `max`. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from oddduck.udfs.arrays import Array

VECTOR_BYTES = 64


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _call(builder: Any, name: str, vector: Vector, arguments: Any) -> Any:
    shape = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, full_name), arguments)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a flat index of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *arguments), align=1)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def item(typing: Any, array: Any, index: Any) -> Any:
    """The element at a flat index, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load(builder.gep(data, [arguments[1]]))

    return array.dtype(array, types.intp), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start fetching the element at a flat index into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address, word = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    vector = Vector(value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = context.get_value_type(vector)(ir.Undefined)
        first = builder.insert_element(empty, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.lanes)(None))

    return vector(value), generate


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return a(a, a, a), lambda context, builder, signature, arguments: _call(builder, "fmuladd", a, arguments)


@intrinsic
def lanes_below(typing: Any, a: Any, b: Any) -> Any:
    """An integer with bit i set where lane i of `a` is less than that of `b`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit; `bits` must not be 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def bit_count(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def lane_count(typing: Any, array: Any) -> Any:
    """The lanes in a vector of this array's elements, as a constant."""
    lanes = Vector(array.dtype).lanes
    return types.intp(array), lambda context, builder, signature, arguments: context.get_constant(types.intp, lanes)


@intrinsic
def like(typing: Any, array: Any, value: Any) -> Any:
    """`value` as an element of this array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.cast(builder, arguments[1], value, array.dtype)

    return array.dtype(array, value), generate


@intrinsic
def shifted(typing: Any, before: Any, vector: Any) -> Any:
    """`vector` moved up one lane, with the last lane of `before` coming in."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(32), vector.lanes)(list(range(vector.lanes - 1, 2 * vector.lanes - 1)))
        return builder.shuffle_vector(*arguments, lanes)

    return vector(vector, vector), generate


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no vector in it straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def _define(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, arguments: emit(builder, *arguments)

    @overload(operation)
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the two signatures identical
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


_define(operator.add, lambda builder, a, b: builder.fadd(a, b))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def _absolute(typing: Any, a: Any) -> Any:
    return a(a), lambda context, builder, signature, arguments: _call(builder, "fabs", a, arguments)


@overload(abs)
def _choose_absolute(a):  # type: ignore[no-untyped-def]
    return (lambda a: _absolute(a)) if isinstance(a, Vector) else None
