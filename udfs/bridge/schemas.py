"""The columns that functions add or return, declared once for Arrow and for SQL."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

_NAMES = pa.list_(pa.string())
_DETAIL = pa.struct(  # one for each clause of a reason
    {
        "column": pa.string(),
        "value": pa.string(),
        "expected": pa.string(),
        "peer_group": pa.string(),  # a predicate over the source; NULL for all rows
        "peer_count": pa.int64(),  # neither the row itself nor a flagged one is counted
        "sampled": pa.bool_(),  # the figures are of a sample, which is all that a model of format 1 holds
        "evidence": pa.string(),
        "low": pa.float64(),  # the expected range as numbers; for a hole, the range to avoid
        "high": pa.float64(),
        "matching": pa.int64(),  # the peers in that range, or with the expected or the rare value
        "formula": pa.string(),  # the prediction as SQL
        "finding": pa.string(),
        "suggestion": pa.string(),
    }
)
_SCORE = pa.field("outlier_score", pa.float64())
_SEVERITY = pa.field("outlier_severity", pa.string())
_RANK = pa.field("outlier_rank", pa.int64())
_FLAG = pa.field("is_outlier", pa.bool_())
_COLUMNS = pa.field("outlier_columns", _NAMES)
_REASON = pa.field("outlier_reason", pa.string())
_DETAILS = pa.field("outlier_details", pa.list_(_DETAIL))
_VERDICT = [_FLAG, _REASON, _DETAILS]

EXPLANATION = pa.schema([_COLUMNS, _REASON, _DETAILS])
RANKED = pa.schema([_SCORE, _RANK, _COLUMNS])
WITH_SUBSPACE = RANKED.append(pa.field("outlier_subspace", _NAMES))
WITH_RULE = RANKED.append(pa.field("outlier_rule", pa.string()))
WITH_VERDICT = pa.schema([*RANKED, *_VERDICT, _SEVERITY])
_PERIOD_DETAILS = pa.field("outlier_details", pa.list_(pa.struct([*_DETAIL, ("segment", pa.string())])))
PERIOD_EXPLANATION = pa.schema([_COLUMNS, _FLAG, _REASON, _PERIOD_DETAILS, _SEVERITY])
PERIODS = pa.schema([("period", pa.timestamp("us")), ("row_count", pa.int64()), _SCORE, _RANK, *PERIOD_EXPLANATION])
CHANGES = pa.schema(
    {
        **dict.fromkeys(["finding", "severity", "column_name", "old_value", "new_value", "segment"], pa.string()),
        "score": pa.float64(),
        "summary": pa.string(),
    }
)
SCORED = pa.schema([_SCORE, _COLUMNS, *_VERDICT, _SEVERITY])
_CELL = [(f"outlier_{part}", pa.string()) for part in ("column", "value", "suggestion", "evidence", "finding")]
CELLS = pa.schema([("outlier_row", pa.int64()), *_CELL, _SCORE, _REASON, _SEVERITY])
FINDINGS = pa.schema(
    {
        "finding": pa.string(),
        "evidence": pa.string(),
        "columns": _NAMES,
        "row_count": pa.int64(),
        "score": pa.float64(),
        "summary": pa.string(),
        "rule": pa.string(),
        "severity": pa.string(),
        "examples": _NAMES,
        "accept_keys": _NAMES,
    }
)
PROFILE = pa.schema({"column_name": pa.string(), "role": pa.string(), "why": pa.string()})
CUBES = pa.schema(
    {
        "member": pa.int64(),  # a row of the cube's group
        "columns": _NAMES,
        "rule": pa.large_string(),
        "row_count": pa.int64(),
        "expected": pa.float64(),
        "sparsity": pa.float64(),
    }
)
MODEL = pa.schema(
    {
        "format_version": pa.int32(),
        "group_number": pa.int32(),
        "part": pa.string(),
        "numbers": pa.list_(pa.float64()),
        "texts": _NAMES,
    }
)

# Each function has a module in `functions`, a macro in `sql`, and its columns here. The macro gets them from the
# UDF __oddduck_NAME_results.
ADDED_TO_ROWS = {
    "cube_outliers": WITH_RULE,
    "knn_outliers": RANKED,
    "lesod_outliers": WITH_SUBSPACE,
    "lof_outliers": RANKED,
    "outlier_cells": CELLS,
    "outliers": WITH_VERDICT,
    "period_outliers": PERIODS,
}
ADDED_TO_CHUNKS = {"score_outliers": SCORED}
OWN_TABLES = {
    "fit_outliers": MODEL,
    "outlier_changes": CHANGES,
    "outlier_findings": FINDINGS,
    "outlier_profile": PROFILE,
    "sparse_cubes": CUBES,
}
FUNCTIONS = ADDED_TO_ROWS | ADDED_TO_CHUNKS | OWN_TABLES

_SCALARS = {
    pa.bool_(): "BOOLEAN",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE",
    pa.timestamp("us"): "TIMESTAMP",
    pa.string(): "VARCHAR",
    pa.large_string(): "VARCHAR",
}


def sql_type(kind: pa.DataType | pa.Schema) -> str:
    if isinstance(kind, pa.Schema | pa.StructType):
        return "STRUCT(" + ", ".join(f'"{field.name}" {sql_type(field.type)}' for field in kind) + ")"
    return f"{sql_type(kind.value_type)}[]" if pa.types.is_list(kind) else _SCALARS[kind]


def table_of(rows: Sequence[tuple[Any, ...]], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))
