"""Reads the summaries that `sql/periods` makes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.selection import Selection, folded
from oddduck.udfs.series.ragged import Ragged


def numbers(structs: pa.Array | pa.ChunkedArray, *path: str) -> Floats:
    """A field of each struct, with NaN for NULL."""
    return pc.struct_field(structs, list(path)).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def parts_of(summaries: pa.Array | pa.ChunkedArray) -> pa.Table:
    """A column for each part of the summaries: `rows`, `of_COLUMN` and `different_COLUMN`."""
    parts = pa.Table.from_struct_array(summaries)
    return parts.rename_columns([folded(name.removeprefix("__oddduck_part_")) for name in parts.column_names])


@dataclass(frozen=True)
class Summaries:
    """Those of some periods, group by group; or those of an old table and a new one, as one group."""

    parts: pa.Table  # as they were sent
    places: Ints  # of the summaries among those
    groups: Ragged
    selection: Selection
    is_pair: bool = False

    @classmethod
    def of_pair(cls, old: pa.Table, new: pa.Table, selection: Selection) -> Self:
        """Of the columns that both have. A retyped one keeps what both of its types give."""
        parts = {}
        for name in set(old.column_names) & set(new.column_names):
            kind = old[name].type
            if kind != new[name].type:
                kind = pa.struct([each for each in kind if each.name in new[name].type.names])
            parts[name] = pa.chunked_array([*old[name].cast(kind).chunks, *new[name].cast(kind).chunks])
        return cls(pa.table(parts), np.arange(2), Ragged.of_lengths(np.array([2])), selection, is_pair=True)

    @cached_property
    def rows(self) -> Floats:
        return numbers(self.parts["rows"], "present")[self.places]

    def part(self, prefix: str, field: Field) -> pa.ChunkedArray | None:
        place = self.parts.schema.get_field_index(f"{prefix}_{folded(field.column)}")
        return None if place < 0 else self.parts[place]

    def columns(self) -> Iterator[tuple[Field, pa.ChunkedArray]]:
        """The watched columns by name, each with what is kept of it, as it was sent."""
        for field in sorted(self.selection.schema, key=lambda field: field.name):
            if (part := self.part("of", field)) is not None:
                yield field, part

    def usual(self, values: Floats) -> Floats:
        """For each summary, the median of its group; or the old table's value."""
        return np.repeat(values[0], 2) if self.is_pair else self.groups.each(self.groups.quantile(values, 0.5))


def sampled(part: pa.ChunkedArray, at: Ints, name: str = "sample") -> pa.Array:
    """The sampled values of some summaries, end to end. Those of all columns come from the same rows."""
    lists = pc.struct_field(part, name)
    return pa.concat_arrays([lists.slice(place, 1).combine_chunks().flatten() for place in at.tolist()])
