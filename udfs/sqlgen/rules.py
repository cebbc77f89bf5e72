"""Writes each cube as a predicate that selects exactly its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.groups import Key
from oddduck.udfs.cubes.search import Cubes
from oddduck.udfs.runtime.work import each
from oddduck.udfs.sqlgen.dialects import translated
from oddduck.udfs.sqlgen.literals import group_predicates, joined, literals
from oddduck.udfs.sqlgen.subjects import Subject

_WORTH_THREADS = 5000  # cubes


@dataclass(frozen=True)
class RuleWriter:
    subjects: Sequence[Subject]
    first_slot: Ints
    ends: Callable[[int, Ints], tuple[pa.Array, pa.Array]]  # the lows and highs of a column's slots, as text
    holds_infinity: Bools  # [column, group]
    per: Sequence[Field]
    keys: Sequence[Key]

    def rules(self, cubes: Cubes, dialect: str) -> pa.Array:
        if not len(cubes.groups):
            return pa.array([], pa.large_string())
        parts = self._range_parts(cubes, dialect) + self._finite_parts(cubes, dialect)
        if self.per:
            parts.insert(0, group_predicates(self.per, self.keys, dialect).take(cubes.groups))
        return joined(*parts, separator=" AND ")

    def _range_parts(self, cubes: Cubes, dialect: str) -> list[pa.Array]:
        """A part for each position. Each range is written once, however many cubes use it."""
        is_padding, slots = cubes.columns < 0, self.first_slot[cubes.groups, None] + cubes.ranges
        is_used = np.zeros((len(self.subjects), self.first_slot[-1]), bool)
        is_used[cubes.columns[~is_padding], slots[~is_padding]] = True

        def write(column: int) -> pa.Array:
            subject = self.subjects[column]
            low, high = (
                literals(subject.typed, texts, dialect) for texts in self.ends(column, np.flatnonzero(is_used[column]))
            )
            return joined(f"{translated(subject.sql(dialect), dialect)} BETWEEN ", low, " AND ", high)

        used = np.flatnonzero(is_used.any(axis=1)).tolist()
        written = pa.concat_arrays(each(write, used) if len(slots) > _WORTH_THREADS else list(map(write, used)))
        places = (np.cumsum(is_used).reshape(is_used.shape) - 1)[cubes.columns, slots]
        return [written.take(pa.array(place, mask=mask)) for place, mask in zip(places.T, is_padding.T, strict=True)]

    def _finite_parts(self, cubes: Cubes, dialect: str) -> list[pa.Array]:
        """A row with an infinity is in no cube, even if the infinity lies in some other column."""
        parts = []
        for column in np.flatnonzero(self.holds_infinity.any(axis=1)).tolist():
            subject = self.subjects[column]
            if (texts := subject.infinities(dialect)) is None:
                continue
            infinities = ", ".join(literals(subject.typed, pa.array(texts, pa.large_string()), dialect).to_pylist())
            sql = translated(subject.sql(dialect), dialect)
            is_needed = self.holds_infinity[column, cubes.groups] & (cubes.columns != column).all(axis=1)
            parts.append(pc.if_else(is_needed, f"({sql} IS NULL OR {sql} NOT IN ({infinities}))", None))
        return parts
