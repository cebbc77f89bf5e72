"""Finds values that stand for "unknown", such as -999 or 1970-01-01."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.detector.columns.distribution import FEWEST_FOR_SHAPE, Distribution

_NINES = re.compile(r"-?9{2,}8?(\.(0|9+))?|-9\.0|-?8{4,}\.0|-?1e\+[2-9]\d+")
_LIMITS_OF_TYPES = frozenset({-(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1, 2**63, -(2**63)})
_FIRST_DAYS = frozenset(
    datetime(*date, tzinfo=UTC).timestamp()
    for date in ((1, 1, 1), (1753, 1, 1), (1800, 1, 1), (1899, 12, 30), (1899, 12, 31), (1900, 1, 1), (1970, 1, 1))
)
_FAR_FUTURE = datetime(2099, 1, 1, tzinfo=UTC).timestamp()
_FEWEST_COPIES = 3  # of a value that looks like one
_FEWEST_PLAIN_COPIES, _LEAST_PLAIN_SHARE = 5, 0.002  # of one that does not; every sample then shows it
_FEWEST_PLAIN_OTHERS = 20  # different values: among a few, a far one is just another class
_MOST_SHARE = 0.2  # a commoner one is how the table says "none", and no error
_EDGE = 0.001  # the share of other values that may be wrong too
_SPIKE = 20  # times as common as the usual value
# How far beyond the other values it must lie, in lengths of their tail on that side.
_GAP_IF_TELLTALE, _GAP_IF_ZERO, _GAP_OTHERWISE = 0.5, 1.0, 3.0


def is_telltale(value: float, kind: Kind) -> bool:
    """
    >>> [is_telltale(value, Kind.NUMBER) for value in (-999.0, 9999.99, 2.0**31 - 1, 998.5)]
    [True, True, True, False]
    """
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        return value in _FIRST_DAYS or is_far_future(value) or abs(value) <= SECONDS_PER_DAY  # 1970 in some zone
    return value in _LIMITS_OF_TYPES or bool(_NINES.fullmatch(repr(value)))


def is_far_future(seconds: float) -> bool:
    return seconds >= _FAR_FUTURE


def is_too_common(value: float, shape: Distribution) -> bool:
    return shape.share_of(value) > _MOST_SHARE


def placeholders_of(shape: Distribution, kind: Kind, extremes: Iterable[float]) -> list[float]:
    """`extremes` are the whole table's least and greatest value, which the sample may lack."""
    if shape.count < FEWEST_FOR_SHAPE:
        return []
    copies = dict.fromkeys((*extremes, shape.quantile(0), shape.quantile(1)), 1)
    # None but the outermost repeated values can lie apart.
    repeated = np.flatnonzero(shape.copies >= _FEWEST_COPIES)
    outermost = np.concatenate([repeated[:3], repeated[-3:], repeated[shape.distinct[repeated] == 0]])
    copies |= zip(shape.distinct[outermost].tolist(), shape.copies[outermost].tolist(), strict=True)
    telltales = [value for value in copies if is_telltale(value, kind)]
    plain = [value for value, count in copies.items() if count >= _FEWEST_COPIES and value not in telltales]
    if not telltales and not plain:
        return []
    rest = _without(shape, telltales)
    found = [value for value in telltales if _telltale_stands_out(value, copies[value], kind, rest)]
    rest = _without(shape, found)
    found += [value for value in plain if _plain_value_stands_out(value, copies[value], kind, rest)]
    return sorted(found)


def _without(shape: Distribution, values: list[float]) -> Distribution:
    return Distribution(shape.ordered[~np.isin(shape.ordered, values)]) if values else shape


def _telltale_stands_out(value: float, copies: int, kind: Kind, rest: Distribution) -> bool:
    if len(rest.distinct) < 2:
        return False
    is_repeated = copies >= _FEWEST_COPIES
    if kind in (Kind.DATE, Kind.TIMESTAMP) and copies >= _SPIKE * max(np.median(rest.copies), 1):
        return True  # 1970-01-01 among dates of birth
    return _lies_apart(value, rest.ordered, _GAP_IF_TELLTALE if is_repeated else _GAP_OTHERWISE)


def _plain_value_stands_out(value: float, copies: int, kind: Kind, shape: Distribution) -> bool:
    is_crowd = max(_FEWEST_PLAIN_COPIES, _LEAST_PLAIN_SHARE * shape.count) <= copies <= _MOST_SHARE * shape.count
    if not is_crowd or len(shape.distinct) < _FEWEST_PLAIN_OTHERS or kind not in (Kind.INTEGER, Kind.NUMBER):
        return False
    if value == -1 == shape.distinct[0] and shape.distinct[1] >= 0:
        return bool(shape.distinct[1] > 0 or not copies < shape.copies[1] < shape.copies[2])  # no tail that crosses 0
    return _lies_apart(value, shape.ordered[shape.ordered != value], _GAP_IF_ZERO if value == 0 else _GAP_OTHERWISE)


def _lies_apart(value: float, others: Floats, gap: float) -> bool:
    middle, skipped = others[len(others) // 2], int(_EDGE * len(others)) + (len(others) >= 100)
    low, high = others[skipped], others[-1 - skipped]
    edge = high if value > middle else low
    # A column may start abruptly, so its short tail counts as a tenth of its range at least.
    tail = max(abs(edge - middle), (high - low) / 10)
    return bool(tail > 0 and abs(value - middle) - abs(edge - middle) > gap * tail)
