"""Divides decimals to the very digits that Postgres gives, by long division. Numbers come and go as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddduck.server.byte_arrays import buffers, from_offsets, masked
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine

Text = NDArray[np.uint8]
Limbs = tuple[int, int, int]
_LEAST_DIGITS = 16
_MOST_CHARACTERS = 192  # of a quotient of two numbers of 38 digits, wherever their points are
_LIMB = 10**13  # three of them hold ten times the largest divisor
_MINUS, _POINT, _ZERO = b"-.0"


def quotient(dividends: pa.ChunkedArray, divisors: pa.ChunkedArray) -> pa.Array:
    """The text of each quotient, or NULL where the divisor is zero."""
    operands = [each.combine_chunks().cast(pa.large_binary()) for each in (dividends, divisors)]
    text = np.empty(_MOST_CHARACTERS * len(dividends), np.uint8)
    ends = np.zeros(len(dividends) + 1, np.int64)
    _divide_all(*buffers(operands[0]), *buffers(operands[1]), ends, text)
    is_given = pc.and_(operands[0].is_valid(), operands[1].is_valid())
    return masked(from_offsets(ends, text), pc.and_(is_given, pa.array(np.diff(ends) > 0))).cast(pa.string())


@bare_kernel
def _divide_all(
    dividend_ends: NDArray[np.int64],
    dividends: Text,
    divisor_ends: NDArray[np.int64],
    divisors: Text,
    ends: NDArray[np.int64],
    text: Text,
) -> None:
    for row in range(len(ends) - 1):
        dividend = dividends[dividend_ends[row] : dividend_ends[row + 1]]
        divisor = divisors[divisor_ends[row] : divisor_ends[row + 1]]
        ends[row + 1] = ends[row] + _divide(dividend, divisor, text[ends[row] :])


@bare_subroutine
def _divide(dividend: Text, divisor: Text, out: Text) -> int:
    """Write one quotient into `out`. Returns its length, which is 0 if there is none."""
    dividend_scale, dividend_place, dividend_group = _survey(dividend)
    divisor_scale, divisor_place, divisor_group = _survey(divisor)
    if not divisor_group or not len(dividend):
        return 0
    # Postgres reckons in groups of four digits, and gives no fewer places than an operand has.
    place = dividend_place - divisor_place - (dividend_group <= divisor_group)
    scale = max(_LEAST_DIGITS - 4 * place, dividend_scale, divisor_scale)

    by = (0, 0, 0)
    for character in divisor:
        if character >= _ZERO:
            by = _with_digit(by, character - _ZERO)
    # Room is left for a sign, a point and a carry. One digit more than is kept decides the rounding.
    digits, count, rest = out[2:], 1, (0, 0, 0)
    digits[0] = 0
    for at in range(len(dividend) + scale + divisor_scale - dividend_scale + 1):
        if at < len(dividend) and dividend[at] < _ZERO:
            continue
        rest, digits[count] = _step(rest, dividend[at] - _ZERO if at < len(dividend) else 0, by)
        count += 1
    _round_off_last(digits[:count])
    return _write(digits[: count - 1], scale, (dividend[0] == _MINUS) != (divisor[0] == _MINUS), out)


@bare_subroutine
def _survey(number: Text) -> tuple[int, int, int]:
    """A number's scale, and the place and value of its first digit in base 10,000."""
    point = len(number)
    for at in range(len(number)):
        if number[at] == _POINT:
            point = at
    place = group = 0
    for at in range(len(number)):
        power = point - at - (at < point)
        if number[at] > _ZERO and (not group or power // 4 == place):
            place = power // 4
            group += (number[at] - _ZERO) * 10 ** (power % 4)
    return max(len(number) - point - 1, 0), place, group


@bare_subroutine
def _step(rest: Limbs, brought_down: int, divisor: Limbs) -> tuple[Limbs, int]:
    """The next remainder, and the next digit of the quotient."""
    if not divisor[0] and not divisor[1]:  # nearly always
        times, low = divmod(rest[2] * 10 + np.int64(brought_down), divisor[2])
        return (0, 0, low), times  # type: ignore[return-value]
    rest, digit = _with_digit(rest, brought_down), 0
    while rest >= divisor:
        rest, digit = _minus(rest, divisor), digit + 1
    return rest, digit


@bare_subroutine
def _with_digit(limbs: Limbs, digit: int) -> Limbs:
    low = limbs[2] * 10 + np.int64(digit)
    middle = limbs[1] * 10 + low // _LIMB
    return limbs[0] * 10 + middle // _LIMB, middle % _LIMB, low % _LIMB  # type: ignore[return-value]


@bare_subroutine
def _minus(limbs: Limbs, other: Limbs) -> Limbs:
    low = limbs[2] - other[2]
    middle = limbs[1] - other[1] - (low < 0)
    return limbs[0] - other[0] - (middle < 0), middle + _LIMB * (middle < 0), low + _LIMB * (low < 0)


@bare_subroutine
def _round_off_last(digits: Text) -> None:
    if digits[-1] >= 5:
        at = len(digits) - 2
        while digits[at] == 9:
            digits[at] = 0
            at -= 1
        digits[at] += 1


@bare_subroutine
def _write(digits: Text, scale: int, is_negative: bool, out: Text) -> int:
    """Turn digits into text with a sign and a point. They lie further on in `out`, and move forward."""
    first = 0
    while first < len(digits) and not digits[first]:
        first += 1
    out[0] = _MINUS
    length = int(is_negative and first < len(digits))
    for at in range(min(first, len(digits) - scale - 1), len(digits)):
        if at == len(digits) - scale:
            out[length] = _POINT
            length += 1
        out[length] = digits[at] + _ZERO
        length += 1
    return length
