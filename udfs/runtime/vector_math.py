"""Reductions, exponentials and logarithms over the vectors of `runtime.simd`."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from oddduck.udfs.runtime import simd
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import Vector, instruction, lane_by_lane, multiply_add, pick_lanes, splat

DOUBLES = simd.VECTOR_BYTES // 8  # lanes in a vector
SINGLES = simd.VECTOR_BYTES // 4

_WORDS = ir.VectorType(ir.IntType(64), DOUBLES)
_LN2 = math.log(2)
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a whole number, as a biased exponent, in the low bits
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, 0, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


def _halved(builder: Any, combine: Callable[..., Any], value: Any, lanes: int) -> Any:
    """Combine a vector's two halves, again and again, until it has this many lanes."""
    while (half := value.type.count // 2) >= lanes:
        value = combine(builder, *(pick_lanes(builder, value, range(start, start + half)) for start in (0, half)))
    return value


def _reduction(combine: Callable[..., Any]) -> Any:
    @instruction(lambda vector: vector.dtype(vector))
    def reduce(builder: Any, vector: Any) -> Any:
        return builder.extract_element(_halved(builder, combine, vector, 1), ir.IntType(32)(0))

    return reduce


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
least, greatest = _reduction(simd.lesser), _reduction(simd.greater)


@instruction(lambda quad: Vector(quad.dtype)(quad))
def least_of_four(builder: Any, quad: Any) -> Any:
    """Lane by lane, the least of a quad's four vectors."""
    return _halved(builder, simd.lesser, quad, quad.type.count // 4)


@instruction(lane_by_lane)
def if_below(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then` where a < b and `otherwise` elsewhere."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@instruction(lane_by_lane)
def _power_of_two(builder: Any, rounded: Any) -> Any:
    """2 ** n, given n + _ROUNDER."""
    bits = builder.shl(builder.bitcast(rounded, _WORDS), _WORDS(52))
    return builder.bitcast(bits, rounded.type)


@instruction(lane_by_lane)
def _exponent(builder: Any, positive: Any) -> Any:
    """floor(log2(positive))."""
    biased = builder.lshr(builder.bitcast(positive, _WORDS), _WORDS(52))
    return builder.sitofp(builder.sub(biased, _WORDS(1023)), positive.type)


@bare_subroutine
def _polynomial(coefficients: tuple[float, ...], x: Any) -> Any:
    """By Horner's rule, from the highest power down."""
    value = splat(coefficients[0])
    for term in range(1, len(coefficients)):
        value = multiply_add(value, x, coefficients[term])
    return value


@bare_subroutine
def _exp_parts(x: Any) -> Any:
    """(s, f) with exp(x) = s * (1 + f). Below -200, which no sum here can notice, x counts as -200."""
    x = max(x, -200.0)
    rounded = multiply_add(x, 1 / _LN2, _ROUNDER)
    rest = multiply_add(rounded - _ROUNDER, -_LN2, x)
    return _power_of_two(rounded), _polynomial(_EXP_SERIES, rest) * rest


@bare_subroutine
def exp(x: Any) -> Any:
    """e ** x for x up to 0, to 14 digits."""
    scale, fraction = _exp_parts(x)
    return multiply_add(scale, fraction, scale)


@bare_subroutine
def expm1(x: Any) -> Any:
    scale, fraction = _exp_parts(x)
    return multiply_add(scale, fraction, scale - 1)


@bare_subroutine
def log1p(y: Any) -> Any:
    """log(1 + y) for y above -1: n log 2 + 2 atanh(z), with n chosen so that z is small."""
    exponent = _exponent((y + 1) * math.sqrt(2))
    power = _power_of_two(exponent + _ROUNDER)
    z = (y + (1 - power)) / (y + (1 + power))
    return multiply_add(exponent, _LN2, _polynomial(_ATANH_SERIES, z * z) * z)
