"""Instructions on integer lanes: for bitsets, and for pairs of 16-bit integers. LLVM stands in for a missing one."""

from typing import Any

from llvmlite import ir
from numba import types

from oddduck.udfs.runtime import simd
from oddduck.udfs.runtime.simd import INT32, INT64, QUAD_BYTES, Vector, call_llvm, instruction, pick_lanes


@instruction(lambda codes, index, code: types.uint64(codes, types.intp, types.uint16))
def rows_with_code(builder: Any, codes: Any, index: Any, code: Any) -> Any:
    """A word with bit i set where the 16-bit codes[index + i] equals `code`."""
    lanes = ir.VectorType(ir.IntType(16), 64)
    found, wanted = simd.vector_at(builder, codes, index, lanes), simd.broadcast(builder, code, lanes)
    return builder.bitcast(builder.icmp_unsigned("==", found, wanted), INT64)


@instruction(lambda totals, a, b: a(a, a, a))
def add_common_bits(builder: Any, totals: Any, a: Any, b: Any) -> Any:
    """In each lane of words, `totals` plus the number of bits set in both `a` and `b`."""
    return builder.add(totals, call_llvm(builder, "ctpop", builder.and_(a, b)))


@instruction(lambda counts: Vector(types.float64)(counts))
def as_doubles(builder: Any, counts: Any) -> Any:
    return builder.sitofp(counts, ir.VectorType(ir.DoubleType(), counts.type.count))


@instruction(lambda firsts, seconds: Vector(types.int32, QUAD_BYTES)(firsts, firsts))
def paired(builder: Any, firsts: Any, seconds: Any) -> Any:
    """Two quads of singles rounded to 16-bit integers, with lane i of both in the 32-bit lane i."""
    words = ir.VectorType(INT32, firsts.type.count)
    low, high = (builder.fptosi(call_llvm(builder, "rint", each), words) for each in (firsts, seconds))
    return builder.or_(builder.and_(low, words(0xFFFF)), builder.shl(high, words(16)))


@instruction(lambda words: Vector(types.int16, QUAD_BYTES)(words))
def as_pairs(builder: Any, words: Any) -> Any:
    """A quad of 32-bit lanes, read as twice as many 16-bit integers."""
    return builder.bitcast(words, ir.VectorType(ir.IntType(16), 2 * words.type.count))


@instruction(lambda totals, a, b: totals(totals, a, a))
def add_pair_products(builder: Any, totals: Any, a: Any, b: Any) -> Any:
    """Multiply 16-bit lanes, and add each two neighbouring products to one 32-bit lane of `totals`.

    LLVM makes this one instruction where the processor has VNNI, and two on any other x86.
    """
    widened = ir.VectorType(INT32, a.type.count)
    products = builder.mul(builder.sext(a, widened), builder.sext(b, widened))
    even, odd = (pick_lanes(builder, products, range(start, widened.count, 2)) for start in (0, 1))
    return builder.add(totals, builder.add(even, odd))
