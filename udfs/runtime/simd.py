"""Explicit vectors for kernels whose loops the compiler does not vectorise well.

A vector holds 64 bytes: 16 single or 8 double precision lanes. LLVM splits it on narrower processors.
A quad is a vector four times as long, which is enough to keep a processor's arithmetic units busy.
Vectors support `+`, `-`, `*`, `min` and `max`; also `abs` on floats and `>>` on integers.
Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from oddduck.udfs.arrays import Array

VECTOR_BYTES = 64
QUAD_BYTES = 4 * VECTOR_BYTES


class Vector(types.Type):
    def __init__(self, dtype: Any, size: int = VECTOR_BYTES) -> None:
        self.dtype = dtype
        self.lanes = 8 * size // dtype.bitwidth
        super().__init__(f"Vector({self.lanes} x {dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _pointer(context: Any, builder: Any, array_type: Any, vector: Vector, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _is_whole(value: Any) -> bool:
    return isinstance(value.type.element, ir.IntType)


def _is_below(builder: Any, a: Any, b: Any) -> Any:
    """Compare lanes. NaN gives false, so `min` and `max` give their second argument then."""
    return (builder.icmp_signed if _is_whole(a) else builder.fcmp_ordered)("<", a, b)


def lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_is_below(builder, a, b), a, b)


def greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_is_below(builder, b, a), a, b)


def pick_lanes(builder: Any, value: Any, lanes: range) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def call_llvm(builder: Any, name: str, vector: Vector, arguments: Any) -> Any:
    shape = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, full_name), arguments)


def _loader(size: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        vector = Vector(array.dtype, size)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_pointer(context, builder, array, vector, *arguments), align=1)

        return vector(array, types.intp), generate

    return load


# The vector, or the quad, that starts at a flat index of a contiguous array.
load, load_quad = _loader(VECTOR_BYTES), _loader(QUAD_BYTES)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, array, vector, *arguments[:2]), align=1)

    return (types.void(array, types.intp, vector), generate) if vector.dtype == array.dtype else None


@intrinsic
def item(typing: Any, array: Any, index: Any) -> Any:
    """The element at a flat index, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load(builder.gep(data, [arguments[1]]))

    return array.dtype(array, types.intp), generate


@intrinsic
def gather(typing: Any, array: Any, base: Any, offsets: Any, index: Any) -> Any:
    """The vector whose lane i is the element at the flat index base + offsets[index + i]."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        steps = builder.gep(context.make_array(offsets)(context, builder, arguments[2]).data, [arguments[3]])
        found = context.get_value_type(vector)(ir.Undefined)
        for lane in map(ir.IntType(32), range(vector.lanes)):
            element = builder.load(builder.gep(data, [builder.load(builder.gep(steps, [lane]))]))
            found = builder.insert_element(found, element, lane)
        return found

    return vector(array, types.intp, offsets, types.intp), generate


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


def _splatter(size: int) -> Any:
    @intrinsic
    def splat(typing: Any, value: Any) -> Any:
        vector = Vector(value, size)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            empty = context.get_value_type(vector)(ir.Undefined)
            first = builder.insert_element(empty, arguments[0], ir.IntType(32)(0))
            return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.lanes)(None))

        return vector(value), generate

    return splat


# A vector, or a quad, with the value in every lane.
splat, splat_quad = _splatter(VECTOR_BYTES), _splatter(QUAD_BYTES)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return a(a, a, a), lambda context, builder, signature, arguments: call_llvm(builder, "fmuladd", a, arguments)


@intrinsic
def square_root(typing: Any, a: Any) -> Any:
    return a(a), lambda context, builder, signature, arguments: call_llvm(builder, "sqrt", a, arguments)


@intrinsic
def lanes_below(typing: Any, a: Any, b: Any) -> Any:
    """An integer with bit i set where lane i of `a` is less than that of `b`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(_is_below(builder, *arguments), ir.IntType(a.lanes))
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


def _lane_counter(size: int) -> Any:
    @intrinsic
    def lane_count(typing: Any, array: Any) -> Any:
        lanes = ir.IntType(types.intp.bitwidth)(Vector(array.dtype, size).lanes)
        return types.intp(array), lambda context, builder, signature, arguments: lanes

    return lane_count


# The lanes in a vector, or a quad, of an array's elements, as a constant.
lane_count, quad_lane_count = _lane_counter(VECTOR_BYTES), _lane_counter(QUAD_BYTES)


@intrinsic
def first_lanes(typing: Any, count: Any) -> Any:
    """An integer with the lowest `count` bits set, for a count from 0 to 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        return builder.trunc(builder.not_(builder.shl(wide(-1), builder.zext(arguments[0], wide))), ir.IntType(64))

    return types.int64(types.int64), generate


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
    """Define an operator on vectors. Unlike an overload, this compiles no function for each of their types."""

    def result_type(a, b):  # type: ignore[no-untyped-def]  # Numba refuses annotations here
        return a if isinstance(a, Vector) and a == b else None

    type_callable(operation)(lambda context: result_type)
    lower_builtin(operation, Vector, Vector)(lambda context, builder, signature, arguments: emit(builder, *arguments))


_define(operator.add, lambda builder, a, b: (builder.add if _is_whole(a) else builder.fadd)(a, b))
_define(operator.sub, lambda builder, a, b: (builder.sub if _is_whole(a) else builder.fsub)(a, b))
_define(operator.mul, lambda builder, a, b: (builder.mul if _is_whole(a) else builder.fmul)(a, b))
_define(operator.rshift, lambda builder, a, b: builder.ashr(a, b))
_define(min, lesser)
_define(max, greater)
type_callable(abs)(lambda context: lambda a: a if isinstance(a, Vector) else None)
lower_builtin(abs, Vector)(lambda context, builder, signature, a: call_llvm(builder, "fabs", signature.return_type, a))
