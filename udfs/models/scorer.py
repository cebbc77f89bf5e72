"""Applies a stored model to rows with a given schema."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools
from oddduck.udfs.bridge.schemas import EXPLANATION, SCORED
from oddduck.udfs.columns.batch import Batch, Batcher
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.roles import UNUSED_ROLES
from oddduck.udfs.columns.selection import declared_width, element_of, folded, select
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.decide.gate import Gate
from oddduck.udfs.errors import OddduckError, suggestion
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.explanations import explanation_columns, reasons_of, severity_names
from oddduck.udfs.models.retyping import retyped, with_readings
from oddduck.udfs.models.table_model import Judged, TableModel

_MAGNITUDES = {Kind.INTEGER, Kind.NUMBER}


class Scorer:
    """Scores chunks of rows by a stored model. It is safe to call from several threads."""

    def __init__(self, model: TableModel, schema: Sequence[Field], gate: Gate) -> None:
        by_name = {folded(field.column): field for field in schema}
        found = (by_name.get(folded(each.field.column), each.field) for each in model.readings)
        model = with_readings(model, list(map(retyped, model.readings, found)))
        self._fields = [_field_for(each, by_name) for each in model.readings]
        self.model = model.without({index for index, field in enumerate(self._fields) if field is None})
        self._gate = gate
        per = [_counterpart(field, by_name, is_measured=False).name for field in model.per]
        self.selection = select(schema, [field.name for field in self._fields if field] or None, None, per)
        self._batcher = Batcher(self.selection)

    def encode(self, batch: Batch) -> Encoded:
        for field in self._fields:
            if field and field not in batch.columns:
                raise OddduckError(f"The model needs '{field.name}', but the lists in that column are shorter.")
        return Encoded(batch, self.model.readings, self._fields)

    def __call__(self, rows: pa.StructArray) -> pa.StructArray:
        """Score some rows, and give the columns that score_outliers adds."""
        model, encoded = self.model, self.encode(self._batcher.read(rows))
        parts = model.judged(encoded)
        scores, _, severities, is_outlier = model.verdicts(encoded, parts, self._gate)
        is_null = np.isnan(scores)
        has_reason = is_outlier | self._holds_news(parts, len(rows)) & ~is_null
        if has_reason.any():
            columns, *words = explanation_columns(reasons_of(model, encoded, parts, has_reason, self._gate))
        else:
            columns, *words = _no_explanations(len(rows))
        added = pa.array(scores, mask=is_null), columns, pa.array(is_outlier), *words, severity_names(severities)
        return pa.StructArray.from_arrays(added, SCORED.names)

    def _holds_news(self, parts: Sequence[Judged], count: int) -> Bools:
        """The rows with a group or a label that training did not have."""
        is_new = np.zeros(count, bool)
        for part in parts:
            own = np.full(part.rows.count, self.model.grouping.is_pool(part.number))
            for check, hits in zip(part.detector.checks, part.hits, strict=True):
                if check.is_always_told:
                    own[hits.rows] = True
            is_new[part.chosen] = own
        return is_new


@lru_cache(maxsize=4)
def _no_explanations(rows: int) -> list[pa.Array]:
    return [pa.nulls(rows, field.type) for field in EXPLANATION]


def _field_for(reading: Reading, by_name: dict[str, Field]) -> Field | None:
    """Find a reading's field in new rows; None for a missing identifier or free text, whose checks then lapse."""
    try:
        return _counterpart(reading.field, by_name, not reading.is_hashed)
    except OddduckError:
        if reading.role not in UNUSED_ROLES:
            raise
        return None


def _counterpart(fitted: Field, by_name: dict[str, Field], is_measured: bool) -> Field:
    """The field of the new rows that stands for one of the model's."""
    found = by_name.get(folded(fitted.column))
    if found is None:
        nearest = suggestion(fitted.column, (field.column for field in by_name.values()))
        raise OddduckError(f"The model needs column '{fitted.column}', which these rows lack.{nearest}")
    if fitted.element is not None:
        if found.kind not in (Kind.ARRAY, Kind.LIST) or fitted.element > (declared_width(found) or fitted.element):
            raise OddduckError(f"The model needs '{fitted.name}', but column '{found.column}' is {found.sql_type}.")
        found = element_of(found, fitted.element)
    kinds = {fitted.kind, found.kind}
    if len(kinds) > 1 and not (is_measured and kinds == _MAGNITUDES):
        raise OddduckError(
            f"Column '{found.name}' is {found.sql_type}, but the model was fitted on {fitted.sql_type}. "
            "Cast it in a CTE, or fit the model again."
        )
    if not is_measured and found.collation != fitted.collation:
        raise OddduckError(
            f"Column '{found.name}' has the collation {found.collation}, but the model was fitted with "
            f"{fitted.collation}, so the same text could count as unseen. Give it that one with COLLATE in a CTE, "
            "or fit the model again."
        )
    return found
