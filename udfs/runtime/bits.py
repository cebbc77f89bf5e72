"""Processor instructions for bitsets. LLVM finds a substitute where one is missing."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oddduck.udfs.runtime.simd import Vector


@intrinsic
def rows_with_code(typing: Any, codes: Any, index: Any, code: Any) -> Any:
    """A word with bit i set where the 16-bit codes[index + i] equals `code`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(16), 64)
        data = context.make_array(codes)(context, builder, arguments[0]).data
        loaded = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), lanes.as_pointer()), align=1)
        first = builder.insert_element(lanes(ir.Undefined), arguments[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, wanted), ir.IntType(64))

    return types.uint64(codes, types.intp, types.uint16), generate


@intrinsic
def add_common_bits(typing: Any, totals: Any, a: Any, b: Any) -> Any:
    """In each lane of words, `totals` plus the number of bits set in both `a` and `b`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        common = builder.and_(*arguments[1:])
        shape = ir.FunctionType(common.type, [common.type])
        count = cgutils.get_or_insert_function(builder.module, shape, f"llvm.ctpop.v{a.lanes}i64")
        return builder.add(arguments[0], builder.call(count, [common]))

    return a(a, a, a), generate


@intrinsic
def as_doubles(typing: Any, counts: Any) -> Any:
    doubles = Vector(types.float64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(arguments[0], context.get_value_type(doubles))

    return doubles(counts), generate
