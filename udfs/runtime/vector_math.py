"""Reductions, exponentials and logarithms over the vectors of `runtime.simd`."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import VECTOR_BYTES, Vector, greater, lesser, multiply_add, pick_lanes, splat

DOUBLES = VECTOR_BYTES // 8  # lanes in a vector
SINGLES = VECTOR_BYTES // 4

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
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.extract_element(_halved(builder, combine, arguments[0], 1), ir.IntType(32)(0))

        return vector.dtype(vector), generate

    return reduce


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
least, greatest = _reduction(lesser), _reduction(greater)


@intrinsic
def least_of_four(typing: Any, quad: Any) -> Any:
    """Lane by lane, the least of a quad's four vectors."""
    vector = Vector(quad.dtype)
    return vector(quad), lambda context, builder, signature, arguments: _halved(
        builder, lesser, arguments[0], vector.lanes
    )


@intrinsic
def if_below(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then` where a < b and `otherwise` elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return a(a, a, a, a), generate


@intrinsic
def quotient(typing: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda context, builder, signature, arguments: builder.fdiv(*arguments)


_WORDS = ir.VectorType(ir.IntType(64), DOUBLES)


@intrinsic
def _power_of_two(typing: Any, rounded: Any) -> Any:
    """2 ** n, given n + _ROUNDER."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.shl(builder.bitcast(arguments[0], _WORDS), _WORDS([52] * DOUBLES))
        return builder.bitcast(bits, arguments[0].type)

    return rounded(rounded), generate


@intrinsic
def _exponent(typing: Any, positive: Any) -> Any:
    """floor(log2(positive))."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.lshr(builder.bitcast(arguments[0], _WORDS), _WORDS([52] * DOUBLES))
        return builder.sitofp(builder.sub(biased, _WORDS([1023] * DOUBLES)), arguments[0].type)

    return positive(positive), generate


@bare_subroutine
def _exp_parts(x: Any) -> Any:
    """(s, f) with exp(x) = s * (1 + f). Below -200, which no sum here can notice, x counts as -200."""
    x = max(x, splat(-200.0))
    rounded = multiply_add(x, splat(1 / _LN2), splat(_ROUNDER))
    rest = multiply_add(rounded - splat(_ROUNDER), splat(-_LN2), x)
    series = splat(_EXP_SERIES[0])
    for term in range(1, len(_EXP_SERIES)):
        series = multiply_add(series, rest, splat(_EXP_SERIES[term]))
    return _power_of_two(rounded), series * rest


@bare_subroutine
def exp(x: Any) -> Any:
    """e ** x for x up to 0, to 14 digits."""
    scale, fraction = _exp_parts(x)
    return multiply_add(scale, fraction, scale)


@bare_subroutine
def expm1(x: Any) -> Any:
    scale, fraction = _exp_parts(x)
    return multiply_add(scale, fraction, scale - splat(1.0))


@bare_subroutine
def log1p(y: Any) -> Any:
    """log(1 + y) for y above -1: n log 2 + 2 atanh(z), with n chosen so that z is small."""
    one = splat(1.0)
    exponent = _exponent((y + one) * splat(math.sqrt(2)))
    power = _power_of_two(exponent + splat(_ROUNDER))
    z = quotient(y + (one - power), y + (one + power))
    series = splat(_ATANH_SERIES[0])
    for term in range(1, len(_ATANH_SERIES)):
        series = multiply_add(series, z * z, splat(_ATANH_SERIES[term]))
    return multiply_add(exponent, splat(_LN2), series * z)
