"""A check that a quantity stays within its band."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.detector.bands.band import UNFITTED, Band
from oddduck.udfs.detector.bands.extremes import Extremes, PeerRange
from oddduck.udfs.detector.bands.histogram import NO_GROUPS
from oddduck.udfs.detector.check import Check, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.axes import Axis, Groups, SeriesScope
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import Condition
from oddduck.udfs.detector.counts import keys_of
from oddduck.udfs.detector.decide.grounds import Amounts, Basis, Grounds
from oddduck.udfs.detector.decide.populations import Population
from oddduck.udfs.detector.findings import Clause, Extent, Finding
from oddduck.udfs.detector.rows import Row, Rows


class Place(NamedTuple):
    """Where a hit lies."""

    ratio: float  # its signed multiple of the threshold
    group: int
    quantity: float


@dataclass(frozen=True, eq=False, kw_only=True)
class BandCheck(Check):
    axes: tuple[Axis, ...] = ()
    yields_in: SeriesScope | None = None  # another check judges those rows better
    band: Band = UNFITTED
    seen: Extremes = field(default_factory=lambda: Extremes.empty(1))

    def __post_init__(self) -> None:
        if len(self.seen.table) != len(self.band.groups):
            raise ValueError("a band's figures do not match its groups")

    @abstractmethod
    def compute(self, rows: Rows) -> Floats:
        """Compute each row's quantity, or NaN where the check has nothing to say. The array may be shared."""

    def quoted_values(self, rows: Rows) -> Floats:
        """The values whose range a reason quotes."""
        return self.quantities(rows)

    @property
    def context(self) -> list[Feature]:
        """The columns that define its peer groups."""
        return [axis.feature for axis in self.axes if not isinstance(axis, Groups)]

    def quantities(self, rows: Rows) -> Floats:
        return rows.memo(self, lambda: self.compute(rows))

    def group_keys(self, rows: Rows) -> Words:
        if not self.axes:
            return NO_GROUPS
        return rows.memo(self.axes, lambda: keys_of([axis.classes(rows) for axis in self.axes]))

    def places(self, rows: Rows) -> Ints:
        return rows.memo((self, "places"), lambda: self.band.places(self.group_keys(rows)))

    def judge(self, rows: Rows) -> Hits:
        hits = self.band.hits(self.quantities(rows), self.places(rows))
        return hits.take(np.flatnonzero(~self.yields_in.has(rows)[hits.rows])) if self.yields_in else hits

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        ratios, groups, _ = hits.facts
        thresholds = np.where(ratios > 0, self.band.highs[groups], self.band.lows[groups])
        amounts = self.amounts(rows, hits.rows, self.band.centres[groups], thresholds)
        is_doubtful = np.isin(groups, self.band.doubtful) & self.is_fitted_to_context
        return Grounds(np.where(is_doubtful, Basis.HUNCH, self.basis), (ratios > 0).astype(np.int64), amounts)

    def amounts(self, rows: Rows, places: Ints, centres: Floats, thresholds: Floats) -> Amounts | None:
        """Express some hits in the column's unit; None if the quantity does not convert to it."""
        return None

    @property
    def needs_review(self) -> bool:
        return self.band.is_broken

    @property
    def is_fitted_to_context(self) -> bool:
        return self.precedence is Precedence.CONTEXT

    @property
    def is_rough(self) -> bool:
        return self.is_fitted_to_context and not self.band.is_tidy

    def new_tally(self) -> Extremes:
        return Extremes.empty(len(self.band.groups))

    def tally(self, rows: Rows, is_flagged: Bools, tally: Extremes) -> None:
        tally.add(self._peer_values(rows), self.places(rows), is_flagged)

    def tallied(self, tally: Extremes) -> Self:
        return replace(self, seen=tally)

    def stored(self) -> Self:
        return replace(self, seen=self.seen.blurred())

    def peers(self, row: Row, group: int) -> PeerRange:
        own = self._peer_values(row.rows).item(row.place)
        return self.seen.peers(group, own, row.is_new, row.is_flagged)

    def peer_group(self, row: Row, *more: Condition) -> Condition:
        others = [each.complement for each in self._populations]
        return row.peer_group(*[axis.condition(row) for axis in self.axes], *others, *more)

    @cached_property
    def _populations(self) -> list[Population]:
        """The populations whose rows lie outside the band for a reason, and so are no one's peers."""
        found = {each.population.condition: each.population for each in self.rulings if each.population}
        return [population for condition, population in found.items() if condition.sql]

    def _peer_values(self, rows: Rows) -> Floats:
        values = self.quoted_values(rows)
        if not self._populations:
            return values
        return rows.memo(
            (self, "peers"), lambda: np.where(np.any([each.has(rows) for each in self._populations], 0), np.nan, values)
        )

    def rule(self, *conditions: str) -> str | None:
        """Join conditions into a finding's SQL rule; None where one threshold does not hold for all rows."""
        return None if self.axes or self.yields_in else " AND ".join(conditions)

    def threshold(self, hit: Hit) -> tuple[float, bool]:
        """The threshold on the hit's side, and whether it is the upper one."""
        place = Place(*hit.facts)
        return (self.band.highs if place.ratio > 0 else self.band.lows).item(place.group), place.ratio > 0


def clause_among(text: str, expected: str, among: Condition, peers: PeerRange, low: float, high: float) -> Clause:
    if not peers.rows:
        return Clause(text, None, among.sql or None, 0)
    return Clause(text, expected, among.sql or None, peers.rows, low, high, peers.rows)


def unexpected(cell: Feature, is_high: bool, given: str, extent: Extent, rule: str | None = None) -> Finding:
    """Make the finding of a value that is off in context. Its key omits the context, which may vary by sample."""
    side, comparative = ("high", "higher") if is_high else ("low", "lower")
    key, claim = f"unexpected: {cell.name} too {side}", f"{cell.name} is far {comparative} than expected"
    return Finding(key, claim, rule, given, extent)
