"""A run of source rows, cut down to the columns that a call may use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.columns.arrival import arrived
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.selection import Selection, declared_width, element_of, name_order
from oddduck.udfs.errors import OddduckError

MOST_FEATURES = 10_000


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


def in_source_order(batches: list[Batch]) -> list[Batch]:
    """The same rows, with their positions ascending from the first batch to the last."""
    positions = np.concatenate([np.empty(0, np.int64), *(batch.positions for batch in batches)])
    is_in_order = (positions[1:] > positions[:-1]).all()
    return batches if is_in_order else [joined(batches).take(np.argsort(positions))]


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
        _check_width(sum(selection.width(field) for field in self._candidates))

    def batch(self, arrays: Mapping[str, pa.Array], positions: Ints) -> Batch:
        columns = [column for field in self._candidates for column in self._split(field, arrays[field.column])]
        keys = [arrived(field, arrays[field.column]) for field in self._selection.per]
        return Batch(positions, {column.field: column for column in columns}, keys)

    def read(self, chunk: pa.StructArray) -> Batch:
        """A chunk that stands alone: its positions count from its own first row."""
        return self.batch({name: chunk.field(name) for name in self.needed}, np.arange(len(chunk)))

    @property
    def needed(self) -> list[str]:
        return [field.column for field in (*self._candidates, *self._selection.per)]

    def _split(self, field: Field, values: pa.Array) -> Iterator[Column]:
        if field.kind not in (Kind.ARRAY, Kind.LIST):
            yield arrived(field, values)
            return
        for index in range(declared_width(field) or self._list_width(field, values)):
            element = element_of(field, index + 1)
            if not self._selection.left_out(element):
                yield arrived(element, pc.list_element(values, index))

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


def _check_width(features: int) -> None:
    if features > MOST_FEATURES:
        raise OddduckError(
            f"The source has {features:,} columns and array elements, and the limit is {MOST_FEATURES:,}. "
            "Choose some with columns or exclude."
        )
