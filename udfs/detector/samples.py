"""The samples as every search for checks sees them.

Samples of one size are fitted together, since a small one costs far more in calls than in arithmetic. They
stand side by side as one wide table, in which column c of group g is column g * width + c. No check reads
two groups, and a group's model does not depend on the others.
"""

from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.detector.axes import AXIS, SPARE_CODES, counts_of, fill_codes
from oddduck.udfs.detector.checks import CHECK, deviations_of
from oddduck.udfs.detector.cutting import fit_axes
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.detector.hints import hints_of
from oddduck.udfs.detector.levels import fit_scales, levels_of
from oddduck.udfs.detector.ragged import NONE, entries, padded, picked, starts_of
from oddduck.udfs.detector.readings import read
from oddduck.udfs.runtime.work import each, spans

# A check while it is being fitted.
_DRAFT = np.dtype(
    [
        *CHECK.descr,
        ("column", "i8"),  # the one that it is about
        ("cell_count", "i8"),
        ("spread", "f8"),  # of a magnitude, over all its peer groups
        ("step", "f8"),  # see `fit_tails`
        ("credit", "f8"),  # lessens the discount
    ]
)
_VALUES_PER_TASK = 1 << 17


class Samples:
    def __init__(self, features: Sequence[Feature], stack: Floats, is_whole: Bools) -> None:
        """`stack` is [group, feature, row]. A sample `is_whole` if it holds every row of its group."""
        self.groups, self.width, self.rows = stack.shape
        self.columns = self.groups * self.width
        self.is_whole = is_whole
        self.values = stack.reshape(self.columns, self.rows)
        self.hints = np.tile(hints_of(features), self.groups)
        self.ordered = self.values.copy()
        self.readings = np.concatenate(each(self._read, self.tasks(self.columns)))
        self.scales = fit_scales(self.readings, self.ordered)
        self.levels = levels_of(self.scales, self.values)
        self.axes, self.edges = fit_axes(self.hints, self.readings, self.ordered)
        self._axes = narrowed(self.axes, AXIS)
        self.codes = np.empty((len(self.axes), self.rows), np.uint32)
        each(
            lambda part: fill_codes(self._axes[part], self.edges, self.values, self.codes[part]),
            self.tasks(len(self.axes)),
        )
        self.centres, self.gains = np.empty(0), np.empty(0)  # the tables of all checks, kept or not

    def _read(self, columns: slice) -> Array:
        self.ordered[columns].sort()
        return read(self.hints[columns], self.ordered[columns])

    def tasks(self, count: int) -> list[slice]:
        """So many things that each read all rows, in parts for threads."""
        return [slice(*span) for span in spans(count, max(_VALUES_PER_TASK // self.rows, 1))]

    def group_of(self, records: Array) -> Ints:
        """Of checks or axes."""
        return records["column"] // self.width

    def listed(self, axes: Ints, most: int) -> Ints:
        """[group, place]: the first of these axes that each group has."""
        return padded(self.group_of(self.axes)[axes], axes, self.groups, most)

    def quantiles(self, columns: Ints, places: Ints) -> Floats:
        """The values at these places in the columns' order. A negative place counts from the last value."""
        return self.ordered[columns, places + self.readings["count"][columns] * (places < 0)]

    # Rows of the levels.

    def level_rows(self, columns: Ints) -> Ints:
        """Those on which the columns are judged."""
        return columns + self.columns * self.readings["is_heavy"][columns]

    def columns_of(self, level_rows: Ints) -> Ints:
        return np.where(level_rows < 2 * self.columns, level_rows % self.columns, NONE)

    def resolutions(self, level_rows: Ints) -> Floats:
        """The usual step between values, on each row's scale."""
        columns = level_rows % self.columns
        steps, knees, counts = (self.readings[name][columns] for name in ("resolution", "knee", "count"))
        bent = np.minimum(steps / np.maximum(np.abs(self.quantiles(columns, counts // 2)), knees), 1.0)
        return np.where(level_rows == columns, steps * self.scales["factor"][columns], bent)

    def stretches(self, level_rows: Ints) -> Floats:
        """The mean logarithm of the units per level, which makes spreads on both scales comparable."""
        columns = level_rows % self.columns
        counts, knees = (self.readings[name][columns, None] for name in ("count", "knee"))
        places = np.arange(64) * (counts // 64 + 1)
        logs = np.log(np.maximum(np.abs(self.ordered[columns[:, None], places % self.rows]), knees))
        bent = np.where(places < counts, logs, 0).sum(axis=1) / (places < counts).sum(axis=1)
        return np.where(level_rows == columns, -np.log(self.scales["factor"][columns]), bent)

    def widths(self, level_rows: Ints) -> Floats:
        """Roughly the spread of each whole column."""
        ordered, counts = sorted_rows(self.levels[level_rows, :1024])
        return np.where(counts, picked(ordered, 9 * counts // 10) - picked(ordered, counts // 10), 0) / 2

    # Checks.

    def drafted(self, kind: int, columns: Ints, targets: Ints | int = 0) -> Array:
        """Checks without terms, axes or tables."""
        checks = np.zeros(len(columns), _DRAFT)
        checks["kind"], checks["column"], checks["target"] = kind, columns, targets
        checks["factors"] = 2 * self.columns
        return checks

    def tabled(self, checks: Array, *axes: Ints) -> Array:
        """Copies with these axes and new tables, whose centres are 0 and whose gains are 1."""
        checks = checks.copy()
        checks["axis_count"], checks["cell_count"] = len(axes), 1
        for place, axis in enumerate(axes):
            checks["axes"][:, place] = axis
            checks["cell_count"] *= self.axes["size"][axis] + SPARE_CODES
        starts = starts_of(checks["cell_count"])
        checks["first_cell"] = len(self.gains) + starts[:-1]
        self.centres = np.concatenate((self.centres, np.zeros(starts[-1])))
        self.gains = np.concatenate((self.gains, np.ones(starts[-1])))
        return checks

    def counts(self, axes: Ints) -> Ints:
        return counts_of(self.codes, self.axes["size"], axes)

    def deviations(self, checks: Array, most_rows: int = 1 << 62) -> Floats:
        rows = min(self.rows, most_rows)
        return deviations_of(
            narrowed(checks, CHECK), self.centres, self.gains, self._axes, self.levels, self.codes, rows
        )


def table_cells(checks: Array) -> tuple[Ints, Ints]:
    """For every cell of these checks' tables: its check, and its index among the centres and gains."""
    return entries(checks["first_cell"], checks["cell_count"])


def joined(*checks: Array) -> Array:
    return np.concatenate([part.view(f"V{_DRAFT.itemsize}") for part in checks]).view(_DRAFT)


def narrowed(drafts: Array, dtype: np.dtype[np.void]) -> Array:
    """Without the fields that only the fit needs, which come last."""
    return drafts.view(np.uint8).reshape(len(drafts), drafts.itemsize)[:, : dtype.itemsize].copy().view(dtype)[:, 0]


def sorted_rows(table: Floats) -> tuple[Floats, Ints]:
    """The table with each row sorted in place, NaN last; and how many numbers each holds."""
    table.sort()
    return table, np.count_nonzero(table == table, axis=-1)
