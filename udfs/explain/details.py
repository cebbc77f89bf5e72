"""The type of `outlier_details`: one struct for each piece of evidence in a reason."""

import pyarrow as pa

_FIELDS = (
    ("column", "VARCHAR", pa.string()),
    ("value", "VARCHAR", pa.string()),
    ("expected", "VARCHAR", pa.string()),
    ("peer_group", "VARCHAR", pa.string()),  # a predicate over the source; NULL for all rows
    ("peer_count", "BIGINT", pa.int64()),  # the row itself is not counted
    ("sampled", "BOOLEAN", pa.bool_()),  # the figures describe a sample of the rows
    ("evidence", "VARCHAR", pa.string()),  # range, peers, formula, hole, rule, rarity or overall
    ("low", "DOUBLE", pa.float64()),  # the expected range as numbers; for a hole, the range to avoid
    ("high", "DOUBLE", pa.float64()),
    ("matching", "BIGINT", pa.int64()),  # the peers in that range, or with the expected or the rare value
    ("formula", "VARCHAR", pa.string()),  # the prediction as SQL
)

DETAIL_TYPE = "STRUCT(" + ", ".join(f'"{name}" {sql_type}' for name, sql_type, _ in _FIELDS) + ")"
DETAIL_ARROW_TYPE = pa.struct([(name, arrow_type) for name, _, arrow_type in _FIELDS])
