"""Keeps the exact order of types that a double cannot hold, so that a rule's BETWEEN selects the rows counted."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.evaluate import evaluated
from oddduck.udfs.profile.uses import Use
from oddduck.udfs.sqlgen.literals import sortable

_TICKS_PER_SECOND = {"TIMESTAMP_S": 1.0, "TIMESTAMP_MS": 1e3, "TIMESTAMP_NS": 1e9}


def ordered_numbers(use: Use, column: Column) -> Floats:
    """A feature's numbers or, where doubles could merge or misorder them, their exact ranks."""
    values = use.numbers(column)
    if pa.types.is_floating(column.values.type) or column.field.kind is Kind.TEXT:
        return values
    is_finite = np.isfinite(values)
    largest = max(values.max(where=is_finite, initial=0), -values.min(where=is_finite, initial=0))
    return np.where(is_finite, _ranks(column), values) if largest >= _exact_below(column.field) else values


def _exact_below(field: Field) -> float:
    if field.kind is Kind.INTERVAL or field.sql_type == "TIME WITH TIME ZONE":
        return 0.0
    if scale := re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", field.sql_type):
        return 2.0**50 / 10 ** int(scale[1])
    return 2.0**52 / (_TICKS_PER_SECOND.get(field.sql_type, 1e6) if field.kind is Kind.TIMESTAMP else 1.0)


def _ranks(column: Column) -> Floats:
    if not pa.types.is_struct(column.values.type):
        return pc.rank(column.values, tiebreaker="dense").to_numpy().astype(float)
    # These came as text, and only DuckDB knows the order that its BETWEEN will go by.
    texts, order = column.texts(), sortable(f"value::{column.field.sql_type}", column.field)
    distinct, ranks = evaluated(
        f"{{text: value, rank: dense_rank() OVER (ORDER BY {order})}}", texts.unique()
    ).flatten()
    return ranks.take(pc.index_in(texts, distinct.cast(texts.type))).to_numpy().astype(float)
