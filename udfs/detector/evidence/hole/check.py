"""Judges and describes rows by the cell that they fall in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.detector.check import Cells, Check, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.axes import Labels, Ranges
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import Condition, spoken_list
from oddduck.udfs.detector.counts import Counts, KeyIndex, keys_of
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Row, Rows

NAME = "hole"


@dataclass(frozen=True, eq=False)
class Listed:
    """An axis with a class for each of some labels."""

    feature: Feature
    codes: Floats

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(keys_of([self.codes]))

    def classes(self, rows: Rows) -> Floats:
        def compute() -> Floats:
            places = self._index.places(keys_of([rows.values[self.feature.index]]))
            return np.where(places < 0, np.nan, places)

        return rows.memo(self, compute)


def size_of(axis: Ranges | Listed) -> int:
    return len(axis.edges) - 1 if isinstance(axis, Ranges) else len(axis.codes)


def cells_of(axes: Sequence[Ranges | Listed], rows: Rows) -> Ints:
    """Each row's cell in the flattened table; one past the last for a row that lacks a value."""
    cells = np.zeros(rows.count)
    for axis in axes:
        cells *= size_of(axis)
        cells += axis.classes(rows)
    return np.fmin(cells, math.prod(map(size_of, axes))).astype(np.int64)


def table_of(counts: Counts, axes: Sequence[Ranges | Listed]) -> Ints:
    shape = [size_of(axis) for axis in axes]
    return counts.of(np.arange(math.prod(shape), dtype=np.uint64)).reshape(shape)


@dataclass(frozen=True, eq=False)
class Hole(Check):
    """A check for rows in nearly empty cubes. Each array has an entry for each cell of the table that the axes span."""

    axes: tuple[Ranges | Listed, ...]
    scores: Floats
    cubes: Ints  # [cell..., axis, first or last class] of the emptiest cube around it
    counts: Ints  # of unflagged rows

    evidence = NAME
    precedence = Precedence.CONTEXT

    def __post_init__(self) -> None:
        shape = tuple(map(size_of, self.axes))
        is_shaped = len(shape) > 1 and self.scores.shape == self.counts.shape == shape
        if not is_shaped or self.cubes.shape != (*shape, len(shape), 2) or np.isnan(self.scores).any():
            raise ValueError("a hole's table does not match its axes")
        if self.cubes.min() < 0 or (self.cubes.max(axis=-1) >= shape).any():
            raise ValueError("a hole's cubes lie outside its table")

    @property
    def reads(self) -> Sequence[Feature]:
        return [axis.feature for axis in self.axes]

    def judge(self, rows: Rows) -> Hits:
        cells = rows.memo(self, lambda: cells_of(self.axes, rows))
        scores = np.append(self.scores, 0)[cells]
        found = np.flatnonzero(scores > 0)
        return Hits(found, scores[found], (cells[found],))

    def new_tally(self) -> Counts:
        return Counts()

    def tally(self, rows: Rows, is_flagged: Bools, tally: Counts) -> None:
        tally.add(rows.memo(self, lambda: cells_of(self.axes, rows))[~is_flagged].view(np.uint64))

    def tallied(self, tally: Counts) -> Self:
        return replace(self, counts=table_of(tally, self.axes))

    def cells(self, hit: Hit) -> Cells:
        return Cells(self.reads)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        names = spoken_list([each.name for each in self.reads])
        return Finding(f"{NAME}: {names}", f"{names} have values that hardly ever come together")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        assert cell
        row, place = hit.row, self.reads.index(cell)
        cube = self.cubes.reshape(-1, len(self.axes), 2)[hit.facts[0]].tolist()
        conditions = [_condition(axis, row, *ends) for axis, ends in zip(self.axes, cube, strict=True)]
        own = conditions.pop(place)
        slices = [slice(first, last + 1) for first, last in cube]
        is_counted = not (row.is_new or row.is_flagged)
        matching = int(self.counts[tuple(slices)].sum()) - is_counted
        peers = int(self.counts[(*slices[:place], slice(None), *slices[place + 1 :])].sum()) - is_counted
        among = row.peer_group(*conditions, *(each.presence for each in self.reads))
        few = f"only {matching:,}" if matching else "none"
        text = f"{row.says(cell)}; {few} of {row.peers(peers, among)} {'have' if matching > 1 else 'has'} {own.words}"
        axis, (first, last) = self.axes[place], cube[place]
        low, high = (axis.edges.item(first), axis.edges.item(last + 1)) if isinstance(axis, Ranges) else (None, None)
        return Clause(text, f"not {own.words}", among.sql, peers, low, high, matching)


def _condition(axis: Ranges | Listed, row: Row, first: int, last: int) -> Condition:
    return axis.spanning(first, last) if isinstance(axis, Ranges) else Labels(axis.feature).condition(row)
