"""The time from one column to another, and the rate at which a third, such as a distance, accrues in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import SECONDS_PER_DAY
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.bands.check import BandCheck, clause_among
from oddduck.udfs.detector.bands.contexts import contexts_of
from oddduck.udfs.detector.bands.policy import Policy
from oddduck.udfs.detector.bands.proposal import proposal_of
from oddduck.udfs.detector.calibrate import in_context, on_its_own
from oddduck.udfs.detector.check import Cells, Hit, Precedence, Proposal
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.pairs import comparison_sql, ordered_pairs
from oddduck.udfs.detector.columns.scales import logarithms
from oddduck.udfs.detector.columns.wording import Condition, duration_text, literal, number_text
from oddduck.udfs.detector.exhibits import Derived
from oddduck.udfs.detector.findings import Clause, Extent, Finding, Limit
from oddduck.udfs.detector.rows import Row, Rows, Sample, sorted_values

NAME = "duration"
VERSION = 1
_MOST_SPANS = 6
_MOST_REVERSED = 0.12  # of the rows
_LEAST_CORRELATION = 0.6  # of the logarithms, for an amount to accrue with time
_LEAST_RATE_SPREAD = 0.01  # a rate that is fixed still has its rounding


@dataclass(frozen=True, eq=False)
class Span:
    start: Feature
    end: Feature

    @property
    def name(self) -> str:
        return f"{self.start.name} to {self.end.name}"

    @property
    def sql(self) -> str:
        return f"({self.end.wording.number_sql} - {self.start.wording.number_sql})"

    def seconds(self, rows: Rows) -> Floats:
        """Each row's duration; NaN if the end comes first, which is a matter of ordering."""
        seconds = rows.values[self.end.index] - rows.values[self.start.index]
        return np.where(seconds >= 0, seconds, np.nan)

    def of(self, row: Row) -> float:
        return row.value(self.end) - row.value(self.start)

    def compared(self, operator: str, seconds: float) -> str:
        return f"{self.sql} {operator} {seconds:.0f}"

    def is_in_order(self, operator: str = ">=") -> Condition:
        return Condition("", comparison_sql(self.end, operator, self.start))


@dataclass(frozen=True, eq=False)
class Duration(BandCheck):
    span: Span
    shift: float  # added before the logarithm, so that a brief duration is not far from a briefer one

    evidence = NAME
    precedence = Precedence.RANGE

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.span.end, self.span.start, *self.context]

    def compute(self, rows: Rows) -> Floats:
        return np.log(self.span.seconds(rows) + self.shift)

    def quoted_values(self, rows: Rows) -> Floats:
        return rows.memo((self, "seconds"), lambda: self.span.seconds(rows))

    def cells(self, hit: Hit) -> Cells:
        return Cells(self.reads[:2], self.context)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        span, (threshold, is_upper) = self.span, self.threshold(hit)
        key = f"{NAME}: {span.name} too {'long' if is_upper else 'short'}"
        claim = f"the time from {span.name} is far {'longer' if is_upper else 'shorter'} than usual"
        seconds = math.exp(min(threshold, 40)) - self.shift
        tests = [span.compared(">", math.floor(seconds))]
        if not is_upper:
            tests = [span.is_in_order().sql, span.compared("<", math.ceil(seconds))]
        extent = Extent(Limit.UP_TO if is_upper else Limit.DOWN_TO, span.of(hit.row), span.sql)
        return Finding(key, claim, self.rule(*tests), extent=extent)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        assert cell
        span, row, peers = self.span, hit.row, self.peers(hit.row, hit.facts[1])
        among = self.peer_group(row, span.is_in_order(), span.end.presence)
        expected = " to ".join(dict.fromkeys(map(duration_text, (peers.low, peers.high))))
        text = f"{row.says(cell)}, so {span.name} lasts {duration_text(span.of(row))}"
        if peers.rows:
            text += f"; {row.peers(peers.rows, among, peers.has_flagged)} last {expected}"
        length = Derived(f"time from {span.name}", span.sql, span.of(row), duration_text(span.of(row)), True)
        return clause_among(text, expected, among, peers, peers.low, peers.high)._replace(exhibit=length)


