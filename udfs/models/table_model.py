"""A fitted model of a table, and the scores and reasons that it gives a batch."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.groups import distinct_keys
from oddduck.udfs.detector.check import FLAG_SCORE, Hit, Hits
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.columns.wording import Condition
from oddduck.udfs.detector.combine import ORDINARY_SCORE, causes_of, hits_by_row, row_scores
from oddduck.udfs.detector.detector import Detector, Summaries, quietly
from oddduck.udfs.detector.rows import Row, Rows
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.grouping import Grouping
from oddduck.udfs.runtime.work import checkpoint
from oddduck.udfs.sqlgen.literals import group_predicates


class Judged(NamedTuple):
    """What one detector makes of its rows of a batch."""

    number: int
    chosen: Ints | slice  # those rows
    rows: Rows
    hits: Sequence[Hits]
    scores: Floats


class RowHits(NamedTuple):
    place: int  # in the batch
    detector: Detector
    row: Row
    hits: Sequence[Hit]


@dataclass(frozen=True, eq=False)
class TableModel:
    readings: Sequence[Reading]  # in name order
    per: Sequence[Field]
    grouping: Grouping
    detectors: Sequence[Detector]
    thresholds: Floats  # a row that scores more than its group's is flagged
    is_stored: bool = False  # so the rows that it judges are new to it
    is_sampled: bool = False  # it has seen only a sample of its training rows

    def scores(self, encoded: Encoded, groups: Ints, accepted: Collection[str] = ()) -> Floats:
        """NaN for a row with no values."""
        return self.scores_from(encoded, self.judged(encoded, groups), accepted)

    def judged(self, encoded: Encoded, groups: Ints) -> Iterator[Judged]:
        return (self._judged(encoded, *each) for each in self.grouping.split(groups))

    @quietly
    def scores_from(self, encoded: Encoded, parts: Iterable[Judged], accepted: Collection[str]) -> Floats:
        scores = np.full(encoded.batch.rows, np.nan)
        for part in parts:
            scores[part.chosen] = part.scores
            for place, detector, _, hits in self.row_hits(encoded, part, part.scores > FLAG_SCORE) if accepted else ():
                causes = causes_of(detector, hits)
                left = [cause.score for cause in causes if cause.finding.key not in accepted]
                if len(left) < len(causes):
                    scores[place] = max(left, default=ORDINARY_SCORE)
        return scores

    def row_hits(self, encoded: Encoded, part: Judged, is_wanted: Bools) -> Iterator[RowHits]:
        """For some of a detector's rows."""
        wanted = np.flatnonzero(is_wanted)
        places = np.arange(encoded.batch.rows)[part.chosen][wanted]
        groups = (
            self.group_conditions(encoded, places) if not self.grouping.is_pool(part.number) else [None] * len(places)
        )
        flags = (part.scores[wanted] > FLAG_SCORE).tolist()
        rows = {
            at: Row(part.rows, at, self.is_stored, group, is_flagged, self.is_sampled)
            for at, group, is_flagged in zip(wanted.tolist(), groups, flags, strict=True)
        }
        detector = self.detectors[part.number]
        for place, (at, hits) in zip(places.tolist(), hits_by_row(detector, part.hits, rows).items(), strict=True):
            checkpoint()
            yield RowHits(place, detector, rows[at], hits)

    def group_conditions(self, encoded: Encoded, places: Ints) -> list[Condition | None]:
        if not self.per or not len(places):
            return [None] * len(places)
        key_of, keys = distinct_keys([key.take(places) for key in encoded.batch.keys], len(places))
        conditions = [Condition(sql, sql) for sql in group_predicates(self.per, keys).to_pylist()]
        return [conditions[each] for each in key_of.tolist()]

    def new_tallies(self) -> Summaries:
        return Summaries([detector.new_tallies() for detector in self.detectors])

    def tally(self, tallies: Summaries, encoded: Encoded) -> Floats:
        """Count the figures of reasons in some training rows, which also gives their scores."""
        scores = np.full(encoded.batch.rows, np.nan)
        for number, chosen in self.grouping.training(encoded):
            part = self._judged(encoded, number, chosen)
            self.detectors[number].tally(part.rows, part.hits, part.scores > FLAG_SCORE, tallies.parts[number])
            scores[part.chosen] = part.scores
        return scores

    def tallied(self, tallies: Summaries) -> "TableModel":
        return replace(self, detectors=list(map(Detector.tallied, self.detectors, tallies.parts)))

    def stored(self) -> "TableModel":
        return replace(self, detectors=[detector.stored() for detector in self.detectors], is_stored=True)

    def without(self, features: Collection[int]) -> "TableModel":
        """Without the checks that read these."""
        return replace(self, detectors=[each.without(features) for each in self.detectors]) if features else self

    @quietly
    def _judged(self, encoded: Encoded, number: int, chosen: Ints | None) -> Judged:
        detector, places = self.detectors[number], slice(None) if chosen is None else chosen
        rows = encoded.rows(detector.features, chosen)
        hits = detector.judge(rows)
        if not hits:
            return Judged(number, places, rows, hits, np.where(encoded.has_infinity[places], np.inf, np.nan))
        scores = row_scores(detector, hits, rows.count)
        if not encoded.has_value.all():
            scores[~encoded.has_value[places] & (scores <= FLAG_SCORE)] = np.nan
        return Judged(number, places, rows, hits, scores)
