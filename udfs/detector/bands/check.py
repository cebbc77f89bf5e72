"""A check that a quantity stays within its band."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.detector.bands.band import UNFITTED, Band
from oddduck.udfs.detector.bands.extremes import Extremes, Peers
from oddduck.udfs.detector.bands.histogram import NO_GROUPS
from oddduck.udfs.detector.bands.spared import Spared
from oddduck.udfs.detector.check import Check, Clause, Finding, Hit, Hits
from oddduck.udfs.detector.columns.axes import Axis, Groups
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import Condition
from oddduck.udfs.detector.counts import keys_of
from oddduck.udfs.detector.rows import Row, Rows


class Place(NamedTuple):
    """Where a hit lies."""

    ratio: float  # its signed multiple of the fence
    group: int
    quantity: float


@dataclass(frozen=True, eq=False, kw_only=True)
class BandCheck(Check):
    axes: tuple[Axis, ...] = ()
    spared: Spared | None = None
    band: Band = UNFITTED
    seen: Extremes = field(default_factory=lambda: Extremes.empty(1))

    def __post_init__(self) -> None:
        if len(self.seen.table) != len(self.band.groups):
            raise ValueError("a band's figures do not match its groups")

    @abstractmethod
    def compute(self, rows: Rows) -> Floats:
        """The quantity, in a new array or a level's. NaN where the check has nothing to say."""

    def quoted_values(self, rows: Rows) -> Floats:
        """Those whose range a reason gives."""
        return self.quantities(rows)

    @property
    def context(self) -> list[Feature]:
        """The columns that define its peer groups."""
        return [axis.feature for axis in self.axes if not isinstance(axis, Groups)]

    def quantities(self, rows: Rows) -> Floats:
        return rows.memo(self, lambda: self.unspared(rows, self.compute(rows)))

    def unspared(self, rows: Rows, values: Floats) -> Floats:
        return np.where(self.spared.holds(rows), np.nan, values) if self.spared else values

    def group_keys(self, rows: Rows) -> Words:
        if not self.axes:
            return NO_GROUPS
        return rows.memo(self.axes, lambda: keys_of([axis.classes(rows) for axis in self.axes]))

    def places(self, rows: Rows) -> Ints:
        return rows.memo((self, "places"), lambda: self.band.places(self.group_keys(rows)))

    def judge(self, rows: Rows) -> Hits:
        return self.band.hits(self.quantities(rows), self.places(rows))

    def new_tally(self) -> Extremes:
        return Extremes.empty(len(self.band.groups))

    def tally(self, rows: Rows, is_flagged: Bools, tally: Extremes) -> None:
        tally.add(self.quoted_values(rows), self.places(rows), is_flagged)

    def tallied(self, tally: Extremes) -> Self:
        return replace(self, seen=tally)

    def stored(self) -> Self:
        return replace(self, seen=self.seen.blurred())

    def peers(self, row: Row, group: int) -> Peers:
        own = self.quoted_values(row.rows).item(row.place)
        return self.seen.peers(group, own, row.is_new, row.is_flagged)

    def peer_group(self, row: Row, *more: Condition) -> Condition:
        return row.peer_group(*[axis.condition(row) for axis in self.axes], *self._others, *more)

    def rule(self, *conditions: str) -> str | None:
        """There is no short one for fences that differ from group to group."""
        return None if self.axes else " AND ".join([*conditions, *(each.sql for each in self._others)])

    @property
    def _others(self) -> list[Condition]:
        return [self.spared.others] if self.spared else []

    def fence(self, hit: Hit) -> tuple[float, bool]:
        """The one on the hit's side, and whether it is the upper."""
        place = Place(*hit.facts)
        return (self.band.highs if place.ratio > 0 else self.band.lows).item(place.group), place.ratio > 0


def clause_among(text: str, expected: str, among: Condition, peers: Peers, low: float, high: float) -> Clause:
    if not peers.rows:
        return Clause(text, None, among.sql or None, 0)
    return Clause(text, expected, among.sql or None, peers.rows, low, high, peers.rows)


def unexpected(cell: Feature, is_high: bool, given: str, rule: str | None = None) -> Finding:
    """Which context shows a value to be off may change with the sample, so the key does not name it."""
    side, comparative = ("high", "higher") if is_high else ("low", "lower")
    return Finding(f"unexpected: {cell.name} too {side}", f"{cell.name} is far {comparative} than usual {given}", rule)
