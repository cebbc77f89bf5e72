"""Gives scored rows their reasons: the detector's, and those that only the table's model knows."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.columns.groups import distinct_keys
from oddduck.udfs.detector.features import UNSEEN
from oddduck.udfs.explain.findings import MOST_COLUMNS
from oddduck.udfs.explain.reasons import SCHEMA, explain
from oddduck.udfs.models.table_model import Encoded, GroupModel, TableModel
from oddduck.udfs.runtime.work import checkpoint
from oddduck.udfs.sqlgen.literals import group_predicate


def holds_novelty(model: TableModel, encoded: Encoded) -> Bools:
    """The rows with a group or a category that the training data did not have."""
    is_new = (encoded.groups == len(model.groups)) & encoded.has_value
    for each, values in zip(model.inputs, encoded.values, strict=True):
        if each.is_complete:
            is_new |= values == UNSEEN
    return is_new


def explained(model: TableModel, encoded: Encoded) -> pa.Table:
    """A row of explanations for each row of `encoded`."""
    return _Explainer(model, encoded).table()


class _Explainer:
    def __init__(self, model: TableModel, encoded: Encoded) -> None:
        self._model, self._encoded = model, encoded
        columns = list(encoded.batch.columns.values())
        self._texts = cache(lambda feature: columns[feature].texts().to_pylist())
        self._key_of, self._keys = distinct_keys(encoded.batch.keys, encoded.batch.rows)

    def table(self) -> pa.Table:
        encoded = self._encoded
        is_new = holds_novelty(self._model, encoded)
        parts = [(rows, self._by_detector(model, rows, is_new)) for model, rows in self._model.by_model(encoded)]
        infinite = np.flatnonzero(encoded.has_infinity)
        parts.append((infinite, pa.Table.from_pylist([self._infinity(row) for row in infinite.tolist()], SCHEMA)))
        place = np.full(encoded.batch.rows, -1)
        judged = np.concatenate([rows for rows, _ in parts])
        place[judged] = np.arange(len(judged))
        return pa.concat_tables([table for _, table in parts]).take(pa.array(place, mask=place < 0))

    def _group_of(self, row: int) -> str:
        return group_predicate(self._model.per, self._keys[self._key_of[row]]) if self._model.per else ""

    def _by_detector(self, model: GroupModel, rows: Ints, is_new: Bools) -> pa.Table:
        checkpoint()
        values = model.localised(self._encoded.values.take(rows, axis=1), model.labels)
        group = "" if model is self._model.pooled else self._group_of(rows[0])
        table = explain(model.fitted, values, lambda feature, row: self._texts(feature)[rows[row]], group)
        if not is_new[rows].any():
            return table
        reasons = table["outlier_reason"].to_pylist()
        for index in np.flatnonzero(is_new[rows]):
            clauses = [reasons[index].removesuffix("."), *self._novelties(rows[index], reasons[index])]
            reasons[index] = "; ".join(clauses) + "."
        return table.set_column(1, "outlier_reason", pa.array(reasons, pa.string()))

    def _novelties(self, row: int, reason: str) -> list[str]:
        said = []
        if self._encoded.groups[row] == len(self._model.groups):
            said.append(f"the group {self._group_of(row)} is unseen in training, so all groups together judged the row")
        for feature, each in enumerate(self._model.inputs):
            if each.is_complete and self._encoded.values[feature, row] == UNSEEN:
                fact = f"{each.field.name} is '{self._texts(feature)[row]}'"
                if fact not in reason:
                    said.append(f"{fact}, which is unseen in training")
        return said[:MOST_COLUMNS]

    def _infinity(self, row: int) -> dict[str, Any]:
        values = self._encoded.values[:, row]
        features: Sequence[int] = np.flatnonzero(np.isinf(values))[:MOST_COLUMNS].tolist()
        cells = {
            self._model.inputs[each].field.name: "infinity" if values[each] > 0 else "-infinity" for each in features
        }
        return {
            "outlier_columns": list(cells),
            "outlier_reason": " and ".join(f"{name} is {value}" for name, value in cells.items()) + ".",
            "outlier_details": [
                {"column": name, "value": value, "expected": "a finite value"} for name, value in cells.items()
            ],
        }
