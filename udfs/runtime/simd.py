"""Explicit vectors for kernels whose loops the compiler does not vectorise well.

A vector holds 64 bytes: 16 single or 8 double precision lanes. LLVM splits it on narrower processors.
A quad is a vector four times as long, which is enough to keep a processor's arithmetic units busy.
Vectors support `+`, `-`, `*`, `min` and `max`; also `/` and `abs` on floats and `>>` on integers.
A number beside a vector stands for itself in every lane. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

from oddduck.udfs.arrays import Array

VECTOR_BYTES = 64
QUAD_BYTES = 4 * VECTOR_BYTES
INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, size: int = VECTOR_BYTES) -> None:
        self.dtype = dtype
        self.lanes = 8 * size // dtype.bitwidth
        super().__init__(f"Vector({self.lanes} x {dtype})")

    def can_convert_from(self, typing: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


@lower_cast(types.Number, Vector)
def _spread(context: Any, builder: Any, number: Any, vector: Vector, value: Any) -> Any:
    return broadcast(builder, context.cast(builder, value, number, vector.dtype), context.get_value_type(vector))


def lane_by_lane(*kinds: Any) -> Any:
    """The signature that takes and gives vectors like the first among `kinds`, or None if there is none."""
    vector = next((kind for kind in kinds if isinstance(kind, Vector)), None)
    return None if vector is None else vector(*[vector] * len(kinds))


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def instruction(signature: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba intrinsic of a function that emits LLVM's code. `signature` types a call from its arguments' types.

    The function is given a builder and then the arguments, each array as a pointer to its first element.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(called.args, arguments, strict=True)
            ]
            return emit(builder, *values)

        return intrinsic(wraps(emit)(lambda typing, *kinds: (signature(*kinds), generate)))

    return decorate


def _filled_with(lane: Any, size: int) -> Any:
    """The type of a vector of `size` bytes. LLVM names a lane by a letter and its bits, as in f32."""
    return ir.VectorType(lane, 8 * size // int(lane.intrinsic_name[1:]))


def vector_at(builder: Any, array: Any, index: Any, vector_type: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(array, [index]), vector_type.as_pointer()), align=1)


def broadcast(builder: Any, value: Any, vector_type: Any) -> Any:
    first = builder.insert_element(vector_type(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, vector_type.count)(None))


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
    return builder.shuffle_vector(value, value, ir.VectorType(INT32, len(lanes))(list(lanes)))


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    shape = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, full_name), vectors)


def _instructions_for(size: int) -> tuple[Any, Any, Any]:
    """The instructions that exist both for a vector and for a quad."""

    @instruction(lambda array, index: Vector(array.dtype, size)(array, types.intp))
    def load(builder: Any, array: Any, index: Any) -> Any:
        """The lanes that start at a flat index of a contiguous array."""
        return vector_at(builder, array, index, _filled_with(array.type.pointee, size))

    @instruction(lambda value: Vector(value, size)(value))
    def splat(builder: Any, value: Any) -> Any:
        """The value in every lane."""
        return broadcast(builder, value, _filled_with(value.type, size))

    @instruction(lambda array: types.int64(array))
    def lane_count(builder: Any, array: Any) -> Any:
        """How many of an array's elements fit, as a constant."""
        return INT64(_filled_with(array.type.pointee, size).count)

    return load, splat, lane_count


load, splat, lane_count = _instructions_for(VECTOR_BYTES)
load_quad, splat_quad, quad_lane_count = _instructions_for(QUAD_BYTES)


@instruction(
    lambda array, index, vector: types.void(array, types.intp, vector) if vector.dtype == array.dtype else None
)
def store(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(builder.gep(array, [index]), vector.type.as_pointer()), align=1)


@instruction(lambda array, index: array.dtype(array, types.intp))
def item(builder: Any, array: Any, index: Any) -> Any:
    """The element at a flat index, without the test for a negative index."""
    return builder.load(builder.gep(array, [index]))


@instruction(lambda array, base, offsets, index: Vector(array.dtype)(array, types.intp, offsets, types.intp))
def gather(builder: Any, array: Any, base: Any, offsets: Any, index: Any) -> Any:
    """The vector whose lane i is the element at the flat index base + offsets[index + i]."""
    data, steps = builder.gep(array, [base]), builder.gep(offsets, [index])
    found = _filled_with(array.type.pointee, VECTOR_BYTES)(ir.Undefined)
    for lane in map(INT32, range(found.type.count)):
        element = builder.load(builder.gep(data, [builder.load(builder.gep(steps, [lane]))]))
        found = builder.insert_element(found, element, lane)
    return found


@instruction(lambda array, index: types.void(array, types.intp))
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start fetching the element at a flat index into the cache."""
    address = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    shape = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    builder.call(function, [address, INT32(0), INT32(3), INT32(1)])


@instruction(lane_by_lane)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return call_llvm(builder, "fmuladd", a, b, c)


@instruction(lane_by_lane)
def square_root(builder: Any, a: Any) -> Any:
    return call_llvm(builder, "sqrt", a)


@instruction(lambda a, b: types.int64(*lane_by_lane(a, b).args))
def lanes_below(builder: Any, a: Any, b: Any) -> Any:
    """An integer with bit i set where lane i of `a` is less than that of `b`."""
    return builder.zext(builder.bitcast(_is_below(builder, a, b), ir.IntType(a.type.count)), INT64)


@instruction(lambda bits: types.int64(types.int64))
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest set bit; `bits` must not be 0."""
    return builder.cttz(bits, ir.IntType(1)(1))


@instruction(lambda bits: types.int64(types.int64))
def bit_count(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@instruction(lambda count: types.int64(types.int64))
def first_lanes(builder: Any, count: Any) -> Any:
    """An integer with the lowest `count` bits set, for a count from 0 to 64."""
    wide = ir.IntType(128)
    return builder.trunc(builder.not_(builder.shl(wide(-1), builder.zext(count, wide))), INT64)


@instruction(lane_by_lane)
def shifted(builder: Any, before: Any, vector: Any) -> Any:
    """`vector` moved up one lane, with the last lane of `before` coming in."""
    lanes = vector.type.count
    return builder.shuffle_vector(before, vector, ir.VectorType(INT32, lanes)(list(range(lanes - 1, 2 * lanes - 1))))


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no vector in it straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def _define(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Define an operator on vectors. Unlike an overload, this compiles no function for each of their types."""
    type_callable(operation)(lambda context: lambda a, b: lane_by_lane(a, b))
    lower_builtin(operation, Vector, Vector)(lambda context, builder, signature, arguments: emit(builder, *arguments))


_define(operator.add, lambda builder, a, b: (builder.add if _is_whole(a) else builder.fadd)(a, b))
_define(operator.sub, lambda builder, a, b: (builder.sub if _is_whole(a) else builder.fsub)(a, b))
_define(operator.mul, lambda builder, a, b: (builder.mul if _is_whole(a) else builder.fmul)(a, b))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.rshift, lambda builder, a, b: builder.ashr(a, b))
_define(min, lesser)
_define(max, greater)
type_callable(abs)(lambda context: lambda a: a if isinstance(a, Vector) else None)
lower_builtin(abs, Vector)(lambda context, builder, signature, arguments: call_llvm(builder, "fabs", *arguments))
