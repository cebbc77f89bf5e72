"""The rows of a model's sample that a row is compared with."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.detector.axes import HOURS, NULLNESS, RANGES, VALUES, fill_codes
from oddduck.udfs.detector.levels import levels_of
from oddduck.udfs.detector.model import Model
from oddduck.udfs.explain.memo import Memo
from oddduck.udfs.explain.wording import Condition, Wording

Span = tuple[int, int, int]  # an axis, and its first and last code


class Row(NamedTuple):
    """A row to explain."""

    values: Sequence[float]
    levels: Sequence[float]
    codes: Sequence[int]
    is_sampled: bool  # the sample holds it, so it must not count among its own peers
    text: Callable[[int], str | None]  # a cell as the source writes it


class PeerGroups:
    def __init__(self, model: Model, wordings: Sequence[Wording]) -> None:
        self.model, self.wordings = model, wordings
        self.axes: list[tuple[int, int, int, int]] = model.parts.axes.tolist()
        self.codes = np.empty((len(self.axes), model.sample.shape[1]), np.uint32)
        fill_codes(model.parts.axes, model.parts.edges, model.sample, self.codes)
        self.has_nulls: list[bool] = np.any(np.isnan(model.sample), axis=1).tolist()
        self._hashes = np.sort(row_hashes(model.sample, 0))
        self._bounds, self._conditions = Memo(self._find_bounds), Memo(self._write_condition)
        self._ordered = Memo[int, Floats](lambda column: np.sort(model.sample[column]))

    @cached_property
    def levels(self) -> Floats:
        return levels_of(self.model.parts.scales, self.model.sample)

    def holds(self, values: Floats) -> list[bool]:
        hashes = row_hashes(values, 0)
        return (self._hashes.take(self._hashes.searchsorted(hashes), mode="clip") == hashes).tolist()

    def members(self, spans: Sequence[Span], present: Sequence[int] = ()) -> Ints | slice:
        """The sample's rows that lie in all the spans and have a value in the `present` columns."""
        tests = [self.codes[axis] - np.uint32(first) <= last - first for axis, first, last in spans]
        tests += [~np.isnan(self.model.sample[column]) for column in present if self.has_nulls[column]]
        return np.flatnonzero(reduce(np.logical_and, tests)) if tests else slice(None)

    def column_of(self, axis: int) -> int:
        return self.axes[axis][1]

    def value_of(self, axis: int, code: int) -> float:
        """On an axis of values."""
        return float(self.model.parts.edges[self.axes[axis][3] + code])

    def bounds(self, span: Span, row: Row) -> tuple[float, float]:
        """Short bounds that hold the row and exactly the sample's rows in a span of ranges."""
        low, high = self._bounds[span]
        column = self.column_of(span[0])
        value = self.wordings[column].exact(row.values[column])
        return min(low, value), max(high, value)

    def condition(self, span: Span, row: Row) -> Condition:
        is_ranged = self.axes[span[0]][0] == RANGES
        return self._conditions[span, self.bounds(span, row) if is_ranged else None]

    def _find_bounds(self, span: Span) -> tuple[float, float]:
        axis, first, last = span
        _, column, size, first_edge = self.axes[axis]
        ordered, edges = self._ordered[column], self.model.parts.edges[first_edge:]
        start = min(int(np.searchsorted(ordered, edges[first])), len(ordered) - 1)
        stop = int(np.searchsorted(ordered, edges[last + 1], "right" if last + 1 == size else "left"))
        below = float(ordered[start - 1]) if start else -np.inf
        above = float(ordered[stop]) if last + 1 < size and stop < len(ordered) else np.inf
        rounded_out = self.wordings[column].rounded_out
        return rounded_out(float(ordered[start]), below), rounded_out(float(ordered[stop - 1]), above)

    def _write_condition(self, key: tuple[Span, tuple[float, float] | None]) -> Condition:
        (axis, code, _), bounds = key
        kind, wording = self.axes[axis][0], self.wordings[self.column_of(axis)]
        if bounds:
            return wording.between(*bounds)
        if kind == VALUES:
            return wording.equal(self.value_of(axis, code))
        if kind == NULLNESS:
            return wording.nullness(bool(code))
        return wording.hour(code) if kind == HOURS else wording.weekday(code)
