"""Proposes a band from a sample, and fits it to all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oddduck.udfs.detector.bands.check import BandCheck
from oddduck.udfs.detector.bands.extremes import Extremes
from oddduck.udfs.detector.bands.fitting import fit_band, grid_for
from oddduck.udfs.detector.bands.histogram import Grid, Histogram
from oddduck.udfs.detector.bands.policy import Policy
from oddduck.udfs.detector.check import Check, Proposal
from oddduck.udfs.detector.columns.axes import Groups
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS
from oddduck.udfs.detector.counts import MOST_KEYS
from oddduck.udfs.detector.rows import Rows, Sample, sorted_values

_FINER_FOR_PEERS = 0.25  # of a bin's width, since some peer groups are narrower than the usual one
_FINER_FOR_GROUPS = 0.004  # `per` groups may be far narrower than the table


@dataclass(frozen=True, eq=False)
class BandProposal(Proposal):
    check: BandCheck
    grid: Grid
    policy: Policy

    def new_summary(self) -> Histogram:
        return Histogram(self.grid)

    def measure(self, rows: Rows, summary: Histogram) -> None:
        summary.add(self.check.compute(rows), self.check.group_keys(rows))

    def settle(self, summary: Histogram, sample: Sample, earlier: Sequence[Check]) -> Sequence[BandCheck]:
        band = fit_band(*summary.items(), self.grid, self.policy)
        return [] if band is None else [replace(self.check, band=band, seen=Extremes.empty(len(band.groups)))]


def proposal_of(check: BandCheck, sample: Sample, policy: Policy, narrowing: float = 1.0) -> BandProposal | None:
    """Propose a band; None if the quantity has no values. `narrowing` is the share of spread left by peer groups."""
    ordered = sorted_values(check.compute(sample))
    if not len(ordered):
        return None
    fineness = narrowing
    if check.axes:  # groups differ in spread, but so many rows would fill too many fine bins
        fineness *= _FINER_FOR_PEERS if sample.population <= MOST_KEYS else 1 / _FINER_FOR_PEERS
    if sample.group:
        check = replace(check, axes=(Groups(sample.group), *check.axes))
        narrowing = 0.0  # the user has said that groups are not to be compared
        fineness *= _FINER_FOR_GROUPS if sample.population <= MOST_KEYS else _FINER_FOR_PEERS
    grid = grid_for(ordered, policy.least_spread, fineness)
    if check.axes:
        return BandProposal(check, grid, policy._replace(fewest_rows=FEWEST_PEERS, narrowing=narrowing))
    return BandProposal(check, grid, policy)
