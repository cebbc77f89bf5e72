"""A time that is out of step with its row's serial number, where numbers are handed out in order of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.calibrate import scores_of
from oddduck.udfs.detector.check import Check, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.axes import LATEST_TIME
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.exhibits import Reference
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample

_BLOCK = 9  # rows for each knot, whose median a few wrong dates cannot move
_IN_ORDER = 0.9  # of the rows lie between the knots around them, if the numbers follow time
_FAR = 0.02  # of the table's time; a row that is entered late is nearer its place than this
_LAST_AMBIGUOUS_DAY = 12


@dataclass(frozen=True, eq=False)
class OutOfStep(Check):
    time: Feature
    serial: Feature
    numbers: Floats  # of each knot
    times: Floats  # of each knot, with one more at either end
    tolerance: float

    evidence = "sequence"
    basis = Basis.HABIT
    precedence = Precedence.LAW

    @property
    def reads(self) -> Sequence[Feature]:
        return self.time, self.serial

    def judge(self, rows: Rows) -> Hits:
        numbers, times = rows.values[self.serial.index], rows.values[self.time.index]
        distances = np.abs(self.distances(numbers, times))
        found = np.flatnonzero(distances > self.tolerance)
        is_swapped = np.abs(self.distances(numbers[found], _swapped(times[found]))) <= self.tolerance / 4
        return Hits(found, scores_of(distances[found] / self.tolerance), [is_swapped])

    def distances(self, numbers: Floats, times: Floats) -> Floats:
        """How far each time lies outside those of the knots around its number."""
        places = np.searchsorted(self.numbers, numbers)
        distances = times - np.clip(times, self.times[places], self.times[places + 1])
        return np.where(np.isnan(numbers), np.nan, distances)

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        return Grounds(np.where(hits.facts[0], Basis.DAMAGE, Basis.HABIT))

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        name = self.time.name
        if hit.facts[0]:
            return Finding(f"damage: {name} has day and month swapped", f"{name} has its day and month swapped")
        claim = f"{name} is out of step with {self.serial.name}"
        return Finding(f"sequence: {claim}", claim, instance=hit.row.instance(self.time))

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        row, wording = hit.row, self.time.wording
        place = int(np.searchsorted(self.numbers, row.value(self.serial)))
        low, high = self.times[place : place + 2].clip(self.times[1], self.times[-2]).tolist()
        expected = " to ".join(dict.fromkeys(map(wording.text, (low, high))))
        text = f"{row.says(self.time)}, but {expected} is expected for {self.serial.name} = {row.quoted(self.serial)}"
        clause = Clause(
            text, expected, low=low, high=high, exhibit=Reference("expected", None, (low + high) / 2, expected)
        )
        if not hit.facts[0] or self.time.reading.notation:
            return clause
        repaired = wording.castable(_swapped(np.array([row.value(self.time)])).item())
        return clause._replace(text=f"{text}; day and month look swapped", suggestion=repaired)


def out_of_step(sample: Sample) -> Iterator[Check]:
    """Make a check for each time, by the first serial number that follows it."""
    serials = [each for each in sample.of_role(Role.IDENTIFIER, Role.UNIQUE) if each.kind is Kind.INTEGER]
    for time in sample.of_role(Role.TIME) if not sample.group else ():
        checks = (_fitted(sample, time, serial) for serial in serials)
        yield from islice(filter(None, checks), 1)


def _fitted(sample: Sample, time: Feature, serial: Feature) -> OutOfStep | None:
    """Fit times to serial numbers. Knots use only dates that no swap can make, so all others may be swapped."""
    numbers, times = sample.values[serial.index], sample.values[time.index]
    is_sure = np.isnan(_swapped(times)) & (np.abs(times) < LATEST_TIME) & ~np.isnan(numbers)
    order = np.flatnonzero(is_sure)[np.argsort(numbers[is_sure], kind="stable")]
    blocks = order[: len(order) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    if len(blocks) < _BLOCK:
        return None
    knots = np.median(times[blocks], axis=1)
    if np.mean(np.diff(knots) >= 0) < _IN_ORDER or knots[-1] <= knots[0]:
        return None
    knots = np.minimum.accumulate(knots[::-1])[::-1] / 2 + np.maximum.accumulate(knots) / 2
    reach = np.diff(knots).max() + _LAST_AMBIGUOUS_DAY * SECONDS_PER_DAY
    check = OutOfStep(
        time, serial, numbers[blocks[:, _BLOCK // 2]], np.r_[knots[0] - reach, knots, knots[-1] + reach], 0
    )
    distances = np.abs(check.distances(numbers[order], times[order]))
    least = max(_FAR * (knots[-1] - knots[0]), 7 * SECONDS_PER_DAY)
    if np.mean(distances <= least / 4) < _IN_ORDER:
        return None
    return replace(check, tolerance=max(least, 10 * float(np.quantile(distances, 0.98))))


def _swapped(times: Floats) -> Floats:
    """The times with day and month exchanged; NaN where that gives no date.

    >>> (_swapped(np.array([1.0, 12]) * SECONDS_PER_DAY) / SECONDS_PER_DAY).tolist()
    [31.0, nan]
    """
    days = np.floor(np.nan_to_num(times).clip(-LATEST_TIME, LATEST_TIME) / SECONDS_PER_DAY).astype("M8[D]")
    months = days.astype("M8[M]")
    day, month = (days - months).astype(np.int64), months.astype(np.int64) % 12
    swapped = (months - month + day).astype("M8[D]") + month
    return np.where(day < _LAST_AMBIGUOUS_DAY, times + (swapped - days).astype(float) * SECONDS_PER_DAY, np.nan)
