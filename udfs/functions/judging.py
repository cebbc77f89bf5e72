"""What outliers, outlier_cells and outlier_findings share: fit a model or load one, then score, rank and flag."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.bridge.parameters import TABLE, Explain, Rule, Top
from oddduck.udfs.bridge.ranking import Ranking, rank
from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.detector.decide.gate import Gate, Since
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.reasons import Reason
from oddduck.udfs.detector.summaries import Summaries
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.functions import fit_outliers
from oddduck.udfs.functions.gating import GateOptions
from oddduck.udfs.functions.shortlist import Scored, Shortlist
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.explanations import reasons_of
from oddduck.udfs.models.findings import Case, Findings
from oddduck.udfs.models.passes import LocalPasses
from oddduck.udfs.models.profile import profile_of
from oddduck.udfs.models.quotas import within_quota
from oddduck.udfs.models.scorer import Scorer
from oddduck.udfs.models.storage import from_rows
from oddduck.udfs.models.table_model import Judged
from oddduck.udfs.runtime.work import spans

_BYTES_PER_ROW = 48  # while all rows are ranked
_ROWS_ALWAYS_RANKED = 100_000_000  # a low limit is meant to make the rows spill, not to refuse them
_ROWS_AT_ONCE = 1 << 14  # are explained


def _since(value: Any) -> Since:
    """Read what sql/bridge/moment.sql sends."""
    if value["clock"] is None:
        raise OddduckError(f"since must be a date or a timestamp, not '{value['written']}'.")
    return Since(value["clock"], value["instant"])


@dataclass(frozen=True)
class Options(fit_outliers.Options, GateOptions):
    top: Top
    explain: Explain
    since: Annotated[Since | None, Rule("a date or a timestamp", _since)]
    model: Annotated[pa.Table | None, TABLE]


class Judgement:
    """The verdicts on a source. `positions`, `scores`, `severities` and `is_outlier` are of
    the rows that were kept, to which `ranking` refers."""

    def __init__(self, source: Source, options: Options, top: int | None, flagged_only: bool) -> None:
        self.gate = options.gate(source.selection.schema)
        self._flags_by_quota = options.contamination is not None
        self._unreadable: set[str] = set()  # columns with a NaN or an infinity, which a rule has to pass over
        self._objected: dict[tuple[int, int], list[Ints]] = defaultdict(list)  # the positions, by detector and check
        self._flagging: set[tuple[int, int]] = set()  # those of the checks that give more than notes
        self._scorer = None if options.model is None else _scorer(source, options, self.gate)
        self.census, self.replay = Census(source.selection), Replay(source)
        flagged_only &= not self._flags_by_quota
        first_pass = self.replay if top or flagged_only else _within_memory(source, self.replay)
        shortlist = self._scored(first_pass, options, top, flagged_only)

        self._flagged_count, scored = shortlist.rows_flagged, shortlist.rows()
        starts = np.array([0, len(scored.groups)])
        if self.model.per:
            order, starts = by_group(scored.groups, len(self.model.thresholds))
            scored = scored.only(order)
        self.positions, self.scores, groups, self.severities, self.is_outlier = scored
        self.ranking: Ranking = rank(self.scores, starts, top)
        returned = slice(None) if self.ranking.rows is None else self.ranking.rows
        is_wanted = np.zeros(len(groups), bool)
        if options.contamination is None:
            is_wanted[returned] = True
            self.is_outlier &= is_wanted
        else:
            ranks, rows = self.ranking.ranks, shortlist.rows_scored
            is_wanted[returned] = within_quota(ranks, groups[returned], rows, options.contamination)
            self.severities, is_flagged = self.gate.flags(self._without_passed(is_wanted), self.severities)
            self.is_outlier = is_flagged & is_wanted

    def _without_passed(self, is_in_quota: Bools) -> Bools:
        """Take out of a quota the rows that are old, and those whose every cause is accepted."""
        if self.gate.accepted or self.gate.since:
            kept = np.flatnonzero(is_in_quota)
            for place, reason in zip(kept.tolist(), self.reasons(kept), strict=True):
                is_in_quota[place] = not (
                    reason and all(self.gate.accepts(each.cause.finding) for each in reason.causes)
                )
            is_old = [each.is_before(self.gate.since) for each in self._rows_at(self.positions[kept])]
            is_in_quota[kept[np.concatenate([np.empty(0, bool), *is_old])]] = False
        return is_in_quota

    def reasons(self, kept: Ints) -> list[Reason | None]:
        """Word the reasons of some of the rows that were kept."""
        found: list[Reason | None] = []
        for encoded in self._rows_at(self.positions[kept]):
            all_rows = np.ones(encoded.batch.rows, bool)
            found += reasons_of(self.model, encoded, self.model.judged(encoded), all_rows, self.gate)
        return found

    def findings(self, dialect: str = "duckdb", with_notes: bool = False) -> pa.Table:
        """Sum up all rows of the source, or under a quota those that were kept."""
        gate = replace(self.gate, least=Severity.NOTE) if with_notes else self.gate
        return self._gathered(gate).table(dialect)

    def cases(self) -> dict[tuple[str, str], list[Case]]:
        """Gather the rows of each finding, by its key and severity."""
        return self._gathered(self.gate, keeps_cases=True).cases

    def _gathered(self, gate: Gate, keeps_cases: bool = False) -> Findings:
        findings = Findings(self.model, gate, self._unreadable, keeps_cases)
        in_quota = self.positions[self.is_outlier]
        # A note that is not listed matters only to the rule of a check that flags other rows.
        checks = self._objected if gate.least is Severity.NOTE else self._flagging
        wanted = [each for check in checks for each in self._objected[check]]
        for encoded in self._rows_at(np.unique(np.concatenate([in_quota, *wanted]))):
            findings.add(encoded, np.isin(encoded.batch.positions, in_quota) if self._flags_by_quota else None)
        return findings

    @property
    def flagged_count(self) -> int:
        """The flagged rows, whatever `top` keeps."""
        return int(self.is_outlier.sum()) if self._flags_by_quota else self._flagged_count

    def profile(self) -> pa.Table:
        """Give the columns' roles as outlier_profile does, but for the first `per` group."""
        return profile_of(self.census.survey, self.model.detectors[0])

    def _scored(self, first_pass: Iterable[Batch], options: Options, top: int | None, flagged_only: bool) -> Shortlist:
        if self._scorer:
            self.model, passes = self._scorer.model, LocalPasses(first_pass, self._scorer.encode, is_held=False)
        else:
            self.model, passes = fit_outliers.fitted(first_pass, self.replay, self.census, options, for_new_rows=False)
        self._encode = passes.encode
        self._apply_since(options)
        shortlist = Shortlist(self.model, top, flagged_only)
        if not (self._scorer or self.gate.accepted):
            self.model = self.model.tallied(passes.fold(self.model.new_tallies, self._tally, shortlist.add))
            return shortlist
        if not self._scorer:  # a row's finding depends on what the tally shows, so `accept` takes a pass of its own
            self.model = self.model.tallied(passes.fold(self.model.new_tallies, self.model.tally))
        for scored in passes.map(lambda encoded: self._verdicts(encoded, self.model.judged(encoded))):
            shortlist.add(scored)
        return shortlist

    def _apply_since(self, options: Options) -> None:
        if options.since is None or not self.model.readings:
            return
        if not any(each.is_time for each in self.model.readings):
            raise OddduckError("since needs a date or timestamp, and no column in use is one. Cast one in a CTE.")
        since = options.since._replace(time_column=options.time_name(self.model.readings))
        self.gate = replace(self.gate, since=since)

    def _tally(self, tallies: Summaries, encoded: Encoded) -> Scored:
        return self._verdicts(encoded, self.model.tally(tallies, encoded))

    def _verdicts(self, encoded: Encoded, parts: Sequence[Judged]) -> Scored:
        positions = encoded.batch.positions
        scores, groups, severities, is_outlier = self.model.verdicts(encoded, parts, self.gate)
        self._unreadable.update(encoded.unreadable())
        for part in parts:
            for place, hits in enumerate(part.hits):
                if len(hits.severities):
                    self._objected[part.number, place].append(positions[part.chosen][hits.rows[hits.severities > 0]])
                    if hits.severities.max() > Severity.NOTE:
                        self._flagging.add((part.number, place))
        return Scored(positions, scores, groups.astype(np.int32), severities, is_outlier)

    def _rows_at(self, positions: Ints) -> Iterator[Encoded]:
        if len(positions):
            batch = self.replay.rows_at(positions)
            for start, stop in spans(batch.rows, _ROWS_AT_ONCE):
                yield self._encode(batch if stop - start == batch.rows else batch.take(np.arange(start, stop)))


def _scorer(source: Source, options: Options, gate: Gate) -> Scorer:
    for name in ("columns", "exclude", "per", "roles", "time_column", "seed"):
        if getattr(options, name) and not (name == "time_column" and options.since):
            raise OddduckError(f"With model, {name} is that of the fit. Give it to fit_outliers instead.")
    assert options.model is not None
    scorer = Scorer(from_rows(options.model), source.selection.schema, gate)
    source.reselect(scorer.selection)
    return scorer


def _within_memory(source: Source, batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        rows += batch.rows
        if rows > max(source.memory_limit // _BYTES_PER_ROW, _ROWS_ALWAYS_RANKED):
            raise source.too_large(f"Ranking every row takes memory, and the first {rows:,} rows")
        yield batch
