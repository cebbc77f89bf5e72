"""A figure that is watched from period to period, and what comes of judging it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.periods.grid import Grid
from oddduck.udfs.series.bars import SPREADS
from oddduck.udfs.series.decomposition import Readings
from oddduck.udfs.series.many import judge_all
from oddduck.udfs.series.verdicts import Departure, Verdicts
from oddduck.udfs.series.wording import amount_text, band, band_text, peers_text

ROW_COUNT = "row_count"


class Told(NamedTuple):
    """A clause of a reason, with its facts."""

    text: str
    value: str
    expected: str | None = None
    low: float | None = None
    high: float | None = None


class Alerts(NamedTuple):
    """What one check has to say of some cells of the grid."""

    column: str
    finding: str
    cells: Ints
    severity: Floats  # above 1, the cell is flagged
    tell: Callable[[int], Told]  # of an entry of `cells`


def three_digits(value: float) -> str:
    return amount_text(value, 3)


@dataclass(frozen=True)
class Watch:
    """Arrays have an entry for each summary, and the functions take the expected values."""

    column: str
    finding: str
    values: Floats  # NaN where there is none
    says: Callable[[int, str], str]  # from a summary and its value in words, to how the clause opens
    chance: Callable[[Floats], Floats]  # the standard error that a period's number of rows leaves
    least_change: Callable[[Floats], Floats | float]  # that anyone would care about
    text: Callable[[float], str] = three_digits
    limits: tuple[float, float] = (-np.inf, np.inf)
    decimals: int | None = None
    side: int = 0  # 1 or -1 if only a rise or only a fall matters
    is_complement: bool = False  # `values` are what the share that is told leaves of 100, and only 0 matters

    def verdicts(self, grid: Grid) -> Verdicts:
        is_judged = np.isfinite(self.values) & ~grid.is_stray[grid.periods_of(grid.filled)]
        readings = Readings(grid.summaries.where(is_judged), grid.times(grid.filled[is_judged]), self.values[is_judged])
        return judge_all(readings).placed(np.flatnonzero(is_judged), len(self.values))

    def alerts(self, grid: Grid, verdicts: Verdicts | None = None) -> Alerts:
        found = verdicts or self.verdicts(grid)
        change = self.values - found.expected
        size = change * self.side if self.side else np.abs(change)
        is_zero = found.departure == Departure.ZERO
        matters = np.where(is_zero, np.inf, size / self.least_change(found.expected))
        severity = np.minimum(found.severity, np.minimum(matters, size / (SPREADS * self.chance(found.expected))))
        at = np.flatnonzero((severity > 0) & (is_zero if self.is_complement else found.departure != Departure.STUCK))
        kept, values = found.take(at), self.values[at]
        if self.is_complement:
            kept, values = replace(kept, low=100 - kept.high, high=100 - kept.low), 100 - values

        def tell(entry: int) -> Told:
            value = float(values[entry])
            shown = self.text(value)
            expected, low, high = self.expectation(grid, grid.filled[at[entry]], value, kept, entry)
            is_shift = bool(kept.departure[entry] == Departure.SHIFT)
            text = f"{self.says(at[entry], shown)}{', and stays near that' * is_shift}; {expected}"
            return Told(text, shown, band_text(self.text(low), self.text(high)), low, high)

        return Alerts(self.column, self.finding, grid.filled[at], severity[at], tell)

    def expectation(
        self, grid: Grid, cell: Array, value: float, verdicts: Verdicts, entry: int
    ) -> tuple[str, float, float]:
        """As in "Wednesdays around 2022-02-09 have 1,850 to 2,200", and those two numbers."""
        low, high = np.clip([verdicts.low[entry], verdicts.high[entry]], *self.limits).tolist()
        low, high = np.clip(band(low, high, value, self.decimals), *self.limits).tolist()
        peers = peers_text(float(grid.times(cell)), grid.step, int(verdicts.cycles[entry]), f"{grid.every}s")
        if verdicts.departure[entry] == Departure.SHIFT:
            peers = peers.replace(" around ", " before ")
        return f"{peers} have {band_text(self.text(low), self.text(high))}", low, high
