"""The count and range of each peer group's unflagged rows, which reasons quote."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, read_only
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel

# The second values are there so that an unflagged row can be left out of its own reason.
_COUNT, _FLAGGED, _LEAST, _NEXT_LEAST, _GREATEST, _NEXT_GREATEST = range(6)
_EMPTY = (0, 0, np.inf, np.inf, -np.inf, -np.inf)
_BLOCK = 512
_STORED_STEPS = 100  # a stored range is rounded outwards, by up to about this part of its width


class PeerRange(NamedTuple):
    """The count and range of a row's peers, without the row itself."""

    rows: int
    low: float
    high: float
    has_flagged: bool


@dataclass(frozen=True, eq=False)
class Extremes:
    table: Floats  # [group, figure]

    def __post_init__(self) -> None:
        if self.table.shape[1:] != (len(_EMPTY),) or not (np.abs(self.table[:, :_LEAST]) < 2**53).all():
            raise ValueError("the figures of a reason are out of shape")

    @classmethod
    def empty(cls, groups: int) -> Self:
        return cls(np.full((groups, len(_EMPTY)), _EMPTY, np.float64))

    def add(self, values: Floats, places: Ints, is_flagged: Bools) -> None:
        values = read_only(values)
        if len(places):
            _add(self.table, values, places, is_flagged)
        else:
            _add_to_one(self.table, values, is_flagged)

    def merge(self, other: Self) -> None:
        table = self.table
        table[:, :_LEAST] += other.table[:, :_LEAST]
        lows = np.hstack([table[:, _LEAST:_GREATEST], other.table[:, _LEAST:_GREATEST]])
        highs = np.hstack([table[:, _GREATEST:], other.table[:, _GREATEST:]])
        table[:, _LEAST:_GREATEST] = np.sort(lows)[:, :2]
        table[:, _GREATEST:] = np.sort(highs)[:, :1:-1]

    def peers(self, group: int, value: float, is_new: bool, is_flagged: bool) -> PeerRange:
        """The range of the peers of a row that has this value."""
        count, flagged, least, next_least, greatest, next_greatest = self.table[group].tolist()
        if is_new or value != value:
            return PeerRange(int(count), least, greatest, flagged > 0)
        if is_flagged:
            return PeerRange(int(count), least, greatest, flagged > 1)
        low, high = next_least if value == least else least, next_greatest if value == greatest else greatest
        return PeerRange(int(count) - 1, low, high, flagged > 0)

    def blurred(self) -> Self:
        """Round the bounds outwards, so that a stored model holds no single row's value."""
        table = self.table.copy()
        lows, highs = table[:, _LEAST], table[:, _GREATEST]
        with np.errstate(all="ignore"):
            units = 10.0 ** np.floor(np.log10((highs - lows) / _STORED_STEPS))
            for column, outwards in ((_LEAST, np.floor), (_GREATEST, np.ceil)):
                rounded = outwards((table[:, column] / units).round(6)) * units
                table[:, column] = table[:, column + 1] = np.where(np.isfinite(rounded), rounded, table[:, column])
        return type(self)(table)


@kernel
def _add(table: Floats, values: Floats, places: Ints, is_flagged: Bools) -> None:
    for row in range(len(values)):
        group, value = places[row], values[row]
        if group >= 0 and value == value:
            table[group, _FLAGGED if is_flagged[row] else _COUNT] += 1
            if not is_flagged[row]:
                _widen(table, group, value)


@kernel
def _add_to_one(table: Floats, values: Floats, is_flagged: Bools) -> None:
    """Add values to a table of one group. Few widen the range, so each block is first scanned without a branch."""
    for start in range(0, len(values), _BLOCK):
        block, flags = values[start : start + _BLOCK], is_flagged[start : start + _BLOCK]
        low, high = table[0, _NEXT_LEAST], table[0, _NEXT_GREATEST]
        present = flagged = outside = 0
        for row in range(len(block)):
            present += block[row] == block[row]
            flagged += (block[row] == block[row]) & flags[row]
            outside += (block[row] < low) | (block[row] > high)
        table[0, _COUNT] += present - flagged
        table[0, _FLAGGED] += flagged
        for row in range(len(block) if outside else 0):
            if not flags[row]:
                _widen(table, 0, block[row])


@bare_subroutine
def _widen(table: Floats, group: int, value: float) -> None:
    if value < table[group, _NEXT_LEAST]:
        table[group, _NEXT_LEAST] = max(value, table[group, _LEAST])
        table[group, _LEAST] = min(value, table[group, _LEAST])
    if value > table[group, _NEXT_GREATEST]:
        table[group, _NEXT_GREATEST] = min(value, table[group, _GREATEST])
        table[group, _GREATEST] = max(value, table[group, _GREATEST])
