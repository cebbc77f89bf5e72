"""Finds the values that stand for "unknown", by how they stand apart from their column's other values."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.detector.columns.distribution import FEWEST_FOR_SHAPE, Distribution
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS

_NINES = re.compile(r"-?9{2,}8?(\.(0|9+))?|-[19]\.0|-?8{4,}\.0|-?1e\+[2-9]\d+")
# Surveys tell "refused" from "not asked" by the numbers beside those. One such value alone is a number like any other.
_COMPANIONS = re.compile(r"(-?9+[78]|-[2-8]|-(77+|88+))\.0")
_LIMITS_OF_TYPES = frozenset({-(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1, 2**63, -(2**63)})
_FIRST_DAYS = frozenset(
    datetime(*date, tzinfo=UTC).timestamp()
    for date in ((1, 1, 1), (1753, 1, 1), (1800, 1, 1), (1899, 12, 30), (1899, 12, 31), (1900, 1, 1), (1970, 1, 1))
)
_FAR_FUTURE = datetime(2099, 1, 1, tzinfo=UTC).timestamp()
_EDGE, _TAIL = 0.005, 0.05  # the shares of the other values beyond the two ends of their tail
_SPIKE = 10  # times the rows of its neighbours, for a value that nothing else marks
# How far beyond the tail a value must lie, in lengths of that tail.
_NEAR, _APART, _FAR = 0.4, 1.0, 6.0


def is_telltale(value: float, kind: Kind) -> bool:
    """Whether programs commonly write this value for a missing one.

    >>> [is_telltale(value, Kind.NUMBER) for value in (-999.0, 9999.99, 2.0**31 - 1, 998.5)]
    [True, True, True, False]
    """
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        return bool(are_telltale_times(np.array(value)))
    return value in _LIMITS_OF_TYPES or bool(_NINES.fullmatch(repr(value)))


def are_telltale_times(seconds: Floats) -> Bools:
    is_epoch = np.abs(seconds) <= SECONDS_PER_DAY  # in some zone
    return np.isin(seconds, list(_FIRST_DAYS)) | (seconds >= _FAR_FUTURE) | is_epoch


def is_far_future(seconds: float) -> bool:
    return seconds >= _FAR_FUTURE


def placeholders_of(shape: Distribution, kind: Kind, extremes: Iterable[float]) -> dict[float, bool]:
    """Find each placeholder, and whether it stands clearly apart.

    `extremes` are the whole table's least and greatest value, which the sample may lack.
    """
    if shape.count < FEWEST_FOR_SHAPE:
        return {}
    # Only the outermost values can stand apart by their size, and the commonest by its number.
    repeated = np.flatnonzero(shape.copies > 1)
    outermost = np.r_[0, repeated[:3], repeated[-3:], -1, shape.mode]
    copies = dict.fromkeys(extremes, 1) | {shape.distinct.item(at): shape.copies.item(at) for at in outermost}
    companions = [value for value, count in copies.items() if count > 1 and _COMPANIONS.fullmatch(repr(value))]
    telltales = {value: count for value, count in copies.items() if is_telltale(value, kind) or value in companions}
    is_lone_companion = len(telltales) == len(companions) == 1
    if is_lone_companion and companions[0] > 0:  # 98 is a code only beside another, such as 99
        telltales = {}
    rest = _without(shape, list(telltales))
    found = {value: True for value in telltales if _telltale_stands_apart(value, telltales, kind, rest)}
    rest = _without(shape, list(found))
    for value, count in copies.items() if kind in (Kind.INTEGER, Kind.NUMBER) else ():
        if value not in found and (count >= FEWEST_PEERS or (count > 1 and value == 0)):
            detachment = _pile_detachment(value, count, rest)
            if detachment > _NEAR:
                found[value] = detachment > _APART
    return dict(sorted(found.items()))


def _without(shape: Distribution, values: list[float]) -> Distribution:
    return Distribution(shape.ordered[~np.isin(shape.ordered, values)]) if values else shape


def _telltale_stands_apart(value: float, telltales: dict[float, int], kind: Kind, rest: Distribution) -> bool:
    copies = telltales[value]
    if len(rest.distinct) < 2:  # there is no tail to measure by
        return rest.count > 0 and abs(value) >= 999 and copies > rest.count
    if kind in (Kind.DATE, Kind.TIMESTAMP) and copies >= 2 * _SPIKE * np.median(rest.copies):
        return True  # 1970-01-01 among dates of birth
    is_never_negative = rest.distinct[0] >= 0 and len(rest.distinct) > FEWEST_PEERS
    if value < 0 and copies > 1 and is_never_negative and kind in (Kind.INTEGER, Kind.NUMBER):
        return not _is_tail({each: count for each, count in telltales.items() if each < 0}, rest)
    if value == -1:
        return False
    is_pile = copies >= _SPIKE * np.median(rest.copies[-_SPIKE:])
    is_likely = is_pile or (value < 0 and copies > 1)  # a lone 999 may be a price
    return _detachment(value, rest.ordered) > (_APART if is_likely else _FAR)


def _is_tail(negatives: dict[float, int], rest: Distribution) -> bool:
    """Whether some negative values are the last steps of a count, each rarer than the one before."""
    counts = [negatives.get(-step, 0) for step in range(1, len(negatives) + 1)]
    if len(counts) == 1:
        return bool(rest.distinct[0] == 0 and 0 < counts[0] < rest.copies[0] < rest.copies[1])
    return all(counts) and counts == sorted(counts, reverse=True)


def _pile_detachment(value: float, copies: int, shape: Distribution) -> float:
    """How far a repeated value stands apart; 0 if it may be a class like others, or a round number in a long tail."""
    if len(shape.distinct) < FEWEST_FOR_SHAPE / 2 or shape.quantile(2 * _TAIL) < value < shape.quantile(1 - 2 * _TAIL):
        return 0.0
    others = _without(shape, [value])
    if np.abs(others.distinct - value).min() < FEWEST_PEERS * shape.step:
        return 0.0
    detachment = _detachment(value, others.ordered)
    if value == 0:
        return detachment
    is_upper = value > others.quantile(0.5)
    if 2 * np.abs(others.distinct - value).min() < abs(value - others.quantile(1 - _EDGE if is_upper else _EDGE)):
        return 0.0  # the tail runs up to it, as to a cap
    is_nearby = (
        others.distinct >= others.quantile(1 - 2 * _TAIL) if is_upper else others.distinct <= others.quantile(2 * _TAIL)
    )
    return detachment if 2 * copies >= _SPIKE * others.copies[is_nearby].max() and detachment > _APART else 0.0


def _detachment(value: float, others: Floats) -> float:
    """The gap from the other values' tail to this value, in lengths of that tail."""
    inwards = others if value < others[len(others) // 2] else -others[::-1]
    place = value if inwards is others else -value
    edge, start, middle = (inwards.item(int(share * len(others))) for share in (_EDGE, _TAIL, 0.5))
    # A column may start abruptly, so its tail counts as a tenth of the way to its middle at least.
    return (edge - place) / max(start - edge, (middle - edge) / 10, 1e-300)
