"""Judges figures from period to period, and gathers what comes of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.periods.figures import CERTAIN, Figure
from oddduck.udfs.periods.grid import Grid
from oddduck.udfs.periods.keys import Accepted, Finding
from oddduck.udfs.periods.segments import Comparison, Segment
from oddduck.udfs.periods.summaries import Summaries
from oddduck.udfs.series.decomposition import Readings
from oddduck.udfs.series.many import judge_all
from oddduck.udfs.series.verdicts import Departure, Verdicts
from oddduck.udfs.series.wording import band, band_text, peers_text


class Clause(NamedTuple):
    """A clause of a reason, with its facts."""

    severity: Severity
    text: str
    value: str
    expected: str | None = None
    low: float | None = None
    high: float | None = None
    segment: str | None = None
    of_rows: Floats | None = None  # which sampled rows it comes from


class Alerts(NamedTuple):
    """What one check has to say of some cells of the grid."""

    kind: Finding
    column: str
    cells: Ints
    excess: Floats  # above 1, it is a finding
    tell: Callable[[int], Clause]  # of an entry of `cells`


class Watch:
    """The alerts of a grid, whose filled cells have the summaries."""

    def __init__(self, grid: Grid, summaries: Summaries, accepted: Accepted) -> None:
        self.grid, self.summaries, self._accepted = grid, summaries, accepted
        self.alerts: list[Alerts] = []
        self.excess = np.zeros(grid.size)  # the greatest of each cell
        self._latest: dict[int, Comparison] = {}  # a period's clauses are told together

    def add(self, alerts: Alerts) -> None:
        if len(alerts.cells) and not self._accepted.has(alerts.kind, alerts.column):
            self.alerts.append(alerts)
            self.excess[alerts.cells] = np.maximum(self.excess[alerts.cells], alerts.excess)

    def verdicts(self, values: Floats) -> Verdicts:
        """What the series of each group make of a value for each summary."""
        at = np.flatnonzero(np.isfinite(values))
        series = self.summaries.groups.where(np.isfinite(values))
        return judge_all(Readings(series, self.grid.times(self.grid.filled[at]), values[at])).placed(at, len(values))

    def judge(self, figure: Figure, verdicts: Verdicts | None = None, support: Floats | float = 0) -> None:
        """`support` adds to the excess of a finding what another figure shows of the same fault."""
        if not np.nansum(np.abs(figure.values)):
            return
        if figure.is_forbidden:
            at = np.flatnonzero(figure.values > 0)
            cells, excess = self.grid.filled[at], np.full(len(at), CERTAIN)
            self.add(Alerts(figure.kind, figure.column, cells, excess, lambda entry: forbidden(figure, at[entry])))
            return
        found = verdicts or self.verdicts(figure.values)
        has_vanished = found.departure == Departure.ZERO
        odd = np.where(found.departure == Departure.STUCK, 0, found.severity)
        if figure.kind is Finding.NULLS and (figure.values == 100).any():
            # However much its share of NULLs swings, a column that is gone altogether stands out.
            odd[self.verdicts(100 - figure.values).departure == Departure.ZERO] = CERTAIN
        excess = np.minimum(odd, figure.excess(found.expected, figure.chance(found.expected), has_vanished))
        excess += support * (excess > 1)
        # Of an ordinary period only the strongest alert is told, so the others are let go.
        at = np.flatnonzero(excess > np.minimum(self.excess[self.grid.filled], 1))
        kept, excess = found.take(at), excess[at]

        def tell(entry: int) -> Clause:
            summary, of_rows, segment = int(at[entry]), None, Segment()
            if excess[entry] > 1:
                comparison = self._comparison(summary)
                of_rows, segment = comparison.of_rows(figure), comparison.segment(figure)
            value = float(figure.values[summary])
            shown = figure.text(value)
            opening = figure.says(summary, shown) + segment.words
            clause = self.clause(figure, self.grid.filled[summary], value, opening, kept.take(np.array([entry])))
            severity = Severity.ERROR if segment.is_other_unit else clause.severity
            return clause._replace(severity=severity, segment=segment.predicate, of_rows=of_rows)

        self.add(Alerts(figure.kind, figure.column, self.grid.filled[at], excess, tell))

    def _comparison(self, summary: int) -> Comparison:
        """With the four nearest ordinary periods of its group; earlier ones, if there are any."""
        if summary in self._latest:
            return self._latest[summary]
        groups = self.summaries.groups
        others = np.arange(*groups.starts[groups.owners[summary] :][:2])
        others = others[self.excess[self.grid.filled[others]] <= 1]
        earlier = others[others < summary]
        self._latest = {summary: Comparison(self.summaries, summary, earlier[-4:] if len(earlier) else others[:4])}
        return self._latest[summary]

    def clause(self, figure: Figure, cell: Ints, value: float, opening: str, verdict: Verdicts) -> Clause:
        """Go on as in "; Wednesdays around 2022-02-09 have 1,850 to 2,200"."""
        usual = np.clip([verdict.low[0], verdict.high[0]], *figure.limits).tolist()
        decimals = 0 if figure.kind is Finding.ROW_COUNT else None
        low, high = np.clip(band(usual[0], usual[1], value, decimals), *figure.limits).tolist()
        peers = peers_text(float(self.grid.times(cell)), self.grid.step, int(verdict.cycles[0]), f"{self.grid.every}s")
        if verdict.departure[0] == Departure.SHIFT:
            opening, peers = f"{opening}, and stays near that", peers.replace(" around ", " before ")
        expected = band_text(figure.text(low), figure.text(high))
        severity = Severity.ERROR if figure.is_gross(value, *usual) else Severity.WARNING
        return Clause(severity, f"{opening}; {peers} have {expected}", figure.text(value), expected, low, high)


def forbidden(figure: Figure, summary: int) -> Clause:
    shown = figure.text(figure.values[summary])
    return Clause(Severity.ERROR, f"{figure.says(summary, shown)}, but its role is unique", shown, "0%", 0, 0)
