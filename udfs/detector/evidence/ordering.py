"""One column that is not to be below another (shipped >= placed), or below zero."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.columns.column import SECONDS_PER_DAY
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.bands.band import fixed_band
from oddduck.udfs.detector.bands.check import BandCheck
from oddduck.udfs.detector.bands.histogram import NO_GROUPS, Grid
from oddduck.udfs.detector.check import Cells, Check, Hit, Hits, Precedence, Proposal
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.pairs import comparison_sql, ordered_pairs
from oddduck.udfs.detector.columns.roles import REFUND_SHARE
from oddduck.udfs.detector.columns.wording import duration_text
from oddduck.udfs.detector.counts import Counts
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.decide.populations import Population, population_among
from oddduck.udfs.detector.decide.ruling import MOST_WRONG
from oddduck.udfs.detector.exhibits import Derived, Exhibit, Reference
from oddduck.udfs.detector.findings import Clause, Extent, Finding, Limit
from oddduck.udfs.detector.rows import Rows, Sample, sorted_values

NAME = "ordering"
VERSION = 1
_FEWEST_ROWS = 100
_MOST_PAIRS = 32
_LONG_TAIL = 100  # times its small values is the spread of an amount that spans orders of magnitude
_ROUNDING = 1e-12  # of the values; a smaller difference is none
_BINS = 64  # from zero to the lowest tenth of the differences
# Rows crowd against a true bound, and stop. A quarter of the way to that tenth, a flat column has 2.5% of them.
_LEAST_AT_WALL = 0.01
_WALL_HEIGHT = 8  # rows just inside for each one just past; a normal tail that has 1% there gives 2
# Small counts fall off steeply anyway, and one of them often stays below another without having to.
_WALL_HEIGHT_IF_COARSE, _MOST_BREAKING_IF_COARSE = 40, 0.003
_CHANCE = 6.0  # as a logarithm: how unlikely the breaking rows must be, as the end of a smooth tail


@dataclass(frozen=True, eq=False)
class Ordering(BandCheck):
    upper: Feature
    lower: Feature | None  # None for zero

    evidence = NAME
    basis = Basis.LAW
    precedence = Precedence.LAW

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.upper, self.lower] if self.lower else [self.upper]

    def differences(self, rows: Rows) -> Floats:
        upper = rows.values[self.upper.index]
        if self.lower is None:
            return upper
        differences = upper + self._slack - rows.values[self.lower.index]
        return differences * (np.abs(differences) > _ROUNDING * np.abs(upper))

    @property
    def _slack(self) -> float:
        """The seconds added to a date that is compared with a time, so that it lasts until the end of its day."""
        is_mixed = (
            self.upper.role is Role.TIME
            and self.lower is not None
            and self.lower.step < SECONDS_PER_DAY <= self.upper.step
        )
        return (SECONDS_PER_DAY - 1) * is_mixed

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        """Rest a hit on a law for times, as events must keep their order, and on a habit for numbers."""
        return Grounds(Basis.LAW if self.upper.role is Role.TIME else Basis.HABIT)

    def compute(self, rows: Rows) -> Floats:
        return np.minimum(np.sign(self.differences(rows)), 0)

    def cells(self, hit: Hit) -> Cells:
        return Cells(self.reads)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        upper, lower, gap = self.upper, self.lower, -self.differences(hit.row.rows).item(hit.row.place)
        if lower is None:
            key, rule = f"{NAME}: {upper.name} < 0", self.rule(upper.wording.compared("<", 0.0))
            return Finding(
                key, f"{upper.name} is negative, which it seldom is", rule, extent=Extent(Limit.DOWN_TO, -gap)
            )
        rule = comparison_sql(upper, "<", lower)
        if self._slack:
            rule = f"{upper.wording.number_sql} + {self._slack:.0f} < {lower.wording.number_sql}"
        claim = f"{upper.name} is {upper.wording.sides[0]} {lower.name}, which it seldom is"
        return Finding(f"{NAME}: {upper.name} < {lower.name}", claim, self.rule(rule), extent=Extent(Limit.OFF_BY, gap))

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        row, peers = hit.row, self.peers(hit.row, 0)
        among = self.peer_group(row, *(each.presence for each in self.reads))
        others = row.peers(peers.rows, among, peers.has_flagged)
        exhibit: Exhibit | None = None
        if self.lower is None:
            text, expected = f"{row.says(self.upper)}; none of {others} is negative", "0 or more"
        else:
            is_lower = cell is self.lower
            blamed, other = (self.lower, self.upper) if is_lower else (self.upper, self.lower)
            relation = blamed.wording.sides[is_lower]
            by = f"{duration_text(abs(row.value(blamed) - row.value(other)))} " if blamed.role is Role.TIME else ""
            text = f"{row.says(blamed)}, {by}{relation} {other.name} ({row.quoted(other)}); in {others} it never is"
            expected = f"not {relation} {row.quoted(other)}"
            exhibit = Reference(other.name, other.wording.number_sql, row.value(other), row.quoted(other))
            if by:
                name, sql = f"time from {other.name} to {blamed.name}", f"{blamed.wording.number_sql} - {exhibit.sql}"
                exhibit = Derived(name, sql, row.value(blamed) - exhibit.value, by + relation, True)
        return Clause(text, expected, among.sql or None, peers.rows, matching=peers.rows, exhibit=exhibit)


@dataclass(frozen=True, eq=False)
class _Proposal(Proposal):
    check: Ordering
    grid: Grid
    step: float  # from one margin to the next
    population: Population | None  # its rows need not keep the order

    def new_summary(self) -> Counts:
        return Counts()

    def measure(self, rows: Rows, summary: Counts) -> None:
        summary.add(self._keys(_margins(self.check, rows, self.population)))

    def settle(self, summary: Counts, sample: Sample, earlier: Sequence[Check]) -> Sequence[Check]:
        keys, counts = summary.items()
        is_broken = len(keys) and self.grid.values(keys[:1])[0] < 0
        return [self.check] if (is_broken or sample.purpose.for_new_rows) and self.holds(keys, counts) else []

    def _keys(self, differences: Floats) -> Words:
        """Bin some differences. Each keeps its sign, however small, and large ones share a bin."""
        width = self.grid.width
        bounded = differences.clip(max=2 * _BINS * width)
        bounded = np.where(np.abs(bounded) < width, np.sign(bounded) * width, bounded)
        return self.grid.keys(bounded, NO_GROUPS)

    def holds(self, keys: Words, counts: Ints) -> bool:
        """Whether zero is a bound, rather than a place that a tail happens to cross."""
        bins = np.rint(self.grid.values(keys) / self.grid.width)
        rows, is_breaking = counts.sum(), bins < 0
        breaking = counts[is_breaking].sum()
        steps = self.step / self.grid.width  # in bins
        is_coarse = steps > _BINS / 8 and self.check.upper.role is not Role.TIME
        most_breaking = MOST_WRONG if self.check.lower else REFUND_SHARE
        if rows < _FEWEST_ROWS or breaking > (_MOST_BREAKING_IF_COARSE if is_coarse else most_breaking) * rows:
            return False
        is_near = np.abs(bins) <= max(_BINS / 4, 1.01 * steps)
        at_wall, just_past = counts[is_near & (bins > 0)].sum(), counts[is_near & is_breaking].sum()
        height = _WALL_HEIGHT if steps <= _BINS / 8 else _WALL_HEIGHT_IF_COARSE
        if at_wall >= max(_LEAST_AT_WALL * rows, _WALL_HEIGHT) and at_wall >= height * just_past:
            return True
        if self.check.upper.role is Role.TIME and breaking <= REFUND_SHARE * rows:
            return True  # events have an order, if nearly all rows agree on it
        # With no rows at the bound, only times and sizes are known to have one.
        is_size = self.check.lower is None and (self.check.upper.scale.is_heavy or bool(self.population))
        if not breaking or not (is_size or self.check.upper.role is Role.TIME):
            return is_size
        # A tail that thinned out so far by zero would keep the same mean excess beyond it.
        mean_excess = _BINS / math.log(max(counts[bins <= _BINS].sum() / breaking, 2))
        median = -bins[np.searchsorted(counts.cumsum(), breaking / 2)]
        return bool(breaking * (median / mean_excess - 1) > _CHANCE)


CHECKS = (Ordering,)


def propose(sample: Sample) -> Sequence[Proposal]:
    numbers = [each for each in sample.features if each.role is Role.NUMBER and not each.is_constant]
    times = [each for each in sample.features if each.role is Role.TIME]
    pairs = ordered_pairs(sample, times, MOST_WRONG) + ordered_pairs(sample, numbers, MOST_WRONG)
    signs = [(each, None) for each in numbers if _may_be_negative(sample, each)]
    return [*_proposals(sample, signs), *islice(_proposals(sample, pairs), _MOST_PAIRS)]


def _margins(check: Ordering, rows: Rows, population: Population | None) -> Floats:
    """The margin by which each row keeps the order; NaN for a row of the population."""
    margins = check.differences(rows) / _sizes(check, rows)
    return np.where(population.has(rows), np.nan, margins) if population else margins


def _sizes(check: Ordering, rows: Rows) -> Floats:
    """The divisor of each margin. Long-tailed amounts go by ratio, or small rows would seem to crowd the bound."""
    if check.lower is None or not 0 < _LONG_TAIL * check.upper.scale.knee < check.upper.spread:
        return np.ones(1)
    return np.abs(rows.values[check.upper.index]) + np.abs(rows.values[check.lower.index])


def _may_be_negative(sample: Sample, feature: Feature) -> bool:
    ordered = sample.ordered(feature)
    is_seen = sample.purpose.for_new_rows or getattr(sample.tallies[feature.index], "low", -1) < 0
    # A label may account for many negative values, as the kind of entry does for refunds.
    has_labels = sample.memo("has labels", lambda: any(each.is_label for each in sample.features))
    most_negative = 0.75 if has_labels else 2 * REFUND_SHARE
    hints = hints_of(feature.name)
    return (
        is_seen
        and not (hints.is_signed or hints.degrees)
        and len(ordered) >= _FEWEST_ROWS
        and ordered[int(most_negative * len(ordered))] >= 0
    )


def _proposals(sample: Sample, pairs: Sequence[tuple[Feature, Feature | None]]) -> Iterator[Proposal]:
    """Propose the orderings that hold in the sample."""
    for upper, lower in pairs:
        check = Ordering(upper, lower, band=fixed_band(0.5))
        differences = check.differences(sample)
        if sample.is_whole and not sample.purpose.for_new_rows and not (differences < 0).any():
            continue
        population = population_among(sample, differences < 0, check.reads)
        differences = _margins(check, sample, population)
        if lower is None and np.count_nonzero(differences < 0) > 2 * REFUND_SHARE * len(sample.ordered(upper)):
            continue
        ordered = sorted_values(differences)
        positive = ordered[ordered > 0]
        least = _FEWEST_ROWS / 2 if upper.role is Role.TIME else max(_FEWEST_ROWS / 2, len(ordered) / 10)
        if len(positive) < least:  # mostly equal, so no side is the usual one
            continue
        step = upper.step / np.nanmedian(_sizes(check, sample))
        tenth = max(np.quantile(ordered[ordered >= 0], 0.1), positive[len(positive) // 100], step)
        proposal = _Proposal(check, Grid(0.0, max(tenth / _BINS, 1e-305)), step, population)
        summary = proposal.new_summary()
        proposal.measure(sample, summary)
        if proposal.holds(*summary.items()) or (lower is None and not sample.is_whole):
            yield proposal
