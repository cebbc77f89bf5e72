"""Periods of one key that overlap, where nearly all follow one another: two prices that are valid on one day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.detector.check import (
    FLAG_SCORE,
    Check,
    Hit,
    Hits,
    Precedence,
    Proposal,
    Settled,
    Settlement,
    Unchecked,
)
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.pairs import ordered_pairs
from oddduck.udfs.detector.counts import KeyIndex
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.decide.ruling import MOST_WRONG
from oddduck.udfs.detector.exhibits import Reference
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.detector.summaries import MOST_GATHERED, Gathered

_LEAST_BY_CHANCE = 30  # overlaps that the periods would have if their keys were shuffled
_MOST_TRIED = 3  # pairs of times


@dataclass(frozen=True, eq=False)
class Overlap(Check):
    key: Feature
    start: Feature
    end: Feature
    periods: Words  # a hash of the key, start and end of each that overlaps the next, ascending
    next_starts: Floats

    evidence = "sequence"
    basis = Basis.LAW
    precedence = Precedence.LAW

    @property
    def reads(self) -> Sequence[Feature]:
        return self.end, self.start, self.key

    def judge(self, rows: Rows) -> Hits:
        hashes = row_hashes([rows.raw[each.index] for each in (self.key, self.start, self.end)], 0)
        places = KeyIndex(self.periods).places(hashes)
        found = np.flatnonzero(places >= 0)
        return Hits(found, np.full(len(found), 2 * FLAG_SCORE), [self.next_starts[places[found]]])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        key = f"sequence: {self.start.name} to {self.end.name} overlaps"
        claim = f"the period from {self.start.name} to {self.end.name} overlaps the next of the same {self.key.name}"
        return Finding(key, claim, instance=f"for {self.key.name} {hit.row.instance(self.key)}".strip())

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        same = self.key.wording.equal(hit.row.text(self.key) or "")
        following = self.start.wording.text(hit.facts[0])
        text = f"{hit.row.says(self.end)}, but the next period with {same.words} starts on {following}"
        exhibit = Reference("start of the next period", None, hit.facts[0], following)
        return Clause(text, f"not after {following}", hit.row.peer_group(same).sql, high=hit.facts[0], exhibit=exhibit)


@dataclass(frozen=True)
class _Proposal(Proposal):
    features: tuple[Feature, Feature, Feature]  # key, start and end

    def new_summary(self) -> Gathered:
        return Gathered()

    def measure(self, rows: Rows, summary: Gathered) -> None:
        summary.parts.append([rows.raw[each.index] for each in self.features])

    def settle(self, summary: Gathered, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        columns = [summary.column(place) for place in range(len(self.features))]
        overlapping, following = _overlapping(*columns)
        periods, firsts = np.unique(row_hashes([each[overlapping] for each in columns], 0), return_index=True)
        return [Overlap(*self.features, periods, columns[1][following[firsts]])] if len(periods) else []


def overlaps(sample: Sample) -> Iterator[Proposal]:
    """Propose a check for each pair of times, by the coarsest key whose periods overlap far less than by chance."""
    keys = sample.of_role(Role.KEY, Role.CATEGORY, Role.CODE) if not sample.group else []
    for end, start in _spans(sample)[:_MOST_TRIED] if keys else ():
        starts, ends = sample.raw[start.index], sample.raw[end.index]
        for key in sorted(keys, key=sample.distinct_count):
            codes = sample.raw[key.index]
            by_chance = len(_overlapping(np.roll(codes, 1), starts, ends)[0])  # the sample is in random order
            if by_chance >= _LEAST_BY_CHANCE and len(_overlapping(codes, starts, ends)[0]) <= MOST_WRONG * by_chance:
                unchecked = Unchecked(
                    f"overlaps of {start.name} to {end.name}", f"the table has over {MOST_GATHERED:,} rows"
                )
                yield _Proposal((key, start, end)) if sample.population <= MOST_GATHERED else Settled(unchecked)
                break


def _spans(sample: Sample) -> list[tuple[Feature, Feature]]:
    """The pairs of times of which one is named as an end. Other times, such as of ordering and shipping, are events."""
    pairs = ordered_pairs(sample, sample.of_role(Role.TIME), MOST_WRONG)
    return [(end, start) for end, start in pairs if hints_of(end.name).is_end]


def _overlapping(keys: Floats, starts: Floats, ends: Floats) -> tuple[Ints, Ints]:
    """The rows that end after the next of their key starts, and those next rows. NULL is an open end."""
    order = np.lexsort((ends, starts, keys))
    ones, following = order[:-1], order[1:]
    is_next = (keys[ones] == keys[following]) & (starts[ones] < starts[following])
    is_overlap = is_next & ~(ends[ones] <= starts[following])
    return ones[is_overlap], following[is_overlap]
