"""A band for a column's own values, with or without peer groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.bands.check import BandCheck, clause_among
from oddduck.udfs.detector.bands.extremes import PeerRange
from oddduck.udfs.detector.bands.policy import Policy
from oddduck.udfs.detector.calibrate import Strictness
from oddduck.udfs.detector.check import Hit
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Amounts
from oddduck.udfs.detector.findings import Clause, Extent, Limit
from oddduck.udfs.detector.rows import Row, Rows, Sample

STEPS_PER_SPREAD = 0.7  # at least, so that a value within two steps of the usual one is never flagged
_GROSS_FACTOR = 32  # over the greatest of its peers, as for a gross value in its column


@dataclass(frozen=True, eq=False)
class ColumnCheck(BandCheck):
    feature: Feature
    is_by_size: bool = False  # the sign is ignored
    may_bend: bool = True  # to the logarithmic scale, if the column's tail is heavy

    @property
    def is_logarithmic(self) -> bool:
        return self.may_bend and self.feature.scale.is_heavy

    @cached_property
    def reads(self) -> Sequence[Feature]:
        return list(dict.fromkeys([self.feature, *self.context]))

    def compute(self, rows: Rows) -> Floats:
        levels = rows.magnitudes(self.feature, self.is_logarithmic)
        return np.abs(levels) if self.is_by_size else levels

    def quoted_values(self, rows: Rows) -> Floats:
        feature = self.feature
        return rows.levels(feature) if feature.scale.period else rows.values[feature.index]

    def amounts(self, rows: Rows, places: Ints, centres: Floats, thresholds: Floats) -> Amounts | None:
        scale, values = self.feature.scale, rows.values[self.feature.index][places]
        if scale.period:
            return None
        expected, thresholds = (scale.values_at(each, self.is_logarithmic) for each in (centres, thresholds))
        return Amounts(np.abs(values) if self.is_by_size else values, expected, thresholds)

    def distance(self, hit: Hit) -> Extent:
        """How far a hit's value is from the centre of its peers."""
        centre = self.feature.scale.value_at(self.band.centres.item(hit.facts[1]), self.is_logarithmic)
        return Extent(Limit.OFF_BY, abs(hit.row.value(self.feature) - centre))

    def comparison(self, row: Row, group: int) -> Clause:
        """Compare a value with its peers: "temp is 35; the other 500 rows with month = 6 range from 80 to 90"."""
        peers, opening = self.peers(row, group), row.says(self.feature)
        value = row.value(self.feature)
        if min(abs(value - peers.low), abs(value - peers.high)) < 1e-5 * abs(value):  # it takes more digits
            clause = self._among_peers(row, peers)
        else:
            clause = row.rows.memo((self, group, peers, row.group), lambda: self._among_peers(row, peers))
        return Clause(opening + clause.text, *clause[1:])

    def _among_peers(self, row: Row, peers: PeerRange) -> Clause:
        """Word the part of a comparison that describes the peers."""
        feature, among = self.feature, self.peer_group(row, self.feature.presence)
        if not peers.rows:
            return clause_among(", with no ordinary row to compare", "", among, peers, 0, 0)
        low, high = peers.low, peers.high
        if feature.scale.period:
            low, high = (feature.wording.rounded(feature.scale.value_at(each, False)) for each in (low, high))
        first, last, _ = feature.wording.texts(low, high, row.value(feature))
        others = row.peers(peers.rows, among, peers.has_flagged)
        if low == high:
            expected, verb = first, "has" if peers.rows == 1 else "have"
        else:
            expected, verb = f"{first} to {last}", "range from"
        return clause_among(f"; {others} {verb} {expected}", expected, among, peers, low, high)


def policy_for(check: ColumnCheck, sample: Sample, strictness: Strictness) -> Policy:
    """Make the policy of a column's band. Its spread is never much finer than the step between values."""
    feature, bends = check.feature, check.is_logarithmic
    scale, ordered = feature.scale, sample.ordered(feature)
    if feature.common == feature.common:
        ordered = ordered[ordered != feature.common]
    usual = ordered.item(len(ordered) // 2) if len(ordered) else 0.0
    return Policy(
        strictness.on_logarithms() if bends else strictness,
        least_spread=STEPS_PER_SPREAD * scale.level_of_step(feature.step, usual, bends),
        least_spread_at_knee=STEPS_PER_SPREAD * feature.step / scale.knee if bends else 0.0,
        ordinary=0.0 if check.is_by_size else scale.levels(np.array([feature.common]), bends).item(),
        widest_gap=math.log(_GROSS_FACTOR) if bends else math.inf,
    )
