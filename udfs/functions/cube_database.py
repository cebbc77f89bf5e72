"""search_cubes: the search of sparse_cubes over ranges and counts that a database works out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints
from oddduck.udfs.bridge.schemas import CUBES
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.groups import Key, places_in_groups
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.cubes.ranges import first_slots, ranges_of
from oddduck.udfs.cubes.search import find_cubes
from oddduck.udfs.functions.cube_counter import InDatabase
from oddduck.udfs.functions.cube_options import CubeOptions
from oddduck.udfs.functions.sparse_cubes import cube_table
from oddduck.udfs.sqlgen import cube_queries
from oddduck.udfs.sqlgen.database import Database, fetch, fetchable, fetched_texts, store
from oddduck.udfs.sqlgen.literals import key_subject
from oddduck.udfs.sqlgen.rules import RuleWriter
from oddduck.udfs.sqlgen.subjects import Subject
from oddduck.udfs.sqlgen.survey import chosen_subjects

_RESULT_BYTES = 1 << 33  # the most that the cubes found may take up in this process


@dataclass(frozen=True)
class Found:
    rows: pa.Table  # the columns of sparse_cubes
    per: Sequence[Field]  # its first columns, which may have come as text and need a cast to these types


def search_database(database: Database, options: CubeOptions) -> Found:
    selection = options.selection(database.schema())
    shown = [each for each in selection.schema if each in selection.per and folded(each.column) not in CUBES.names[1:]]
    if subjects := chosen_subjects(database, selection):
        table = _Table(database, subjects, selection.per, options.ranges)
        cubes = find_cubes(InDatabase(database, table.ranges, table.store_codes), options.request(_RESULT_BYTES))
        rows = cube_table(cubes, table.rule_writer(), np.arange(len(table.ranges.judged)), options.dialect)
        keys = [table.keys[selection.per.index(field)].take(rows["member"]) for field in shown]
    else:
        rows, keys = CUBES.empty_table(), [pa.array([], pa.string())] * len(shown)
    names = [field.column for field in shown] + CUBES.names[1:]
    return Found(pa.table(keys + rows.columns[1:], names=names), shown)


class _Table:
    """A table's groups and ranges."""

    def __init__(self, database: Database, subjects: Sequence[Subject], per: Sequence[Field], tiles: int) -> None:
        self._database, self._subjects, self._per = database, subjects, per
        self._key_fields = [key_subject(field)[1] for field in per]
        values = cube_queries.values(database.table, subjects, per, database.dialect)
        infinite = {
            index: test
            for index, subject in enumerate(subjects)
            if (test := cube_queries.is_infinite(subject, index, database.dialect))
        }
        stored = store(database, cube_queries.groups(values, len(per), len(subjects), infinite))
        keys = [f"{fetchable(f'k{index}', field)} AS k{index}" for index, field in enumerate(self._key_fields)]
        listed = ", ".join([*keys, "judged", *(f"infinite{index}" for index in infinite)])
        groups = fetch(database, f"SELECT g, {listed} FROM {stored} ORDER BY g ASC")
        self.keys = [groups[f"k{index}"].combine_chunks() for index in range(len(per))]
        self._holds_infinity = np.zeros((len(subjects), len(groups)), bool)
        for index in infinite:
            self._holds_infinity[index] = groups[f"infinite{index}"].to_numpy() > 0
        tests = [test for index, test in infinite.items() if self._holds_infinity[index].any()]
        self._rows = cube_queries.finite_rows(values, stored, len(per), tests)
        self._cut(groups["judged"].to_numpy(), tiles)

    def _cut(self, judged: Ints, tiles: int) -> None:
        first_slot = first_slots(judged, tiles)
        depths = np.zeros((len(self._subjects), first_slot[-1]), np.int64)
        self._lines = np.full_like(depths, -1)  # where each slot stands in its column's bounds
        self._bounds = []
        for index, subject in enumerate(self._subjects):
            query = cube_queries.ranges(self._rows, index, subject.typed, tiles, bool(self._per))
            bounds = fetch(self._database, query)
            groups = bounds["g"].to_numpy()
            slots = first_slot[groups] + places_in_groups(groups)
            depths[index, slots], self._lines[index, slots] = bounds["depth"].to_numpy(), np.arange(len(bounds))
            self._bounds.append(bounds)
        self.ranges = ranges_of(first_slot, depths, judged)

    def store_codes(self) -> str:
        counts, first_slot = self.ranges.counts, self.ranges.first_slot[:-1]
        most = counts.max(axis=1).tolist()
        fields = {index: subject.typed for index, subject in enumerate(self._subjects) if most[index] > 1}
        highs = {"g": pa.array(np.arange(len(first_slot)))}
        for index in fields:
            for code in range(most[index]):
                lines = self._lines[index].take(first_slot + code, mode="clip")
                highs[f"h{index}_{code}"] = self._bounds[index]["high"].take(
                    pa.array(lines, mask=code >= counts[index])
                )
        uploaded = self._database.upload("highs", pa.table(highs))
        return store(self._database, cube_queries.coded(self._rows, uploaded, fields, most))

    def rule_writer(self) -> RuleWriter:
        def ends(index: int, slots: Ints) -> tuple[pa.Array, pa.Array]:
            bounds, field = self._bounds[index].take(self._lines[index, slots]), self._subjects[index].typed
            low, high = (fetched_texts(bounds[name].combine_chunks(), field) for name in ("low", "high"))
            return low, high

        texts = [fetched_texts(*each).to_pylist() for each in zip(self.keys, self._key_fields, strict=True)]
        keys: list[Key] = list(zip(*texts, strict=True)) or [()]
        return RuleWriter(self._subjects, self.ranges.first_slot, ends, self._holds_infinity, self._per, keys)
