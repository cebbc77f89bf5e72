"""The type of `outlier_details`: one struct for each piece of evidence in a reason."""

import pyarrow as pa

_FIELDS = (
    ("column", "VARCHAR", pa.string()),
    ("value", "VARCHAR", pa.string()),
    ("expected", "VARCHAR", pa.string()),
    ("peer_group", "VARCHAR", pa.string()),  # a predicate over the source; NULL for all rows
    ("peer_count", "BIGINT", pa.int64()),
    ("sampled", "BOOLEAN", pa.bool_()),  # the figures describe a sample of the rows
    ("evidence", "VARCHAR", pa.string()),
    ("low", "DOUBLE", pa.float64()),  # `expected` as numbers, where it is a range
    ("high", "DOUBLE", pa.float64()),
)

DETAIL_TYPE = "STRUCT(" + ", ".join(f'"{name}" {sql_type}' for name, sql_type, _ in _FIELDS) + ")"
DETAIL_ARROW_TYPE = pa.struct([(name, arrow_type) for name, _, arrow_type in _FIELDS])
