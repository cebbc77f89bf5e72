"""Quads of 16-bit integers, two to a 32-bit word, and their dot products."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from oddduck.udfs.runtime.simd import QUAD_BYTES, Vector, call_llvm, pick_lanes


@intrinsic
def paired(typing: Any, firsts: Any, seconds: Any) -> Any:
    """Two quads of singles rounded to 16-bit integers, with lane i of both in the 32-bit lane i."""
    words = Vector(types.int32, QUAD_BYTES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.get_value_type(words)
        low, high = (builder.fptosi(call_llvm(builder, "rint", firsts, [each]), whole) for each in arguments)
        return builder.or_(builder.and_(low, whole(0xFFFF)), builder.shl(high, whole(16)))

    return words(firsts, firsts), generate


@intrinsic
def as_pairs(typing: Any, words: Any) -> Any:
    """A quad of 32-bit lanes, read as twice as many 16-bit integers."""
    pairs = Vector(types.int16, QUAD_BYTES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(pairs))

    return pairs(words), generate


@intrinsic
def add_pair_products(typing: Any, totals: Any, a: Any, b: Any) -> Any:
    """Multiply 16-bit lanes, and add each two neighbouring products to one 32-bit lane of `totals`.

    LLVM makes this one instruction where the processor has VNNI, and two on any other x86.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        widened = ir.VectorType(ir.IntType(32), a.lanes)
        products = builder.mul(*(builder.sext(each, widened) for each in arguments[1:]))
        even, odd = (pick_lanes(builder, products, range(start, a.lanes, 2)) for start in (0, 1))
        return builder.add(arguments[0], builder.add(even, odd))

    return totals(totals, a, a), generate
