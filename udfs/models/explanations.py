"""Gives rows their reasons, as the columns that `outliers` adds."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Array, Bools
from oddduck.udfs.bridge.schemas import EXPLANATION
from oddduck.udfs.detector.decide.gate import Gate
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.detector import quietly
from oddduck.udfs.detector.reasons import Reason, Statement, reason_for
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.table_model import Judged, TableModel

_SEVERITY_NAMES = pa.array([None, *map(str, Severity)], pa.string())


@quietly
def reasons_of(
    model: TableModel, encoded: Encoded, parts: Iterable[Judged], is_wanted: Bools, gate: Gate
) -> list[Reason | None]:
    """Word the reasons of the wanted rows of a batch."""
    reasons: list[Reason | None] = [None] * encoded.batch.rows
    for part in parts:
        for place, hits in model.row_hits(encoded, part, is_wanted[part.chosen]):
            reasons[place] = reason_for(part.detector, hits, gate)
        if model.grouping.is_pool(part.number):
            places = np.arange(len(reasons))[part.chosen][is_wanted[part.chosen]]
            for place, group in zip(places.tolist(), model.group_conditions(encoded, places), strict=True):
                reasons[place] = _of_unseen_group(reasons[place], group.words if group else "")
    return reasons


def _of_unseen_group(reason: Reason | None, group: str) -> Reason | None:
    note = f"the group {group} is unseen in training or had under five rows, so all groups together judged the row."
    return reason and reason._replace(text=f"{reason.text.removesuffix('.')}; {note}")


def explanation_columns(reasons: Sequence[Reason | None]) -> list[pa.Array]:
    """Turn reasons into the columns of EXPLANATION."""
    columns = (
        [each and each.columns for each in reasons],
        [each and each.text for each in reasons],
        [each and [_detail(statement) for statement in each.statements] for each in reasons],
    )
    return [pa.array(values, field.type) for values, field in zip(columns, EXPLANATION, strict=True)]


def severity_names(severities: Array) -> pa.Array:
    """Turn severities into the column outlier_severity."""
    return _SEVERITY_NAMES.take(severities) if severities.any() else pa.nulls(len(severities), pa.string())


def _detail(statement: Statement) -> tuple[Any, ...]:
    cause, feature, clause = statement
    row = cause.hit.row
    return (
        feature and feature.name,
        feature and row.quoted(feature),
        clause.expected,
        clause.peer_group,
        clause.peer_count,
        row.is_sampled,
        cause.hit.check.evidence,
        clause.low,
        clause.high,
        clause.matching,
        clause.formula,
        cause.finding.key,
        clause.suggestion,
    )