@dataclass(frozen=True, eq=False)
class Rate(BandCheck):
    span: Span
    amount: Feature
    unit: float  # in seconds

    evidence = "ratio"
    precedence = Precedence.CONTEXT

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.span.end, self.amount, self.span.start]

    def compute(self, rows: Rows) -> Floats:
        return logarithms(rows.values[self.amount.index]) - logarithms(self.span.seconds(rows) / self.unit)

    def cells(self, hit: Hit) -> Cells:
        return Cells(self.reads)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        (threshold, is_upper), wording = self.threshold(hit), self.amount.wording
        side, bound = "high" if is_upper else "low", float(number_text(math.exp(min(threshold, 700))))
        rate = self._sql
        rule = self.rule(f"{rate} {'>' if is_upper else '<'} {literal(bound)}", *(each.sql for each in self._counted))
        claim = f"{wording.name} is far too {side} for the time from {self.span.name}"
        extent = Extent(Limit.UP_TO if is_upper else Limit.DOWN_TO, math.exp(min(hit.facts[2], 700)), rate)
        return Finding(f"ratio: {wording.name} {self._per} too {side}", claim, rule, extent=extent)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        assert cell
        row, peers = hit.row, self.peers(hit.row, hit.facts[1])
        among = self.peer_group(row, *self._counted, self.span.end.presence)
        rate, low, high = np.exp([hit.facts[2], peers.low, peers.high]).tolist()
        expected = f"{number_text(low, 3)} to {number_text(high, 3)} {self._per}"
        opening = "" if cell is self.amount else f"{row.says(cell)}, so "
        text = f"{opening}{row.says(self.amount)} in {duration_text(self.span.of(row))}"
        name = f"{self.amount.name} per {self._per.split()[1]}"
        exhibit = Derived(name, self._sql, rate, f"{number_text(rate, 3)} {self._per}")
        text += f", or {exhibit.text}"
        if peers.rows:
            text += f"; {row.peers(peers.rows, among, peers.has_flagged)} have {expected}"
        return clause_among(text, expected, among, peers, low, high)._replace(exhibit=exhibit)

    @property
    def _sql(self) -> str:
        return f"{self.amount.wording.number_sql} * {self.unit:.0f} / nullif({self.span.sql}, 0)"

    @property
    def _per(self) -> str:
        return "a day" if self.unit == SECONDS_PER_DAY else "an hour"

    @property
    def _counted(self) -> list[Condition]:
        return [Condition("", self.amount.wording.compared(">", 0.0)), self.span.is_in_order(">")]


CHECKS = (Duration, Rate)


def propose(sample: Sample) -> Sequence[Proposal]:
    times = [each for each in sample.features if each.role is Role.TIME]
    spans = [Span(start, end) for end, start in ordered_pairs(sample, times, _MOST_REVERSED)[:_MOST_SPANS]]
    return [each for span in spans for each in (*_durations(sample, span), *_rates(sample, span)) if each]


def _durations(sample: Sample, span: Span) -> list[Proposal | None]:
    ordered, step = sorted_values(span.seconds(sample)), min(span.start.step, span.end.step)
    if not len(ordered):
        return []
    median = ordered.item(len(ordered) // 2)
    shift = max(median / 10, step) if median else ordered.mean() + step
    check = Duration(span, shift)
    policy = Policy(on_its_own(sample), least_spread=max(step / (median + shift), _LEAST_RATE_SPREAD))
    among_peers = policy._replace(strictness=in_context(sample), spares_populations=True)
    found: list[Proposal | None] = [proposal_of(check, sample, policy)]
    for context in contexts_of(sample, [check.compute(sample)], [check.reads])[0]:
        if all(axis.feature.is_label for axis in context.axes):  # an amount is the matter of a rate
            found.append(proposal_of(Duration(span, shift, axes=context.axes), sample, among_peers, context.narrowing))
    return found


def _rates(sample: Sample, span: Span) -> list[Proposal | None]:
    """Propose a rate for each of the amounts that correlate best with the duration."""
    seconds = span.seconds(sample)
    times = logarithms(seconds)
    amounts = [each for each in sample.features if each.role is Role.NUMBER]
    correlations = [_correlation(logarithms(sample.values[each.index]), times) for each in amounts]
    best = [amounts[place] for place in np.argsort(correlations)[::-1][:3] if correlations[place] > _LEAST_CORRELATION]
    unit = SECONDS_PER_DAY if best and np.nanmedian(seconds) >= SECONDS_PER_DAY else 3600.0
    policy = Policy(in_context(sample), _LEAST_RATE_SPREAD)
    return [proposal_of(Rate(span, amount, unit), sample, policy) for amount in best]


def _correlation(first: Floats, second: Floats) -> float:
    """Spearman's rank correlation, in the first rows that have both values."""
    rows = np.flatnonzero((first == first) & (second == second))[:1024]
    if len(rows) < 30:
        return 0.0
    ranks = [np.searchsorted(np.sort(each[rows]), each[rows]) for each in (first, second)]
    return float(np.nan_to_num(np.asarray(np.corrcoef(ranks))[0, 1]))
