"""A fitted model of a table, and the scores and reasons that it gives a batch."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.groups import distinct_keys
from oddduck.udfs.detector.check import FLAG_SCORE, Hit, Hits
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.columns.wording import Condition
from oddduck.udfs.detector.decide.causes import causes_of, hits_by_row
from oddduck.udfs.detector.decide.gate import Gate
from oddduck.udfs.detector.detector import Detector, quietly
from oddduck.udfs.detector.reasons import main_causes
from oddduck.udfs.detector.rows import Row, Rows
from oddduck.udfs.detector.scoring import ORDINARY_SCORE, row_scores, row_severities
from oddduck.udfs.detector.summaries import Summaries
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.grouping import Grouping
from oddduck.udfs.runtime.work import checkpoint
from oddduck.udfs.sqlgen.literals import group_predicates


class Judged(NamedTuple):
    """What one detector makes of its rows of a batch."""

    number: int
    detector: Detector
    chosen: Ints | slice  # those rows
    rows: Rows
    hits: Sequence[Hits]
    scores: Floats
    severities: Array  # each row's gravest, or 0


class Outcome(NamedTuple):
    """What is said of each row of a batch, once the gate has let pass what it accepts."""

    scores: Floats  # NaN for a row that cannot be judged
    groups: Ints
    severities: Array
    is_outlier: Bools


@dataclass(frozen=True, eq=False)
class TableModel:
    readings: Sequence[Reading]  # in name order
    per: Sequence[Field]
    grouping: Grouping
    detectors: Sequence[Detector]
    thresholds: Floats  # a row that scores more than its group's is flagged
    is_stored: bool = False  # so the rows that it judges are new to it
    is_sampled: bool = False  # it has seen only a sample of its training rows

    def judged(self, encoded: Encoded, groups: Ints | None = None) -> list[Judged]:
        """Judge each row as one of its own group, or of the one given."""
        groups = self.grouping.groups_of(encoded) if groups is None else groups
        return [self._judged(encoded, *each) for each in self.grouping.split(groups)]

    @quietly
    def verdicts(self, encoded: Encoded, parts: Iterable[Judged], gate: Gate) -> Outcome:
        groups = self.grouping.groups_of(encoded)
        scores, severities = np.full(encoded.batch.rows, np.nan), np.zeros(encoded.batch.rows, np.int8)
        thresholds, is_old = self.thresholds[groups], encoded.is_before(gate.since)
        for part in parts:
            scores[part.chosen], severities[part.chosen] = part.scores, part.severities
            is_open = ((part.severities > 0) | (part.scores > thresholds[part.chosen])) & ~is_old[part.chosen]
            for place, hits in self.row_hits(encoded, part, is_open) if gate.accepted else ():
                causes = causes_of(part.detector, hits) or main_causes(part.detector, hits, Gate())
                left = [cause for cause in causes if not gate.accepts(cause.finding)]
                if len(left) < len(causes):
                    scores[place] = max((cause.score for cause in left), default=ORDINARY_SCORE)
                    severities[place] = max((cause.severity for cause in left), default=0)
        if is_old.any():
            scores[is_old], severities[is_old] = np.minimum(scores[is_old], ORDINARY_SCORE), 0
        return Outcome(scores, groups, *gate.flags(scores > thresholds, severities))

    def row_hits(self, encoded: Encoded, part: Judged, is_wanted: Bools) -> Iterator[tuple[int, Sequence[Hit]]]:
        """Gather the hits on some of a detector's rows, each with its place in the batch."""
        wanted = np.flatnonzero(is_wanted)
        places = np.arange(encoded.batch.rows)[part.chosen][wanted]
        is_pool = self.grouping.is_pool(part.number)
        groups = [None] * len(places) if is_pool else self.group_conditions(encoded, places)
        flags = (part.scores[wanted] > FLAG_SCORE).tolist()
        rows = {
            at: Row(part.rows, at, self.is_stored, group, is_flagged, self.is_sampled)
            for at, group, is_flagged in zip(wanted.tolist(), groups, flags, strict=True)
        }
        for place, hits in zip(places.tolist(), hits_by_row(part.detector, part.hits, rows).values(), strict=True):
            checkpoint()
            yield place, hits

    def group_conditions(self, encoded: Encoded, places: Ints) -> list[Condition | None]:
        if not self.per or not len(places):
            return [None] * len(places)
        key_of, keys = distinct_keys([key.take(places) for key in encoded.batch.keys], len(places))
        conditions = [Condition(sql, sql) for sql in group_predicates(self.per, keys).to_pylist()]
        return [conditions[each] for each in key_of.tolist()]

    def new_tallies(self) -> Summaries:
        return Summaries([detector.new_tallies() for detector in self.detectors])

    def tally(self, tallies: Summaries, encoded: Encoded) -> list[Judged]:
        """Count the figures of reasons in some training rows, which judges them too."""
        parts = [self._judged(encoded, *each) for each in self.grouping.training(encoded)]
        for number, detector, _, rows, hits, scores, _ in parts:
            detector.tally(rows, hits, scores > FLAG_SCORE, tallies.parts[number])
        return parts

    def tallied(self, tallies: Summaries) -> "TableModel":
        return replace(self, detectors=list(map(Detector.tallied, self.detectors, tallies.parts)))

    def stored(self) -> "TableModel":
        return replace(self, detectors=[detector.stored() for detector in self.detectors], is_stored=True)

    def without(self, features: Collection[int]) -> "TableModel":
        """Drop the checks that read these features."""
        return replace(self, detectors=[each.without(features) for each in self.detectors]) if features else self

    @quietly
    def _judged(self, encoded: Encoded, number: int, chosen: Ints | None) -> Judged:
        detector, places = self.detectors[number], slice(None) if chosen is None else chosen
        rows = encoded.rows(detector.features, chosen)
        hits = detector.judge(rows)
        scores, severities = row_scores(detector, hits, rows.count), row_severities(hits, rows.count)
        if not encoded.has_value.all() or detector.is_blank:
            scores[(~encoded.has_value[places] | detector.is_blank) & (severities == 0)] = np.nan
        return Judged(number, detector, places, rows, hits, scores, severities)
