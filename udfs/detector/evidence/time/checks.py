"""A column that is judged in time: by the readings on both sides, or by a forecast."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.columns.column import SECONDS_PER_DAY
from oddduck.udfs.detector.bands.check import BandCheck
from oddduck.udfs.detector.calibrate import scores_of
from oddduck.udfs.detector.check import Cells, Check, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.axes import LATEST_TIME, SeriesScope, series_keys
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.counts import KeyIndex, keys_of
from oddduck.udfs.detector.decide.grounds import Amounts, Basis, Grounds
from oddduck.udfs.detector.evidence.hole.check import Hole
from oddduck.udfs.detector.evidence.keys.checks import Repeats
from oddduck.udfs.detector.evidence.ranges import Range
from oddduck.udfs.detector.exhibits import Series
from oddduck.udfs.detector.findings import Clause, Extent, Finding, Limit
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.series.forecast import Forecast
from oddduck.udfs.series.thresholds import SPREADS
from oddduck.udfs.series.verdicts import BAND_SPREADS, Departure, Verdicts
from oddduck.udfs.series.wording import amount_text, band, band_text, moment_text, peers_text

LEAST_SEVERITY = 0.3  # a verdict below it scores nothing
_BEYOND_HABIT = 10.0  # spreads of the whole column; a restless column does not excuse so great a swing
_CLAIMS = {
    Departure.SPIKE: ("spike", "is far above what is expected at that time"),
    Departure.DIP: ("dip", "is far below what is expected at that time"),
    Departure.SHIFT: ("level shift", "moves abruptly to another level"),
    Departure.ZERO: ("drop to zero", "drops to 0"),
    Departure.STUCK: ("stuck", "is stuck at one value"),
    Departure.FALL: ("sequence", "falls, though it is a running total"),
}


class Facts(NamedTuple):
    departure: int
    expected: float
    low: float
    high: float
    cycles: int
    step: float
    is_habit: bool  # the column departs in this way so often that it means nothing


def bounded(values: Floats) -> Floats:
    """Clip values, so that sums of them stay finite."""
    return values.clip(-1e100, 1e100)


def reading_keys(series: Words, times: Floats, values: Floats) -> Words:
    return keys_of([times, bounded(values)]) + series


@dataclass(frozen=True, eq=False)
class SeriesCheck(Check):
    evidence = "time"
    precedence = Precedence.CONTEXT

    feature: Feature
    time: Feature
    keys: tuple[Feature, ...]  # the labels that tell the series apart
    named_keys: tuple[Feature, ...]  # those that are columns, and not the `per` group
    takes_over: bool  # from the checks that know nothing of time
    series: Words  # the keys of those that are long enough to judge
    is_metric: bool = field(default=True, kw_only=True)  # the table is there to watch this one number

    @abstractmethod
    def verdicts(self, rows: Rows) -> tuple[Ints, Verdicts, Floats, Bools]:
        """Some of the rows, with their verdicts, the steps of their series, and whether each departs out of habit."""

    @property
    def reads(self) -> Sequence[Feature]:
        return self.feature, self.time, *self.keys

    @property
    def moving(self) -> Sequence[Feature]:
        return [self.feature] if self.takes_over else []

    def amended(self, other: Check) -> Check | None:
        """Take over from checks of this measure alone, to which a trend or a busy day would look far off."""
        if not self.takes_over or not isinstance(other, BandCheck | Hole) or other.precedence < Precedence.RANGE:
            return other
        if [each for each in other.reads if each.is_measure] != [self.feature]:
            return other
        return (
            replace(other, yields_in=SeriesScope(self.time, self.keys, self.series))
            if isinstance(other, Range)
            else None
        )

    def judge(self, rows: Rows) -> Hits:
        at, found, *more = self.verdicts(rows)
        facts = found.departure, found.expected, found.low, found.high, found.cycles, *more
        return Hits(at, scores_of(found.severity), facts)

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        departures, expected, low, high, *_, is_habit = hits.facts
        actual = rows.values[self.feature.index][hits.rows]
        threshold = expected + SPREADS / BAND_SPREADS * (np.where(actual > expected, high, low) - expected)
        amounts = Amounts(actual, np.where(departures >= Departure.STUCK, np.nan, expected), threshold)
        is_far = np.abs(actual - expected) >= _BEYOND_HABIT * max(self.feature.spread, self.feature.step)
        is_far &= departures <= Departure.DIP
        answers = [departures == Departure.CLOCK, departures == Departure.FALL, is_habit & ~is_far]
        usual = Basis.TENDENCY if self.is_metric else Basis.SWING
        basis = np.select(answers, [Basis.DAMAGE, Basis.LAW, Basis.STYLE], usual)
        # Any departure of a lone series is news. The spread of several together is no measure for one, but a share is.
        is_watched = self.is_metric and not (self.named_keys and self.feature.is_amount)
        return Grounds(basis, departures.astype(np.int64), None if is_watched else amounts)

    def cells(self, hit: Hit) -> Cells:
        return (
            Cells([self.time], [self.feature])
            if hit.facts[0] == Departure.CLOCK
            else Cells([self.feature], [self.time])
        )

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        facts, name = Facts(*hit.facts), self.feature.name
        when = f"on {moment_text(hit.row.value(self.time), SECONDS_PER_DAY)}"
        if facts.departure == Departure.CLOCK:
            claim = f"{self.time.name} is hours out, going by the daily cycle of {name}"
            return Finding(f"damage: {self.time.name} is shifted", claim, instance=when)
        key, claim = _CLAIMS[Departure(facts.departure)]
        found = Finding(f"{key}: {name}" + " falls" * (facts.departure == Departure.FALL), f"{name} {claim}")
        if facts.departure <= Departure.DIP:
            return found._replace(extent=Extent(Limit.OFF_BY, abs(hit.row.value(self.feature) - facts.expected)))
        return found._replace(instance=when)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        row, facts = hit.row, Facts(*hit.facts)
        time, value = row.value(self.time), row.value(self.feature)
        labels = [key.wording.equal(text) for key in self.named_keys if (text := row.text(key)) is not None]
        series = row.peer_group(*labels)
        within = f" with {series.words}" if series.words else ""
        exhibit = Series(self.time)
        if facts.departure == Departure.STUCK:
            run = f"{amount_text(facts.expected)} readings in a row{within} around {moment_text(time, facts.step)}"
            return Clause(
                f"{row.says(self.feature)}, and is stuck there for {run}",
                peer_group=series.sql or None,
                exhibit=exhibit,
            )

        if facts.departure == Departure.CLOCK:
            by = f"{abs(facts.expected):.0f} hours {'late' if facts.expected > 0 else 'early'}"
            return Clause(
                f"{row.says(self.time)}, on a day when the daily cycle of {self.feature.name}{within} comes {by}"
            )
        if facts.departure == Departure.FALL:
            side, bound = ("next", "at most") if value > facts.expected else ("last", "at least")
            other = amount_text(facts.expected)
            text = f"{row.says(self.feature)}, but it is a running total, and its {side} reading{within} is {other}"
            return Clause(text, f"{bound} {other}", series.sql or None, low=facts.low, high=facts.high, exhibit=exhibit)

        least = 0 if facts.expected >= 0 and value >= 0 else -np.inf
        low, high = band(max(facts.low, least), facts.high, value, self.feature.decimals)
        expected = band_text(amount_text(low), amount_text(high))
        peers = peers_text(time, facts.step, int(facts.cycles))
        going_by = ", going by the level before" * (facts.departure == Departure.SHIFT)
        text = f"{row.says(self.feature)}; {expected} is expected of {peers}{within}{going_by}"
        return Clause(text, expected, series.sql or None, low=low, high=high, exhibit=exhibit)


@dataclass(frozen=True, eq=False)
class InHindsight(SeriesCheck):
    readings: Words  # a hash of the series, time and value of each reading that has a verdict
    steps: Floats
    found: Verdicts
    are_habits: Bools
    is_resent: bool  # its feed sends a reading twice every so often, which is a habit and no fault

    def amended(self, other: Check) -> Check | None:
        is_habit = self.is_resent and isinstance(other, Repeats) and self.time in other.reads
        return None if is_habit else super().amended(other)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.readings)

    def verdicts(self, rows: Rows) -> tuple[Ints, Verdicts, Floats, Bools]:
        times, values = rows.values[self.time.index], rows.values[self.feature.index]
        places = self._index.places(reading_keys(series_keys(rows, self.keys), times, values))
        at = np.flatnonzero(places >= 0)
        return at, self.found.take(places[at]), self.steps[places[at]], self.are_habits[places[at]]

    def stored(self) -> None:
        return None


@dataclass(frozen=True, eq=False)
class LookingAhead(SeriesCheck):
    has_pattern: bool  # without one, only a drop to zero is its business
    forecast: Forecast

    def __post_init__(self) -> None:
        if len(self.series) != len(self.forecast.steps):
            raise ValueError("series do not match their forecasts")

    @property
    def moving(self) -> Sequence[Feature]:
        return [self.feature] if self.has_pattern else []

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.series)

    def verdicts(self, rows: Rows) -> tuple[Ints, Verdicts, Floats, Bools]:
        series = self._index.places(series_keys(rows, self.keys))
        times, values = rows.values[self.time.index], rows.values[self.feature.index]
        at = np.flatnonzero((series >= 0) & (np.abs(times) < LATEST_TIME) & np.isfinite(values))
        found = self.forecast.judge(series[at], times[at], bounded(values[at]))
        kept = np.flatnonzero(
            found.severity > LEAST_SEVERITY if self.has_pattern else found.departure == Departure.ZERO
        )
        return at[kept], found.take(kept), self.forecast.steps[series[at[kept]]], np.zeros(len(kept), bool)
