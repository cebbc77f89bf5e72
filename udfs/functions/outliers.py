"""outliers: fit on a sample, score every row, explain the worst."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.bridge.parameters import Between, Explain, FeatureOptions, Top
from oddduck.udfs.bridge.ranking import Ranking, rank
from oddduck.udfs.bridge.replay import Replay, check_not_used_up
from oddduck.udfs.bridge.results import AddedColumn, RowResults, only_for
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch, joined
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.explain.details import EXPLANATION
from oddduck.udfs.models.contenders import Contenders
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
    # With `top`, a source that is too large to hold is read again rather than kept, and thinned on the way.
    replay = Replay(source) if options.top is None else Replay(source, source.release_rows)
    survey = source.surveyed(_within_memory(source, replay) if options.top is None else replay)
    model = fit(replay, survey, Plan(options.seed, for_new_rows=False))
    scorer = Scorer(model, source.selection.schema)
    contenders = None
    if options.top is not None and not replay.is_held:
        contenders, replay = Contenders(scorer, options.top), Replay(source)
        source.apply_to_chunks(contenders)

    first_row, scores, groups = _score_all(replay, scorer)
    if contenders:
        check_not_used_up(contenders.rows_seen)
    order, starts = by_group(groups, model.group_count) if model.per else (None, np.array([0, len(scores)]))
    if order is not None:
        scores, groups = scores[order], groups[order]
    ranking = rank(scores, starts, options.top)

    returned = slice(None) if ranking.rows is None else ranking.rows
    is_outlier = np.zeros(len(scores), bool)
    if options.contamination is None:
        is_outlier[returned] = model.flags(ranking.scores, groups[returned])
    else:
        if contenders:
            rows_scored = contenders.rows_scored
        else:
            rows_scored = np.bincount(groups[scores == scores], minlength=model.group_count)
        quotas = quota(options.contamination, rows_scored)
        is_outlier[returned] = (ranking.ranks > 0) & (ranking.ranks <= quotas[groups[returned]])

    wanted = _to_explain(ranking, is_outlier, options.explain)
    positions = first_row + (wanted if order is None else order[wanted])
    by_position = np.argsort(positions)
    table = _explain_at(replay, scorer, positions[by_position])
    columns, reason, details = (
        only_for(wanted[by_position], column.combine_chunks(), len(scores)) for column in table.columns
    )
    added: dict[str, AddedColumn] = {
        "outlier_columns": columns,
        "is_outlier": lambda rows: pa.array(is_outlier[rows]),
        "outlier_reason": reason,
        "outlier_details": details,
    }
    return RowResults(ranking, order, added, first_row)


def _within_memory(source: Source, batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        rows += batch.rows
        if rows > max(source.memory_limit // _BYTES_PER_ROW, _ROWS_ALWAYS_RANKED):
            raise source.too_large(f"Ranking every row takes memory, and the first {rows:,} rows")
        yield batch


def _score_all(replay: Replay, scorer: Scorer) -> tuple[int, Floats, Ints]:
    """The number of the first row, and each row's score and group."""

    def score(batch: Batch) -> tuple[int, tuple[Floats, Array]]:
        encoded = scorer.encode(batch)
        return batch.first_row, (scorer.model.score(encoded), encoded.groups.astype(np.int32))

    parts = dict(streamed(score, replay))
    ordered = [parts[first_row] for first_row in sorted(parts)] or [(np.empty(0), np.empty(0, np.int32))]
    scores, groups = map(np.concatenate, zip(*ordered, strict=True))
    return min(parts, default=0), scores, groups


def _to_explain(ranking: Ranking, is_outlier: Bools, further: int) -> Ints:
    best = ranking.to_explain(further, np.zeros_like, besides=is_outlier)
    return np.union1d(np.flatnonzero(is_outlier), best)


def _explain_at(replay: Replay, scorer: Scorer, positions: Ints) -> pa.Table:
    """Explain the rows at these ascending positions."""
    parts = {}
    for batch in replay:
        start, stop = np.searchsorted(positions, [batch.first_row, batch.first_row + batch.rows])
        if start < stop:
            parts[batch.first_row] = batch.take(positions[start:stop] - batch.first_row)
    if not parts:
        return EXPLANATION.empty_table()
    return scorer.explained(scorer.encode(joined([parts[first_row] for first_row in sorted(parts)])))
