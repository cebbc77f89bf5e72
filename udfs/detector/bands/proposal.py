"""Proposes a band from a sample, and fits it to all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.detector.bands.band import Band
from oddduck.udfs.detector.bands.check import BandCheck
from oddduck.udfs.detector.bands.extremes import Extremes
from oddduck.udfs.detector.bands.fitting import fit_band, grid_for, spreads_of
from oddduck.udfs.detector.bands.histogram import NO_GROUPS, Grid, Histogram
from oddduck.udfs.detector.bands.policy import Policy
from oddduck.udfs.detector.bands.spared import spared_among
from oddduck.udfs.detector.check import Check, Proposal
from oddduck.udfs.detector.columns.axes import Groups
from oddduck.udfs.detector.columns.explanation import FEWEST_PEERS
from oddduck.udfs.detector.counts import MOST_KEYS
from oddduck.udfs.detector.rows import Rows, Sample, sorted_values

_FINER_FOR_PEERS = 0.25
_FINER_FOR_GROUPS = 0.004  # `per` groups may be far narrower than the table


@dataclass(frozen=True, eq=False)
class BandProposal(Proposal):
    check: BandCheck
    grid: Grid
    policy: Policy
    trial: Band | None = None  # the sample's own band, if it leaves out several rows that no label explains

    def new_summary(self) -> Histogram:
        return Histogram(self.grid)

    def measure(self, rows: Rows, summary: Histogram) -> None:
        quantities = self.check.unspared(rows, self.check.compute(rows))
        summary.add(quantities, self.check.group_keys(rows))

    def settle(self, summary: Histogram, earlier: Sequence[Check]) -> Sequence[BandCheck]:
        band = fit_band(*summary.items(), self.grid, self.policy)
        return [] if band is None else [replace(self.check, band=band, seen=Extremes.empty(len(band.groups)))]


def proposal_of(check: BandCheck, sample: Sample, policy: Policy, narrowing: float = 1.0) -> BandProposal | None:
    """`narrowing` is the share of the quantity's spread that its peer groups leave. None if it has no values."""
    quantities = check.compute(sample)
    ordered = sorted_values(quantities)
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
    trial = _trial(ordered, grid, policy)
    if trial and (spared := spared_among(sample, is_outside(quantities, trial))):
        check = replace(check, spared=spared)
        ordered = sorted_values(check.unspared(sample, quantities))
        trial = _trial(ordered, grid, policy)
    return BandProposal(check, grid, policy, trial)


def is_outside(quantities: Floats, band: Band) -> Bools:
    """Of a band without peer groups."""
    return (quantities < band.lows[0]) | (quantities > band.highs[0])


def _trial(ordered: Floats, grid: Grid, policy: Policy) -> Band | None:
    """The band of a sample, if it leaves out enough rows for a label to explain."""
    if len(ordered) < 2 * FEWEST_PEERS:
        return None
    below, above = (max(each, policy.least_spread) for each in spreads_of(ordered, grid.origin))
    farthest = max((grid.origin - ordered[FEWEST_PEERS - 1]) / below, (ordered[-FEWEST_PEERS] - grid.origin) / above)
    if farthest < policy.strictness.crowd_distance:  # spares most columns the fit
        return None
    band = fit_band(*np.unique(grid.keys(ordered, NO_GROUPS), return_counts=True), grid, policy)
    return band if band and np.count_nonzero(is_outside(ordered, band)) >= FEWEST_PEERS else None
