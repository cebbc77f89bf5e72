"""A column that is judged in time: by the readings on both sides, or by a forecast."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.detector.calibrate import scores_of
from oddduck.udfs.detector.check import Cells, Check, Clause, Finding, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.counts import KeyIndex, keys_of
from oddduck.udfs.detector.evidence.keys.checks import Repeats
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.series.forecast import Forecast
from oddduck.udfs.series.verdicts import Departure, Verdicts
from oddduck.udfs.series.wording import amount_text, band, band_text, moment_text, peers_text

LEAST_SEVERITY = 0.3  # a verdict below it scores nothing
LATEST_TIME = 1e12  # seconds, which is far beyond the year 9999
_CLAIMS = {
    Departure.SPIKE: ("spike", "is far above what is usual at that time"),
    Departure.DIP: ("dip", "is far below what is usual at that time"),
    Departure.SHIFT: ("level shift", "moves to a new level, and stays there"),
    Departure.ZERO: ("drop to zero", "drops to 0"),
    Departure.STUCK: ("stuck", "is stuck at one value"),
}


class Facts(NamedTuple):
    departure: int
    expected: float
    low: float
    high: float
    cycles: int
    step: float


class Excuse(NamedTuple):
    """Rows with one of these labels stand out as a rule."""

    feature: Feature
    codes: Floats


def series_keys(rows: Rows, keys: tuple[Feature, ...]) -> Words:
    if not keys:
        return np.zeros(rows.count, np.uint64)
    return rows.memo(("series", keys), lambda: keys_of([rows.values[key.index] for key in keys]))


def bounded(values: Floats) -> Floats:
    """So that sums of them stay finite."""
    return values.clip(-1e100, 1e100)


def reading_keys(series: Words, times: Floats, values: Floats) -> Words:
    return keys_of([times, bounded(values)]) + series


@dataclass(frozen=True, eq=False)
class SeriesCheck(Check):
    evidence = "time"

    feature: Feature
    time: Feature
    keys: tuple[Feature, ...]  # the labels that tell the series apart
    named_keys: tuple[Feature, ...]  # those that are columns, and not the `per` group
    takes_over: bool  # from the checks that know nothing of time

    @abstractmethod
    def verdicts(self, rows: Rows) -> tuple[Ints, Verdicts, Floats]:
        """Some of the rows, with their verdicts and the steps of their series."""

    @property
    def precedence(self) -> Precedence:
        return Precedence.CONTEXT

    @property
    def reads(self) -> Sequence[Feature]:
        return self.feature, self.time, *self.keys

    @property
    def moving(self) -> Sequence[Feature]:
        return [self.feature] if self.takes_over else []

    def supersedes(self, other: Check) -> bool:
        """A trend or a busy day is far from the column's other values, but it does not break with other measures."""
        if not self.takes_over or isinstance(other, SeriesCheck) or other.precedence < Precedence.RANGE:
            return False
        return [each for each in other.reads if each.is_measure] == [self.feature]

    def judge(self, rows: Rows) -> Hits:
        at, found, steps = self.verdicts(rows)
        facts = found.departure, found.expected, found.low, found.high, found.cycles, steps
        return Hits(at, scores_of(found.severity), facts)

    def cells(self, hit: Hit) -> Cells:
        return Cells([self.feature], [self.time])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        key, claim = _CLAIMS[Departure(hit.facts[0])]
        return Finding(f"{key}: {self.feature.name}", f"{self.feature.name} {claim}")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        row, facts = hit.row, Facts(*hit.facts)
        time, value = row.value(self.time), row.value(self.feature)
        labels = [key.wording.equal(text) for key in self.named_keys if (text := row.text(key)) is not None]
        series = row.peer_group(*labels)
        within = f" with {series.words}" if series.words else ""
        if facts.departure == Departure.STUCK:
            run = f"{amount_text(facts.expected)} readings in a row{within} around {moment_text(time, facts.step)}"
            return Clause(f"{row.says(self.feature)}, and is stuck there for {run}", peer_group=series.sql or None)

        least = 0 if facts.expected >= 0 and value >= 0 else -np.inf
        low, high = band(max(facts.low, least), facts.high, value, self.feature.decimals)
        expected = band_text(amount_text(low), amount_text(high))
        peers = peers_text(time, facts.step, int(facts.cycles))
        says = row.says(self.feature)
        if facts.departure == Departure.SHIFT:
            says, peers = f"{says}, and stays near that", peers.replace(" around ", " before ")
        verb = "should have" if row.is_new else "have"
        return Clause(f"{says}; {peers}{within} {verb} {expected}", expected, series.sql or None, low=low, high=high)


@dataclass(frozen=True, eq=False)
class InHindsight(SeriesCheck):
    readings: Words  # a hash of the series, time and value of each reading that has a verdict
    steps: Floats
    found: Verdicts
    is_resent: bool  # its feed sends a reading twice every so often, which is a habit and no fault

    def supersedes(self, other: Check) -> bool:
        return super().supersedes(other) or (self.is_resent and isinstance(other, Repeats) and self.time in other.reads)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.readings)

    def verdicts(self, rows: Rows) -> tuple[Ints, Verdicts, Floats]:
        times, values = rows.values[self.time.index], rows.values[self.feature.index]
        places = self._index.places(reading_keys(series_keys(rows, self.keys), times, values))
        at = np.flatnonzero(places >= 0)
        return at, self.found.take(places[at]), self.steps[places[at]]

    def stored(self) -> None:
        return None


@dataclass(frozen=True, eq=False)
class LookingAhead(SeriesCheck):
    has_pattern: bool  # without one, only a drop to zero is its business
    series: Words
    forecast: Forecast
    excuse: Excuse | None

    def __post_init__(self) -> None:
        if len(self.series) != len(self.forecast.steps):
            raise ValueError("series do not match their forecasts")

    @property
    def moving(self) -> Sequence[Feature]:
        return [self.feature] if self.has_pattern else []

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.series)

    def verdicts(self, rows: Rows) -> tuple[Ints, Verdicts, Floats]:
        series = self._index.places(series_keys(rows, self.keys))
        times, values = rows.values[self.time.index], rows.values[self.feature.index]
        if self.excuse:
            series[np.isin(rows.values[self.excuse.feature.index], self.excuse.codes)] = -1
        at = np.flatnonzero((series >= 0) & (np.abs(times) < LATEST_TIME) & np.isfinite(values))
        found = self.forecast.judge(series[at], times[at], bounded(values[at]))
        kept = np.flatnonzero(
            found.severity > LEAST_SEVERITY if self.has_pattern else found.departure == Departure.ZERO
        )
        return at[kept], found.take(kept), self.forecast.steps[series[at[kept]]]
