"""What outliers, outlier_cells and outlier_findings share: fit a model or load one, then score, rank and flag."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.bridge.parameters import Explain, Keys, Rows, Top
from oddduck.udfs.bridge.ranking import Ranking, rank
from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.detector.check import FLAG_SCORE
from oddduck.udfs.detector.detector import Summaries
from oddduck.udfs.detector.reasons import Reason
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.functions.fit_options import FitOptions, fitted
from oddduck.udfs.functions.shortlist import Scored, Shortlist
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.explanations import reasons_of
from oddduck.udfs.models.findings import Findings
from oddduck.udfs.models.profile import profile_of
from oddduck.udfs.models.quotas import within_quota
from oddduck.udfs.models.scorer import Scorer
from oddduck.udfs.models.storage import from_rows
from oddduck.udfs.runtime.work import spans, streamed

_BYTES_PER_ROW = 48  # while all rows are ranked
_ROWS_ALWAYS_RANKED = 100_000_000  # a low limit is meant to make the rows spill, not to refuse them
_ROWS_AT_ONCE = 1 << 14  # are explained


@dataclass(frozen=True)
class Options(FitOptions):
    top: Top
    explain: Explain
    accept: Annotated[tuple[str, ...] | None, Keys()]
    model: Annotated[pa.Table | None, Rows()]


class Judgement:
    """`positions`, `scores` and `is_outlier` are of the rows that were kept, to which `ranking` refers."""

    def __init__(self, source: Source, options: Options, top: int | None, flagged_only: bool) -> None:
        self._accepted = frozenset(options.accept or ())
        self._flags_by_quota = options.contamination is not None
        self._scorer = None if options.model is None else _scorer(source, options)
        self.census = None if self._scorer else Census(source.selection)
        self.replay = Replay(source)
        self._unreadable: set[str] = set()  # columns with a NaN or an infinity, which a rule has to pass over
        flagged_only &= not self._flags_by_quota
        first_pass = self.replay if top or flagged_only else _within_memory(source, self.replay)
        shortlist = self._scored(first_pass, options, top, flagged_only)

        self.positions, self.scores, groups = shortlist.rows()
        self._flagged_count = shortlist.rows_flagged
        starts = np.array([0, len(groups)])
        if self.model.per:
            order, starts = by_group(groups, len(self.model.thresholds))
            self.positions, self.scores, groups = self.positions[order], self.scores[order], groups[order]
        self.ranking: Ranking = rank(self.scores, starts, top)
        returned = slice(None) if self.ranking.rows is None else self.ranking.rows
        self.is_outlier: Bools = np.zeros(len(groups), bool)
        if options.contamination is None:
            self.is_outlier[returned] = self.ranking.scores > self.model.thresholds[groups[returned]]
        else:
            ranks, rows = self.ranking.ranks, shortlist.rows_scored
            self.is_outlier[returned] = within_quota(ranks, groups[returned], rows, options.contamination)

    def reasons(self, kept: Ints) -> list[Reason | None]:
        """For some of the rows that were kept."""
        found: list[Reason | None] = []
        for encoded in self._rows_at(self.positions[kept]):
            parts = self.model.judged(encoded, self.model.grouping.groups_of(encoded))
            found += reasons_of(self.model, encoded, parts, np.ones(encoded.batch.rows, bool), self._accepted)
        return found

    def findings(self, dialect: str = "duckdb") -> pa.Table:
        """Of all rows of the source, or under a quota of those that were kept."""
        findings = Findings(self.model, self._accepted, self._unreadable)
        in_quota = self.positions[self.is_outlier]
        for encoded in self._rows_at(np.union1d(np.concatenate(self._evident), in_quota)):
            findings.add(encoded, np.isin(encoded.batch.positions, in_quota) if self._flags_by_quota else None)
        return findings.table(dialect)

    @property
    def flagged_count(self) -> int:
        """Of all rows, whatever `top` keeps."""
        return int(self.is_outlier.sum()) if self._flags_by_quota else self._flagged_count

    def profile(self) -> pa.Table:
        """As outlier_profile gives it, but by the first `per` group."""
        assert self.census
        return profile_of(self.census.survey, self.model.detectors[0])

    def _scored(self, first_pass: Iterable[Batch], options: Options, top: int | None, flagged_only: bool) -> Shortlist:
        self._evident = [np.empty(0, np.int64)]  # the rows that evidence flags, accepted or not
        if self.census is None:
            assert self._scorer
            self.model = self._scorer.model
            shortlist = Shortlist(self.model, top, flagged_only)
            for scored in streamed(lambda batch: self._judge(self._encoded(batch)), first_pass):
                shortlist.add(scored)
            return shortlist
        self.model, passes = fitted(first_pass, self.replay, self.census, options, for_new_rows=False)
        shortlist = Shortlist(self.model, top, flagged_only)
        # A row's finding depends on what the tally shows, so `accept` takes a pass of its own.
        receive = (lambda scored: None) if self._accepted else shortlist.add
        self.model = self.model.tallied(passes.fold(self.model.new_tallies, self._tally, receive))
        for scored in passes.map(self._judge) if self._accepted else ():
            shortlist.add(scored)
        return shortlist

    def _tally(self, tallies: Summaries, encoded: Encoded) -> Scored:
        scores = self.model.tally(tallies, encoded)
        self._note(encoded, scores > FLAG_SCORE)
        return Scored(encoded.batch.positions, scores, self.model.grouping.groups_of(encoded).astype(np.int32))

    def _judge(self, encoded: Encoded) -> Scored:
        groups = self.model.grouping.groups_of(encoded)
        parts = list(self.model.judged(encoded, groups))
        if self._scorer:
            self._note(
                encoded, self.model.scores_from(encoded, parts, ()) > self.model.thresholds[groups].clip(max=FLAG_SCORE)
            )
        scores = self.model.scores_from(encoded, parts, self._accepted)
        return Scored(encoded.batch.positions, scores, groups.astype(np.int32))

    def _note(self, encoded: Encoded, is_evident: Bools) -> None:
        self._evident.append(encoded.batch.positions[is_evident])
        self._unreadable.update(encoded.unreadable())

    def _rows_at(self, positions: Ints) -> Iterator[Encoded]:
        batch = self.replay.rows_at(positions) if len(positions) else None
        for start, stop in spans(len(positions), _ROWS_AT_ONCE):
            assert batch
            yield self._encoded(batch if len(positions) <= _ROWS_AT_ONCE else batch.take(np.arange(start, stop)))

    def _encoded(self, batch: Batch) -> Encoded:
        return self._scorer.encode(batch) if self._scorer else Encoded(batch, self.model.readings)


def _scorer(source: Source, options: Options) -> Scorer:
    for name in ("columns", "exclude", "per", "roles", "time_column", "seed"):
        if getattr(options, name):
            raise OddduckError(f"With model, {name} is that of the fit. Give it to fit_outliers instead.")
    assert options.model is not None
    scorer = Scorer(from_rows(options.model), source.selection.schema)
    source.reselect(scorer.selection)
    return scorer


def _within_memory(source: Source, batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        rows += batch.rows
        if rows > max(source.memory_limit // _BYTES_PER_ROW, _ROWS_ALWAYS_RANKED):
            raise source.too_large(f"Ranking every row takes memory, and the first {rows:,} rows")
        yield batch
