"""outliers: fit on a sample, score every row, explain the worst."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.bridge.parameters import Between, Explain, FeatureOptions, Top
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.results import AddedColumn, RowResults, only_for
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.columns.leaders import Leaders
from oddduck.udfs.explain.details import EXPLANATION
from oddduck.udfs.models.fitting import Plan, fit, quota
from oddduck.udfs.models.scorer import Scorer
from oddduck.udfs.runtime.work import streamed

Contamination = Annotated[float | None, Between(0, 1)]
_BYTES_PER_ROW = 48  # while all rows are ranked
_ROWS_ALWAYS_RANKED = 100_000_000  # a low limit is meant to make the rows spill, not to refuse them


@dataclass(frozen=True)
class Options(FeatureOptions):
    top: Top
    contamination: Contamination
    explain: Explain


def run(source: Source, options: Options) -> RowResults:
    replay = Replay(source)
    survey = source.surveyed(_within_memory(source, replay) if options.top is None else replay)
    model = fit(replay, survey, Plan(options.seed, for_new_rows=False))
    scorer = Scorer(model, source.selection.schema)
    positions, scores, groups, rows_scored = _score_all(replay, scorer, options.top)
    starts = np.array([0, len(scores)])
    if model.per:
        order, starts = by_group(groups, model.group_count)
        positions, scores, groups = positions[order], scores[order], groups[order]
    ranking = rank(scores, starts, options.top)

    returned = slice(None) if ranking.rows is None else ranking.rows
    is_outlier = np.zeros(len(scores), bool)
    if options.contamination is None:
        is_outlier[returned] = model.flags(ranking.scores, groups[returned])
    else:
        quotas = quota(options.contamination, rows_scored)
        is_outlier[returned] = (ranking.ranks > 0) & (ranking.ranks <= quotas[groups[returned]])

    best = ranking.to_explain(options.explain, lambda tied: replay.fingerprints_at(positions[tied]), is_outlier)
    wanted = np.union1d(np.flatnonzero(is_outlier), best)
    table = EXPLANATION.empty_table()
    if len(wanted):
        table = scorer.explained(scorer.encode(replay.rows_at(positions[wanted])))
    columns, reason, details = (only_for(wanted, column.combine_chunks(), len(scores)) for column in table.columns)
    added: dict[str, AddedColumn] = {
        "outlier_columns": columns,
        "is_outlier": lambda rows: pa.array(is_outlier[rows]),
        "outlier_reason": reason,
        "outlier_details": details,
    }
    return RowResults(ranking, positions, added)


def _within_memory(source: Source, batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        rows += batch.rows
        if rows > max(source.memory_limit // _BYTES_PER_ROW, _ROWS_ALWAYS_RANKED):
            raise source.too_large(f"Ranking every row takes memory, and the first {rows:,} rows")
        yield batch


def _score_all(replay: Replay, scorer: Scorer, top: int | None) -> tuple[Ints, Floats, Ints, Ints]:
    """The position, score and group of each row that may rank, and the number of scored rows in each group."""

    def score(batch: Batch) -> tuple[Ints, Floats, Array]:
        encoded = scorer.encode(batch)
        return batch.positions, scorer.model.score(encoded), encoded.groups.astype(np.int32)

    rows_scored = np.zeros(scorer.model.group_count, np.int64)
    leaders = Leaders(top, len(rows_scored)) if top else None
    parts = [(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int32))]
    for positions, scores, groups in streamed(score, replay):
        rows_scored += np.bincount(groups[scores == scores], minlength=len(rows_scored))
        if leaders:
            leaders.add(scores, groups)
            may_rank = (scores >= leaders.cutoffs[groups]) & (scores > 0)
            positions, scores, groups = positions[may_rank], scores[may_rank], groups[may_rank]
        parts.append((positions, scores, groups))
    positions, scores, groups = map(np.concatenate, zip(*parts, strict=True))
    return positions, scores, groups, rows_scored
