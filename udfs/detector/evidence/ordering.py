"""One column that is not to be below another (shipped >= placed) or below zero, or above 100%."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, starmap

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
_MOST_BREAKING = 0.003  # of the rows
_FEW_TIMES = 6  # columns; more tell of several processes, and not of the stages of one
_HANDFUL = 5  # steps; small counts are near each other whatever they count, so they show no bound
_CEILINGS = (1.0, 100.0)  # of a share, and of a percentage
_CHANCE = 6.0  # as a logarithm: how unlikely the breaking rows must be, as the end of a smooth tail


@dataclass(frozen=True, eq=False)
class Ordering(BandCheck):
    upper: Feature
    lower: Feature | None  # None for zero
    ceiling: float = 0.0  # if set, the column is to stay at or below this instead

    evidence = NAME
    basis = Basis.LAW
    precedence = Precedence.LAW

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.upper, self.lower] if self.lower else [self.upper]

    def differences(self, rows: Rows) -> Floats:
        upper = rows.values[self.upper.index]
        if self.lower is None:
            return self.ceiling - upper if self.ceiling else upper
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
        if self.ceiling:
            above = upper.wording.beyond(self.ceiling, is_upper=True)
            key, extent = f"{NAME}: {upper.name} > {self.ceiling:g}", Extent(Limit.UP_TO, self.ceiling + gap)
            return Finding(key, f"{above.words}, where the other rows stop", self.rule(above.sql), extent=extent)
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
        if self.ceiling:
            text, expected = f"{row.says(self.upper)}; {others} stop at {self.ceiling:g}", f"{self.ceiling:g} or less"
        elif self.lower is None:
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
    most_breaking: float  # the share of the other rows that may break it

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
        if rows < _FEWEST_ROWS or breaking > max(self.most_breaking * rows, 1):
            return False
        is_near = np.abs(bins) <= max(_BINS / 4, 1.01 * steps)
        at_wall, just_past = counts[is_near & (bins > 0)].sum(), counts[is_near & is_breaking].sum()
        if at_wall >= max(_LEAST_AT_WALL * rows, _WALL_HEIGHT * max(just_past, 1)):
            return True
        if self.check.upper.role is Role.TIME and breaking <= REFUND_SHARE * rows:
            return True  # events have an order, if nearly all rows agree on it
        # With no rows at the bound, only times and sizes are known to have one.
        is_size = not (self.check.lower or self.check.ceiling) and (
            self.check.upper.scale.is_heavy or bool(self.population)
        )
        if not breaking or not (is_size or self.check.upper.role is Role.TIME):
            return is_size
        # A tail that thinned out so far by zero would keep the same mean excess beyond it.
        mean_excess = _BINS / math.log(max(counts[bins <= _BINS].sum() / breaking, 2))
        median = -bins[np.searchsorted(counts.cumsum(), breaking / 2)]
        return bool(breaking * (median / mean_excess - 1) > _CHANCE)


CHECKS = (Ordering,)


def propose(sample: Sample) -> Sequence[Proposal]:
    numbers = [each for each in sample.of_role(Role.NUMBER) if not hints_of(each.name).degrees]
    pairs = ordered_pairs(sample, sample.of_role(Role.TIME), MOST_WRONG) + ordered_pairs(sample, numbers, MOST_WRONG)
    signs = [Ordering(each, None) for each in numbers if _may_be_negative(sample, each)]
    shares = [Ordering(each, None, top) for each in numbers for top in _CEILINGS if _may_end_at(top, sample, each)]
    orders = islice(_proposals(sample, starmap(Ordering, pairs)), _MOST_PAIRS)
    return [*_proposals(sample, signs + shares), *orders]


def _most_breaking(check: Ordering, sample: Sample) -> float:
    """The share of rows that may break an order. Among many pairs some merely tend to one, unless named as ends."""
    if check.lower is None:
        return REFUND_SHARE
    are_ends = hints_of(check.upper.name).is_end and hints_of(check.lower.name).is_start
    are_stages = check.upper.role is Role.TIME and len(sample.of_role(Role.TIME)) <= _FEW_TIMES
    return MOST_WRONG if are_ends or are_stages else _MOST_BREAKING


def _margins(check: Ordering, rows: Rows, population: Population | None) -> Floats:
    """The margin by which each row keeps the order; NaN for a row that says nothing of it."""
    margins = check.differences(rows) / _sizes(check, rows)
    if check.lower and check.lower.is_amount:
        margins[rows.values[check.lower.index] < _HANDFUL * max(check.lower.step, check.upper.step)] = np.nan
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
    return (
        is_seen
        and not hints_of(feature.name).is_signed
        and len(ordered) >= _FEWEST_ROWS
        and ordered[int(most_negative * len(ordered))] >= 0
    )


def _may_end_at(ceiling: float, sample: Sample, feature: Feature) -> bool:
    """Whether a column may be a share: some rows have exactly the whole, and few have more."""
    ordered = sample.ordered(feature)
    first, beyond = np.searchsorted(ordered, ceiling), np.searchsorted(ordered, ceiling, "right")
    is_fine = feature.step <= ceiling / 100
    return bool(feature.is_amount and is_fine and beyond > first and beyond >= (1 - REFUND_SHARE) * len(ordered))


def _proposals(sample: Sample, checks: Iterable[Ordering]) -> Iterator[Proposal]:
    """Propose the orderings that hold in the sample."""
    for check in checks:
        check, upper, lower = replace(check, band=fixed_band(0.5)), check.upper, check.lower
        differences = check.differences(sample)
        if sample.is_whole and not sample.purpose.for_new_rows and not (differences < 0).any():
            continue
        # One negative number does not explain another.
        population = population_among(sample, differences < 0, check.reads if lower else sample.of_role(Role.NUMBER))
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
        grid = Grid(0.0, max(tenth / _BINS, 1e-305))
        proposal = _Proposal(check, grid, step, population, _most_breaking(check, sample))
        summary = proposal.new_summary()
        proposal.measure(sample, summary)
        if proposal.holds(*summary.items()) or (lower is None and not sample.is_whole):
            yield proposal
