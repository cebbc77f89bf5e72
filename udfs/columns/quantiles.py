"""Exact quantiles of each column, of rows in memory or of rows that come in parts."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.runtime.work import each, streamed

_RADIX_BITS = 11  # six passes, with counts that stay in the cache
_SIGN = np.uint64(1 << 63)


def quantiles(parts: Floats | Iterable[Floats], starts: Ints | None, counts: Ints, shares: Sequence[float]) -> Floats:
    """[share, group, feature], interpolated. `counts` are of the values besides NaN; `scaling` tells the rest."""
    places = np.multiply.outer(shares, np.maximum(counts - 1, 0))
    ranks = np.concatenate([np.floor(places), np.ceil(places)]).astype(np.int64)
    if starts is None:
        found = _selected_by_radix(parts, ranks[:, 0].T).T[:, None]
    else:
        columns = list(zip(parts, np.moveaxis(ranks, 2, 0), strict=True))
        found = np.stack(each(lambda column: _selected_by_sorting(*column, starts), columns), axis=2)
    below, above = np.split(found / 2, 2)  # halves, whose difference cannot overflow
    return 2 * (below + (above - below) * (places % 1))


def _selected_by_sorting(column: Floats, ranks: Ints, starts: Ints) -> Floats:
    ordered = column.copy()
    for start, stop in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
        ordered[start:stop].sort()
    return ordered[starts[:-1] + ranks]


def _selected_by_radix(parts: Iterable[Floats], ranks: Ints) -> Floats:
    """The values of these [feature, place] ranks. Each pass counts one more digit of their keys, from the highest."""
    keys = np.zeros(ranks.shape, np.uint64)
    for known_from in range(64, 0, -_RADIX_BITS):
        shift = max(known_from - _RADIX_BITS, 0)
        counts = sum(streamed(partial(_digit_counts, keys, known_from, shift), parts))
        is_passed = np.cumsum(counts, axis=2) <= ranks[..., None]
        ranks = ranks - (counts * is_passed).sum(axis=2)
        keys |= is_passed[..., :-1].sum(axis=2).astype(np.uint64) << np.uint64(shift)
    return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


def _digit_counts(keys: Words, known_from: int, shift: int, part: Floats) -> Ints:
    """For each key, how often each next digit occurs among the values that share its known bits."""
    counts = np.empty((*keys.shape, 1 << (known_from - shift)), np.int64)
    for feature, column in enumerate(part):
        bits = column[column == column].view(np.int64)
        ordered = (bits ^ (bits >> 63 | _SIGN.view(np.int64))).view(np.uint64)  # sorts as the values do
        for key in np.unique(keys[feature]):
            digits = (ordered ^ key) >> np.uint64(shift)
            digits = digits[digits < counts.shape[2]].view(np.int64)
            counts[feature, keys[feature] == key] = np.bincount(digits, minlength=counts.shape[2])
    return counts
