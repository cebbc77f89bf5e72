"""A run of source rows, cut down to the columns that a call may use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Ints
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.selection import Selection, declared_width, element_of, name_order
from oddduck.udfs.errors import OddduckError

MOST_FEATURES = 10_000


@dataclass
class Batch:
    first_row: int  # the position in the source of the first of these consecutive rows
    rows: int
    columns: dict[Field, Column]  # possible features, in name order, with arrays split into elements
    keys: list[Column]  # the `per` columns

    @property
    def nbytes(self) -> int:
        return sum(column.values.get_total_buffer_size() for column in (*self.columns.values(), *self.keys))

    def take(self, rows: Ints) -> "Batch":
        columns = {field: column.take(rows) for field, column in self.columns.items()}
        return Batch(self.first_row, len(rows), columns, [key.take(rows) for key in self.keys])


def joined(batches: Sequence[Batch]) -> Batch:
    columns = {field: concatenated([batch.columns[field] for batch in batches]) for field in batches[0].columns}
    keys = [concatenated(parts) for parts in zip(*(batch.keys for batch in batches), strict=True)]
    return Batch(batches[0].first_row, sum(batch.rows for batch in batches), columns, keys)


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

    def batch(self, arrays: dict[str, pa.Array], first_row: int, rows: int) -> Batch:
        columns = [column for field in self._candidates for column in self._split(field, arrays[field.column])]
        keys = [Column(field, _storage(arrays[field.column])) for field in self._selection.per]
        return Batch(first_row, rows, {column.field: column for column in columns}, keys)

    @property
    def needed(self) -> list[str]:
        return [field.column for field in (*self._candidates, *self._selection.per)]

    def _split(self, field: Field, values: pa.Array) -> Iterator[Column]:
        if field.kind not in (Kind.ARRAY, Kind.LIST):
            yield Column(field, _storage(values))
            return
        for index in range(declared_width(field) or self._list_width(field, values)):
            element = element_of(field, index + 1)
            if not self._selection.left_out(element):
                yield Column(element, pc.list_element(values, index))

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


def _storage(values: pa.Array) -> pa.Array:
    """Undo what DuckDB's Arrow settings change: extension types and string views."""
    if pa.types.is_struct(values.type):
        return pa.StructArray.from_arrays(
            [_storage(part) for part in values.flatten()], values.type.names, mask=values.is_null()
        )
    if isinstance(values, pa.ExtensionArray):
        is_boolean = values.type.extension_name == "arrow.bool8"
        return values.storage.cast(pa.bool_()) if is_boolean else values.storage
    if pa.types.is_null(values.type):
        return values.cast(pa.int32())
    return values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values
