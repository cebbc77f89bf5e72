"""A run of source rows, cut down to the columns that a call may use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Array, Ints, Words
from oddduck.udfs.columns.arrival import arrived
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.selection import Selection, declared_width, element_of, name_order
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.runtime.work import spans

MOST_FEATURES = 10_000
_ROWS_TRANSPOSED_AT_ONCE = 256  # so that they stay in the cache


@dataclass
class Batch:
    positions: Ints  # each row's place in the source, from 0, in any order
    columns: dict[Field, Column]  # possible features, in name order, with arrays split into elements
    keys: list[Column]  # the `per` columns

    @property
    def rows(self) -> int:
        return len(self.positions)

    @property
    def nbytes(self) -> int:
        columns = (*self.columns.values(), *self.keys)
        return self.positions.nbytes + sum(column.values.get_total_buffer_size() for column in columns)

    def take(self, rows: Ints) -> "Batch":
        indices = pa.array(rows)
        columns = {field: column.take(indices) for field, column in self.columns.items()}
        return Batch(self.positions[rows], columns, [key.take(indices) for key in self.keys])

    def fingerprints(self) -> Words:
        """A hash of each row's exact values."""
        from oddduck.udfs.columns.fingerprints import fingerprints  # brings Numba, which start-up does without

        return fingerprints([*self.columns.values(), *self.keys], self.rows)


def joined(batches: Sequence[Batch]) -> Batch:
    columns = {field: concatenated([batch.columns[field] for batch in batches]) for field in batches[0].columns}
    keys = [concatenated(parts) for parts in zip(*(batch.keys for batch in batches), strict=True)]
    return Batch(np.concatenate([batch.positions for batch in batches]), columns, keys)


def concatenated(parts: Sequence[Column]) -> Column:
    return Column(parts[0].field, pa.concat_arrays([part.values for part in parts]))


class Batcher:
    """Turns Arrow data into batches that all have the same fields."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._candidates = sorted(
            (field for field in selection.schema if not selection.left_out(field)), key=name_order
        )
        self._list_widths: dict[Field, int] = {}
        self._elements: dict[Field, list[Field]] = {}
        self.width = sum(selection.width(field) for field in self._candidates)
        _check_width(self.width)
        self.needed = [field.column for field in (*self._candidates, *selection.per)]

    def batch(self, arrays: Mapping[str, pa.Array], positions: Ints) -> Batch:
        columns: dict[Field, Column] = {}
        for field in self._candidates:
            if field.kind in (Kind.ARRAY, Kind.LIST):
                columns |= self._split(field, arrays[field.column])
            else:
                columns[field] = arrived(field, arrays[field.column])
        return Batch(positions, columns, [arrived(field, arrays[field.column]) for field in self._selection.per])

    def read(self, chunk: pa.StructArray) -> Batch:
        """A chunk that stands alone: its positions count from its own first row."""
        return self.batch({name: chunk.field(name) for name in self.needed}, np.arange(len(chunk)))

    def _split(self, field: Field, values: pa.Array) -> dict[Field, Column]:
        width = declared_width(field) or self._list_width(field, values)
        if field not in self._elements:
            elements = (element_of(field, index + 1) for index in range(width))
            self._elements[field] = [each for each in elements if not self._selection.left_out(each)]
        wanted = self._elements[field]
        matrix = _transposed(values, width) if 2 * len(wanted) > width else None
        columns = {}
        for element in wanted:
            index = (element.element or 0) - 1
            part = pc.list_element(values, index) if matrix is None else pa.array(matrix[index])
            columns[element] = arrived(element, part)
        return columns

    def _list_width(self, field: Field, values: pa.Array) -> int:
        lengths = pc.unique(pc.list_value_length(values)).drop_null().to_pylist() or [0]
        width = self._list_widths.setdefault(field, lengths[0])
        _check_width(width)
        if width == 0 or (lengths != [width] and values.null_count < len(values)):
            raise OddduckError(
                f"The lists in column '{field.column}' are empty or differ in length, so their elements "
                "cannot be compared. Cast it to a fixed-size array such as FLOAT[3], or leave it out."
            )
        return width


def _transposed(lists: pa.Array, width: int) -> Array | None:
    """As [element, row], which is many times quicker than Arrow's list_element; None unless all are plain numbers."""
    numbers = lists.flatten()
    is_plain = pa.types.is_floating(numbers.type) or pa.types.is_integer(numbers.type)
    if not is_plain or lists.null_count or numbers.null_count:
        return None
    if not pa.types.is_fixed_size_list(lists.type) and pc.unique(pc.list_value_length(lists)).to_pylist() != [width]:
        return None
    by_row = numbers.to_numpy().reshape(len(lists), width)
    matrix = np.empty((width, len(lists)), by_row.dtype)
    for start, stop in spans(len(lists), _ROWS_TRANSPOSED_AT_ONCE):
        matrix[:, start:stop] = by_row[start:stop].T
    return matrix


def _check_width(features: int) -> None:
    if features > MOST_FEATURES:
        raise OddduckError(
            f"The source has {features:,} columns and array elements, and the limit is {MOST_FEATURES:,}. "
            "Choose some with columns or exclude."
        )
