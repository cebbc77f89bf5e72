"""Applies a model to rows with a given schema, a chunk at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from oddduck.udfs.bridge.schemas import SCORED
from oddduck.udfs.columns.batch import Batch, Batcher
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import declared_width, element_of, folded, select
from oddduck.udfs.errors import OddduckError, suggestion
from oddduck.udfs.explain.details import EXPLANATION
from oddduck.udfs.explain.reasons import Explainers
from oddduck.udfs.models.explanations import explained, holds_novelty
from oddduck.udfs.models.table_model import Encoded, TableModel

_MAGNITUDES = {Kind.INTEGER, Kind.NUMBER}


class Scorer:
    """Safe to call from several threads."""

    def __init__(self, model: TableModel, schema: Sequence[Field]) -> None:
        self.model = model
        by_name = {folded(field.column): field for field in schema}
        self._fields = [_counterpart(each.field, by_name, each.vocabulary is None) for each in model.inputs]
        per = [_counterpart(field, by_name, is_measured=False).name for field in model.per]
        names = [field.name for field in self._fields]
        self._batcher = Batcher(select(schema, names or None, None, per))
        self._explainers = Explainers(model.detectors)

    def encode(self, batch: Batch) -> Encoded:
        """The batch may hold more columns than the model uses."""
        for field in self._fields:
            if field not in batch.columns:
                raise OddduckError(f"The model needs '{field.name}', but the lists in that column are shorter.")
        columns = {field: batch.columns[field] for field in self._fields}
        return self.model.encode(Batch(batch.positions, columns, batch.keys))

    def read(self, rows: pa.StructArray) -> Encoded:
        return self.encode(self._batcher.read(rows))

    def explained(self, encoded: Encoded) -> pa.Table:
        return explained(self.model, self._explainers, encoded)

    def __call__(self, rows: pa.StructArray) -> pa.StructArray:
        """The columns that score_outliers adds."""
        encoded = self.read(rows)
        scores = self.model.score(encoded)
        is_outlier = self.model.flags(scores, encoded.groups)
        has_reason = is_outlier | holds_novelty(self.model, encoded)
        if has_reason.any():
            table = self.explained(self.encode(encoded.batch.take(np.flatnonzero(has_reason))))
            table = table.take(pa.array(np.cumsum(has_reason) - 1, mask=~has_reason))
            columns, reason, details = (column.combine_chunks() for column in table.columns)
        else:
            columns, reason, details = (pa.nulls(len(rows), field.type) for field in EXPLANATION)
        return pa.StructArray.from_arrays(
            [pa.array(scores, mask=np.isnan(scores)), columns, pa.array(is_outlier), reason, details],
            SCORED.names,
        )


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
