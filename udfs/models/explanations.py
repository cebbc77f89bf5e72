"""Gives scored rows their reasons: the detector's, and those that only the table's model knows."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools
from oddduck.udfs.columns.groups import by_group, distinct_keys
from oddduck.udfs.detector.features import UNSEEN
from oddduck.udfs.explain.details import EXPLANATION
from oddduck.udfs.explain.findings import MOST_COLUMNS
from oddduck.udfs.explain.reasons import Explainers, Explanation
from oddduck.udfs.models.table_model import Encoded, TableModel
from oddduck.udfs.sqlgen.literals import group_predicates


def holds_novelty(model: TableModel, encoded: Encoded) -> Bools:
    """The rows with a group or a category that the training data did not have."""
    is_new = (encoded.groups == len(model.keys)) & encoded.has_value
    for each, values in zip(model.inputs, encoded.values, strict=True):
        if each.is_complete:
            is_new |= values == UNSEEN
    return is_new


def explained(model: TableModel, explainers: Explainers, encoded: Encoded) -> pa.Table:
    """A row of explanations for each row of `encoded`."""
    said = _Explaining(model, explainers, encoded).all_rows()
    return pa.table([[each and each[place] for each in said] for place in range(len(EXPLANATION))], schema=EXPLANATION)


class _Explaining:
    def __init__(self, model: TableModel, explainers: Explainers, encoded: Encoded) -> None:
        self._model, self._explainers, self._encoded = model, explainers, encoded
        columns = list(encoded.batch.columns.values())
        self._texts = cache(lambda feature: columns[feature].texts().to_pylist())
        self._key_of, keys = distinct_keys(encoded.batch.keys, encoded.batch.rows)
        self._predicates = group_predicates(model.per, keys).to_pylist() if model.per else [""]

    def all_rows(self) -> list[Explanation | None]:
        model, encoded = self._model, self._encoded
        said: dict[int, Explanation] = {}
        order, starts = by_group(model.judges(encoded), len(model.detectors) + 1)
        for number in np.flatnonzero(np.diff(starts[:-1])).tolist():
            rows = order[starts[number] : starts[number + 1]].tolist()
            said.update(zip(rows, self._by_detector(number, rows), strict=True))
        for row in said.keys() & np.flatnonzero(holds_novelty(model, encoded)).tolist():
            clauses = [said[row].reason.removesuffix("."), *self._novelties(row, said[row].reason)]
            said[row] = said[row]._replace(reason="; ".join(clauses) + ".")
        said |= {row: self._infinity(row) for row in np.flatnonzero(encoded.has_infinity).tolist()}
        return [said.get(row) for row in range(encoded.batch.rows)]

    def _group_of(self, row: int) -> str:
        return self._predicates[self._key_of[row]]

    def _by_detector(self, number: int, rows: list[int]) -> Iterator[Explanation]:
        group = self._group_of(rows[0]) if number < len(self._model.keys) else ""
        values = self._encoded.values.take(rows, axis=1)
        return self._explainers.of(number, group).explain(values, lambda at, feature: self._texts(feature)[rows[at]])

    def _novelties(self, row: int, reason: str) -> list[str]:
        said = []
        if self._encoded.groups[row] == len(self._model.keys):
            said.append(f"the group {self._group_of(row)} is unseen in training, so all groups together judged the row")
        for feature, each in enumerate(self._model.inputs):
            if each.is_complete and self._encoded.values[feature, row] == UNSEEN:
                fact = f"{each.field.name} is '{self._texts(feature)[row]}'"
                if fact not in reason:
                    said.append(f"{fact}, which is unseen in training")
        return said[:MOST_COLUMNS]

    def _infinity(self, row: int) -> Explanation:
        values = self._encoded.values[:, row]
        features: Sequence[int] = np.flatnonzero(np.isinf(values))[:MOST_COLUMNS].tolist()
        cells = {
            self._model.inputs[each].field.name: "infinity" if values[each] > 0 else "-infinity" for each in features
        }
        return Explanation(
            list(cells),
            " and ".join(f"{name} is {value}" for name, value in cells.items()) + ".",
            [{"column": name, "value": value, "expected": "a finite value"} for name, value in cells.items()],
        )
