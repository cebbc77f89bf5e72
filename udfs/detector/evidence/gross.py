"""A value that dwarfs every other in its column. It is an error whatever the other columns and checks say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, read_only
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.calibrate import scores_of
from oddduck.udfs.detector.check import NO_HITS, CellCheck, Check, Hit, Hits, Precedence, Proposal, Settlement
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.wording import number_text
from oddduck.udfs.detector.decide.gate import rounded_up
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.evidence.ranges import finding_beyond
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.detector.summaries import Additive
from oddduck.udfs.runtime.compiled import kernel

NAME = "gross"
VERSION = 1
_EMPTY_OCTAVES = 5  # a hundred times the largest value always leaves so many empty, and 32 times never does
_MOST_GROSS = 0.01  # of the rows; more are a crowd, which a population may account for
_EXPONENTS, _BIAS = 2048, 1023  # of a double
_FEWEST_OTHERS = 10  # values other than 0, which show a column's size


@dataclass(frozen=True, eq=False)
class Gross(CellCheck):
    limit: float  # of a value's size
    bound: float  # that no other value's size reaches
    others: int

    evidence = "range"
    basis = Basis.DAMAGE
    precedence = Precedence.BACKSTOP

    def judge(self, rows: Rows) -> Hits:
        if rows.sizes[self.feature.index] <= self.limit:
            return NO_HITS
        sizes = np.abs(rows.values[self.feature.index])
        found = (sizes > self.limit).nonzero()[0]
        return Hits(found, scores_of(sizes[found] / self.bound)) if len(found) else NO_HITS

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        is_upper = hit.row.value(self.feature) > 0
        return finding_beyond(hit, self.feature, self.limit if is_upper else -self.limit, is_upper)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        peers = hit.row.peers(self.others, hit.row.peer_group())
        expected = f"under {number_text(self.bound)} in size"
        return Clause(f"{hit.row.says(self.feature)}; {peers} are all {expected}", expected)


CHECKS = (Gross,)


@dataclass
class _Octaves(Additive):
    """The number of values of each binary exponent."""

    counts: Ints = field(default_factory=lambda: np.zeros(_EXPONENTS, np.int64))


@dataclass(frozen=True)
class _Proposal(Proposal):
    feature: Feature

    def new_summary(self) -> _Octaves:
        return _Octaves()

    def measure(self, rows: Rows, summary: _Octaves) -> None:
        _count_exponents(read_only(rows.values[self.feature.index]), summary.counts)

    def settle(self, summary: _Octaves, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        used = np.flatnonzero(summary.counts[1:-1]) + 1  # the first holds zeros, and the last NULLs
        within = summary.counts[used].cumsum()
        if not len(used):
            return []
        is_last = np.diff(used, append=2 * _EXPONENTS) > _EMPTY_OCTAVES
        is_last &= within >= max(within[-1] - max(_MOST_GROSS * within[-1], 2), _FEWEST_OTHERS)
        last = int(is_last.argmax())
        exponent = used.item(last) + 1 - _BIAS
        is_idle = last == len(used) - 1 and not sample.purpose.for_new_rows
        if not is_last.any() or is_idle or exponent + _EMPTY_OCTAVES >= _BIAS:
            return []
        bound = rounded_up(math.ldexp(1, exponent))
        others = int(within[last] + summary.counts[0])
        return [Gross(self.feature, float(f"{math.ldexp(1, exponent + _EMPTY_OCTAVES - 1):.2g}"), bound, others)]


def propose(sample: Sample) -> Sequence[Proposal]:
    """Propose a check for each column of numbers, even one that passes for a code or serial, unless named as a key."""
    roles = Role.NUMBER, Role.CODE, Role.IDENTIFIER, Role.CLOCK, Role.ANGLE
    numbers = [each for each in sample.features if each.role in roles and each.kind in (Kind.INTEGER, Kind.NUMBER)]
    numbers = [each for each in numbers if not each.is_secret and not each.reading.origin]
    return [
        _Proposal(each)
        for each in numbers
        if each.is_measure or not (each.reading.is_given or hints_of(each.name).is_key)
    ]


@kernel
def _count_exponents(values: Floats, counts: Ints) -> None:
    for value in values:
        counts[np.float64(value).view(np.uint64) >> np.uint64(52) & np.uint64(_EXPONENTS - 1)] += 1
