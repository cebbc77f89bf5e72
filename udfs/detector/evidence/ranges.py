"""A value far from the rest of its column: one wild number, or a crowd such as a load in cents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.columns.column import SECONDS_PER_DAY
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.bands.band import fixed_band
from oddduck.udfs.detector.bands.column_check import ColumnCheck, policy_for
from oddduck.udfs.detector.bands.proposal import BandProposal, is_outside, proposal_of
from oddduck.udfs.detector.calibrate import on_its_own
from oddduck.udfs.detector.check import Clause, Finding, Hit, Precedence, Proposal, Settled
from oddduck.udfs.detector.columns.axes import short_number
from oddduck.udfs.detector.columns.distribution import Distribution
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.roles import is_year
from oddduck.udfs.detector.rows import Row, Rows, Sample

NAME = "range"
VERSION = 1
_YEARS_OF_SLACK = 7  # as a spread: dates are context, and only one that is decades away is odd in itself
_RULE_PRECISION = 1e-6  # of the way to the fence; a row is most unlikely to lie between it and its rounded form
_FEWEST_VALUES = 4  # of three, any one may be the far one
_FEWEST_UNCOMMON = 8  # values beside the common one, before one of them can be far from the others
_NEARLY_ALL = 0.85  # of the rows have the one value of a column that is meant to be constant


@dataclass(frozen=True, eq=False)
class Range(ColumnCheck):
    evidence = NAME
    precedence = Precedence.RANGE

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        feature, (fence, is_upper) = self.feature, self.fence(hit)
        if feature.scale.period:
            return Finding(f"{NAME}: {feature.name} is unusual", f"{feature.name} is far from its usual values")
        margin = _RULE_PRECISION * abs(fence - self.band.centres.item(hit.facts[1]))
        bound = short_number(self.value_at(fence - margin), self.value_at(fence + margin))
        if self.is_by_size and hit.row.value(feature) < 0:
            bound, is_upper = -bound, False
        key = f"{NAME}: {feature.name} too {'high' if is_upper else 'low'}"
        if self.axes:
            return Finding(key, f"{feature.name} is far {'above' if is_upper else 'below'} the rest of its group")
        beyond = feature.wording.beyond(bound, is_upper)
        return Finding(key, f"{beyond.words}, far from its usual values", self.rule(beyond.sql))

    def blind_spots(self, hit: Hit, feature: Feature) -> Sequence[float]:
        centre = self.value_at(self.band.centres.item(hit.facts[1]))
        is_upper = hit.row.value(feature) > centre
        return [each for each in super().blind_spots(hit, feature) if (each > centre) == is_upper]

    def value_at(self, quantity: float) -> float:
        return self.feature.scale.value_at(quantity, self.feature.scale.is_heavy)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        return self.comparison(hit.row, hit.facts[1])

    def remark(self, row: Row) -> Clause | None:
        if self.feature.scale.period:  # the others mostly go all around the circle
            return None
        group = self.places(row.rows).item(row.place) if self.axes else 0
        has_value = group >= 0 and not math.isnan(self.quoted_values(row.rows).item(row.place))
        return self.comparison(row, group) if has_value else None


@dataclass(frozen=True, eq=False)
class Legal(Range):
    """A part of a date, of which only an illegal value is odd."""

    low: float = 0.0
    high: float = 0.0

    def compute(self, rows: Rows) -> Floats:
        values = rows.values[self.feature.index]
        return values - values.clip(self.low, self.high)

    def value_at(self, quantity: float) -> float:
        return quantity + (self.high if quantity > 0 else self.low)


@dataclass(frozen=True, eq=False)
class _Screening(BandProposal):
    """A crowd must not pass for a peer group, nor bend a formula."""

    def screen(self, rows: Rows) -> dict[Feature, Bools]:
        assert self.trial
        return {self.check.reads[0]: is_outside(self.check.unspared(rows, self.check.compute(rows)), self.trial)}


CHECKS = (Range, Legal)


def propose(sample: Sample) -> Sequence[Proposal]:
    found: list[Proposal | None] = []
    for feature in sample.features:
        if feature.role is Role.CALENDAR and (legal := hints_of(feature.name).legal):
            found.append(Settled(Legal(feature, low=float(legal[0]), high=float(legal[1]), band=fixed_band(0.5))))
        elif feature.is_measure or feature.role is Role.TIME:
            found.append(_proposal(sample, feature))
    return [each for each in found if each]


def _proposal(sample: Sample, feature: Feature) -> Proposal | None:
    ordered = sample.ordered(feature)
    if feature.common == feature.common and np.count_nonzero(ordered != feature.common) < _FEWEST_UNCOMMON:
        return None
    if len(ordered) < _FEWEST_VALUES:
        return None
    check = Range(feature, is_by_size=feature.is_mirrored)
    policy = policy_for(check, sample, on_its_own(sample))
    if feature.role is Role.TIME or is_year(feature.reading, ordered):
        year = 365.25 * SECONDS_PER_DAY if feature.role is Role.TIME else 1.0
        policy = policy._replace(least_spread=_YEARS_OF_SLACK * year * feature.scale.factor)
    elif _is_meant_to_be_constant(feature, ordered):
        policy = policy._replace(least_spread=policy.least_spread / 4, is_exact=True)  # one step off is then a stray
    proposal = proposal_of(check, sample, policy)
    if proposal and proposal.trial:
        return _Screening(proposal.check, proposal.grid, proposal.policy, proposal.trial)
    return proposal


def _is_meant_to_be_constant(feature: Feature, ordered: Floats) -> bool:
    """Nearly all rows have one value, and the others seldom agree, as a true second value would."""
    skipped = int((1 - _NEARLY_ALL) * len(ordered))
    if feature.role is not Role.NUMBER or not math.isnan(feature.common) or ordered[skipped] != ordered[-1 - skipped]:
        return False
    shape = Distribution(ordered)
    others = shape.count - shape.copies[shape.mode]
    return bool(3 <= others <= min(skipped, 2 * (len(shape.distinct) - 1)))
