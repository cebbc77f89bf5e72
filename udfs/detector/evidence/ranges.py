"""A value far from the rest of its column: one wild number, or a crowd such as a load in cents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.bands.band import Band, fixed_band
from oddduck.udfs.detector.bands.column_check import ColumnCheck, policy_for
from oddduck.udfs.detector.bands.fitting import fit_band, spreads_of
from oddduck.udfs.detector.bands.histogram import NO_GROUPS
from oddduck.udfs.detector.bands.proposal import BandProposal, proposal_of
from oddduck.udfs.detector.calibrate import on_its_own
from oddduck.udfs.detector.check import Hit, Precedence, Proposal, Settled
from oddduck.udfs.detector.columns.axes import short_number
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.roles import is_year
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.decide.populations import population_among
from oddduck.udfs.detector.decide.ruling import MOST_WRONG
from oddduck.udfs.detector.exhibits import Derived
from oddduck.udfs.detector.findings import Clause, Extent, Finding, Limit
from oddduck.udfs.detector.rows import Row, Rows, Sample, sorted_values

NAME = "range"
VERSION = 1
_YEARS_OF_SLACK = 7  # as a spread: dates are context, and only one that is decades away is odd in itself
_RULE_PRECISION = 1e-6  # of the way to the threshold; a row is most unlikely to lie between it and its rounded form
_FEWEST_VALUES = 4  # of three, any one may be the far one
_FEWEST_UNCOMMON = 8  # values beside the common one, before one of them can be far from the others


@dataclass(frozen=True, eq=False)
class Range(ColumnCheck):
    evidence = NAME
    precedence = Precedence.RANGE

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        feature, (threshold, is_upper) = self.feature, self.threshold(hit)
        if feature.scale.period:
            return Finding(f"{NAME}: {feature.name} is unusual", f"{feature.name} is far from its usual values")
        margin = _RULE_PRECISION * abs(threshold - self.band.centres.item(hit.facts[1]))
        bound = short_number(self.value_at(threshold - margin), self.value_at(threshold + margin))
        if self.is_by_size and hit.row.value(feature) < 0:
            bound, is_upper = -bound, False
        if self.axes:
            claim = f"{feature.name} is far {feature.wording.sides[is_upper]} the rest of its group"
            return Finding(range_key(feature, is_upper), claim, extent=self.distance(hit))
        return finding_beyond(hit, feature, bound, is_upper, has_rule=not self.yields_in)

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
    """A part of a date, a coordinate or the minutes of a time, of which only an illegal value is odd."""

    low: float = 0.0
    high: float = 0.0

    basis = Basis.LAW

    def amounts(self, rows: Rows, places: Ints, centres: Floats, thresholds: Floats) -> None:
        return None

    def compute(self, rows: Rows) -> Floats:
        values = rows.values[self.feature.index]
        if self.feature.scale.is_hhmm:
            values = values % 100
        return values - values.clip(self.low, self.high)

    def value_at(self, quantity: float) -> float:
        return quantity + (self.high if quantity > 0 else self.low)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        """Word an illegal value. A clock or a compass has rows all around, so its limit is told, not their range."""
        feature, row = self.feature, hit.row
        if not feature.scale.period:
            return super().describe(hit, cell)
        if not feature.scale.is_hhmm:
            expected = f"{self.low:g} to {self.high:g}"
            return Clause(f"{row.says(feature)}, which is outside {expected}", expected)
        minutes = row.value(feature) % 100
        exhibit = Derived(
            f"{feature.name}, its minutes", f"{feature.wording.number_sql} % 100", minutes, f"{minutes:g}"
        )
        return Clause(f"{row.says(feature)}, but a time cannot have {minutes:g} minutes", "a time", exhibit=exhibit)


def range_key(feature: Feature, is_upper: bool) -> str:
    return f"{NAME}: {feature.name} too {'high' if is_upper else 'low'}"


def finding_beyond(hit: Hit, feature: Feature, bound: float, is_upper: bool, has_rule: bool = True) -> Finding:
    """The finding of a value that lies past a bound of its column."""
    beyond = feature.wording.beyond(bound, is_upper)
    found = Finding(
        range_key(feature, is_upper), f"{beyond.words}, far from its usual values", beyond.sql if has_rule else None
    )
    if feature.kind not in (Kind.INTEGER, Kind.NUMBER) or feature.reading.origin:
        return found._replace(instance=hit.row.instance(feature))
    limit = Limit.UP_TO if is_upper else Limit.DOWN_TO
    return found._replace(extent=Extent(limit, hit.row.value(feature), feature.wording.number_sql))


@dataclass(frozen=True, eq=False)
class _Screening(BandProposal):
    """A band proposal that hides a crowd from later kinds, lest it pass for a peer group or bias a formula."""

    trial: Band  # the sample's own band

    def screen(self, rows: Rows) -> dict[Feature, Bools]:
        return {self.check.reads[0]: _is_outside(self.check.compute(rows), self.trial)}


CHECKS = (Range, Legal)


def propose(sample: Sample) -> Sequence[Proposal]:
    found: list[Proposal | None] = []
    for feature in sample.features:
        if feature.role is Role.CALENDAR and (legal := hints_of(feature.name).legal):
            found.append(Settled(Legal(feature, low=float(legal[0]), high=float(legal[1]), band=fixed_band(0.5))))
        elif feature.scale.is_hhmm:
            found.append(Settled(Legal(feature, high=59.0, band=fixed_band(0.5))))
        elif degrees := _degrees_of(sample, feature):
            found.append(
                Settled(Legal(feature, low=-degrees, high=degrees * (1 + (degrees > 90)), band=fixed_band(1e-6)))
            )
        if feature.is_measure or feature.role is Role.TIME:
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
    proposal = proposal_of(check, sample, policy)
    return _screening(proposal, sample) if proposal and not sample.group else proposal


def _degrees_of(sample: Sample, feature: Feature) -> float:
    """The limit of a coordinate: 90 for a latitude, 180 for a longitude, and 0 for any other column."""
    degrees, ordered = hints_of(feature.name).degrees, sample.ordered(feature)
    is_coordinate = degrees and feature.role is Role.NUMBER and feature.decimals != 0 and len(ordered)
    return float(degrees) if is_coordinate and np.mean(np.abs(ordered) > degrees) < MOST_WRONG else 0.0


def _screening(proposal: BandProposal, sample: Sample) -> BandProposal:
    """Make the proposal screen a crowd, if the sample has one that no population accounts for."""
    check, grid, policy = proposal.check, proposal.grid, proposal.policy
    quantities = check.compute(sample)
    ordered = sorted_values(quantities)
    if len(ordered) < 2 * FEWEST_PEERS:
        return proposal
    below, above = (max(each, policy.least_spread) for each in spreads_of(ordered, grid.origin))
    farthest = max((grid.origin - ordered[FEWEST_PEERS - 1]) / below, (ordered[-FEWEST_PEERS] - grid.origin) / above)
    if farthest < policy.strictness.crowd_distance:  # spares most columns the fit
        return proposal
    trial = fit_band(*np.unique(grid.keys(ordered, NO_GROUPS), return_counts=True), grid, policy)
    is_odd = _is_outside(quantities, trial) if trial else np.zeros(0, bool)
    if (
        not trial
        or np.count_nonzero(is_odd) < FEWEST_PEERS
        or population_among(sample, is_odd, sample.of_role(Role.NUMBER))
    ):
        return proposal
    return _Screening(check, grid, policy, trial)


def _is_outside(quantities: Floats, band: Band) -> Bools:
    return (quantities < band.lows[0]) | (quantities > band.highs[0])
