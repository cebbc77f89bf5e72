"""Postgres's binary `numeric`: four 16-bit words of heading, then digits in base 10,000."""

import numpy as np
from numpy.typing import NDArray

from oddduck.udfs.runtime.compiled import kernel

_HEADING = 4  # the count of digits, the place of the first, the sign, and the decimal places to show
_NEGATIVE, _NAN, _INFINITY, _MINUS_INFINITY = 0x4000, 0xC000, 0xD000, 0xF000
_MINUS, _POINT, _ZERO, _LETTER_I, _LETTER_N = b"-.0IN"


def binary_numerics(offsets: NDArray[np.int64], text: NDArray[np.uint8]) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Takes numbers written without an exponent, and gives the offsets and bytes of their binary forms."""
    # On each side of the point, the last group of four may be partly filled.
    words = np.zeros((_HEADING + 2) * len(offsets) + len(text) // 4, np.uint16)
    ends = np.zeros(len(offsets), np.int64)
    _write_all(offsets, text, words, ends)
    return 2 * ends, words.byteswap().view(np.uint8)


@kernel
def _write_all(
    offsets: NDArray[np.int64], text: NDArray[np.uint8], words: NDArray[np.uint16], ends: NDArray[np.int64]
) -> None:
    for row in range(len(offsets) - 1):
        start, stop, head = offsets[row], offsets[row + 1], ends[row]
        is_negative = start < stop and text[start] == _MINUS
        start += is_negative
        count = 0
        if start < stop and text[start] == _LETTER_N:
            words[head + 2] = _NAN
        elif start < stop and text[start] == _LETTER_I:
            words[head + 2] = _MINUS_INFINITY if is_negative else _INFINITY
        else:
            point = start
            while point < stop and text[point] != _POINT:
                point += 1
            first_place = 0
            for at in range(start, stop):
                if at == point or text[at] == _ZERO:
                    continue
                power = point - at - (at < point)
                if not count:
                    first_place = power // 4
                count = first_place - power // 4 + 1
                words[head + _HEADING + count - 1] += (text[at] - _ZERO) * 10 ** (power % 4)
            words[head] = count
            words[head + 1] = first_place
            words[head + 2] = _NEGATIVE if is_negative and count else 0
            words[head + 3] = max(stop - point - 1, 0)
        ends[row + 1] = head + _HEADING + count
