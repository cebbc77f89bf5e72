"""The columns of an explanation. `outlier_details` has one struct for each piece of evidence in a reason."""

import pyarrow as pa

_DETAIL = pa.struct(
    {
        "column": pa.string(),
        "value": pa.string(),
        "expected": pa.string(),
        "peer_group": pa.string(),  # a predicate over the source; NULL for all rows
        "peer_count": pa.int64(),  # the row itself is not counted
        "sampled": pa.bool_(),  # the figures describe a sample of the rows
        "evidence": pa.string(),  # range, peers, formula, hole, rule, rarity or overall
        "low": pa.float64(),  # the expected range as numbers; for a hole, the range to avoid
        "high": pa.float64(),
        "matching": pa.int64(),  # the peers in that range, or with the expected or the rare value
        "formula": pa.string(),  # the prediction as SQL
    }
)
EXPLANATION = pa.schema(
    {"outlier_columns": pa.list_(pa.string()), "outlier_reason": pa.string(), "outlier_details": pa.list_(_DETAIL)}
)
