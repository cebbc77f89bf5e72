"""A day whose rows are those of an earlier day: yesterday's file, loaded again under today's date."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from oddduck.udfs.columns.column import SECONDS_PER_DAY
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.check import FLAG_SCORE, Check, Hit, Hits, Precedence, Proposal, Settlement
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.times import time_features
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.evidence.keys.candidates import Key
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample, sorted_values

_FEWEST_DAYS = 5
_LEAST_BITS = 40  # of information in a day, so that chance repeats none in any table
_MOST_COPIED = 0.1  # of the days; a feed that repeats itself more often, as at weekends, does so on purpose


@dataclass(frozen=True, eq=False)
class CopiedDay(Check):
    time: Feature
    originals: Mapping[float, float]  # for each day that is a copy, counted from 1970

    evidence = "keys"
    basis = Basis.DAMAGE
    precedence = Precedence.CELL

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.time]

    def judge(self, rows: Rows) -> Hits:
        own = rows.values[self.time.index] // SECONDS_PER_DAY
        found = np.flatnonzero(np.isin(own, list(self.originals)))
        return Hits(found, np.full(len(found), 2 * FLAG_SCORE), [own[found]])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        start, wording = hit.facts[0] * SECONDS_PER_DAY, self.time.wording
        claim = f"the whole day in {wording.name} is a copy of an earlier day"
        rule = wording.within(start, start + SECONDS_PER_DAY).sql
        return Finding(f"keys: copied {wording.name}", claim, rule, instance=f"= {_day_text(hit.facts[0])}")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        original = _day_text(self.originals[hit.facts[0]])
        return Clause(f"{hit.row.says(self.time)}, and that day's rows are a copy of those of {original}", "new values")


@dataclass
class _Fingerprints:
    """The number of rows of each day, and the sum of their hashes."""

    days: dict[float, tuple[int, int]] = field(default_factory=dict)

    def add(self, day: float, rows: int, total: int) -> None:
        earlier_rows, earlier_total = self.days.get(day, (0, 0))
        self.days[day] = earlier_rows + rows, (earlier_total + total) % 2**64

    def merge(self, other: Self) -> None:
        for day, fingerprint in other.days.items():
            self.add(day, *fingerprint)


@dataclass(frozen=True)
class _Proposal(Proposal):
    time: Feature
    content: Key

    def new_summary(self) -> _Fingerprints:
        return _Fingerprints()

    def measure(self, rows: Rows, summary: _Fingerprints) -> None:
        own = rows.values[self.time.index] // SECONDS_PER_DAY
        distinct, codes, counts = np.unique(np.fmin(own, np.inf), return_inverse=True, return_counts=True)
        totals = np.zeros(len(distinct), np.uint64)
        np.add.at(totals, codes, self.content.of(rows))
        for day in zip(distinct.tolist(), counts.tolist(), totals.tolist(), strict=True):
            summary.add(*day)

    def settle(self, summary: _Fingerprints, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        alike = defaultdict(list)
        for day in sorted(summary.days.keys() - {np.inf}):
            alike[summary.days[day]].append(day)
        originals = {day: first for first, *later in alike.values() for day in later}
        if not 0 < len(originals) <= max(_MOST_COPIED * len(summary.days), 1):
            return []
        originals = {day: first for day, first in originals.items() if self._bits(sample, day) >= _LEAST_BITS}
        return [CopiedDay(self.time, originals)] if originals else []

    def _bits(self, sample: Sample, day: float) -> float:
        """How improbable a day's amounts are, by how seldom the table has each."""
        is_own = sample.values[self.time.index] // SECONDS_PER_DAY == day
        bits: dict[float, float] = {}  # a value counts once, however many columns repeat it
        for feature in sample.of_role(Role.NUMBER):
            ordered, own = sample.ordered(feature), np.unique(sorted_values(sample.values[feature.index][is_own]))
            copies = np.searchsorted(ordered, own, "right") - np.searchsorted(ordered, own)
            bits.update(zip(own.tolist(), np.log2(len(ordered) / copies).tolist(), strict=True))
        return sum(bits.values()) * sample.population / sample.count


def days(sample: Sample, serials: Sequence[Feature]) -> list[Proposal]:
    """Propose a search for copied days in each time that may tell when rows came."""
    dated = sample.of_role(Role.TIME, Role.CALENDAR)
    content = tuple(each for each in sample.of_role(*Role) if each not in (*dated, *serials))
    times = [each for each in time_features(sample) if np.ptp(sample.ordered(each)) >= _FEWEST_DAYS * SECONDS_PER_DAY]
    is_measured = any(each.role is Role.NUMBER for each in content)
    return [_Proposal(time, Key(content, sample.group, is_row=True)) for time in times if is_measured]


def _day_text(day: float) -> str:
    return str(np.datetime64(int(day), "D"))
