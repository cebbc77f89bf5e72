"""Processor instructions for bitsets. LLVM finds a substitute where one is missing."""

from typing import Any

from llvmlite import ir
from numba import types

from oddduck.udfs.runtime.simd import INT64, Vector, broadcast, call_llvm, instruction, vector_at


@instruction(lambda codes, index, code: types.uint64(codes, types.intp, types.uint16))
def rows_with_code(builder: Any, codes: Any, index: Any, code: Any) -> Any:
    """A word with bit i set where the 16-bit codes[index + i] equals `code`."""
    lanes = ir.VectorType(ir.IntType(16), 64)
    is_equal = builder.icmp_unsigned("==", vector_at(builder, codes, index, lanes), broadcast(builder, code, lanes))
    return builder.bitcast(is_equal, INT64)


@instruction(lambda totals, a, b: a(a, a, a))
def add_common_bits(builder: Any, totals: Any, a: Any, b: Any) -> Any:
    """In each lane of words, `totals` plus the number of bits set in both `a` and `b`."""
    return builder.add(totals, call_llvm(builder, "ctpop", builder.and_(a, b)))


@instruction(lambda counts: Vector(types.float64)(counts))
def as_doubles(builder: Any, counts: Any) -> Any:
    return builder.sitofp(counts, ir.VectorType(ir.DoubleType(), counts.type.count))
