"""The columns that functions add or return, declared once for Arrow and for SQL."""

import pyarrow as pa

from oddduck.udfs.explain.details import EXPLANATION

_NAMES = pa.list_(pa.string())
_SCORE = pa.field("outlier_score", pa.float64())
_COLUMNS, *_REASON = EXPLANATION
_VERDICT = [pa.field("is_outlier", pa.bool_()), *_REASON]

RANKED = pa.schema([_SCORE, ("outlier_rank", pa.int64()), _COLUMNS])
WITH_SUBSPACE = RANKED.append(pa.field("outlier_subspace", _NAMES))
WITH_RULE = RANKED.append(pa.field("outlier_rule", pa.string()))
WITH_VERDICT = pa.schema([*RANKED, *_VERDICT])
PERIODS = pa.schema([("period", pa.timestamp("us")), ("row_count", pa.int64()), *WITH_VERDICT])
SCORED = pa.schema([_SCORE, _COLUMNS, *_VERDICT])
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
    "outliers": WITH_VERDICT,
    "period_outliers": PERIODS,
}
ADDED_TO_CHUNKS = {"score_outliers": SCORED}
OWN_TABLES = {
    "fit_outliers": MODEL,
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
