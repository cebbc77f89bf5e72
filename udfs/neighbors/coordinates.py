"""The rows as rounded points, in which the search rules candidates out quickly.

Points are centred, scaled and perhaps rotated. A distance between two of them is within `Rounding`
of the true one, and whatever that leaves in doubt is measured again on the source's values.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.scaling import Scaling
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.runtime.blas import one_thread, product
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.simd import item
from oddduck.udfs.runtime.work import each, spans

# The largest coordinate, whose square leaves room for the sum; and the least distance that underflow spares.
_EXTENT = {np.float32: (2.0**50, 2.0**-58), np.float64: (2.0**503, 2.0**-525)}
_VALUES_AT_ONCE = 1 << 17
_ROWS_PLACED_AT_ONCE = 256
_ROWS_FOR_AXES = 512
# To rotate, at most this share of values tie, and a box around the rows shrinks to this share of its mean side.
_TO_ROTATE, _TO_ROTATE_READILY = (0.2, 0.45), (0.35, 0.9)
_LARGEST = float(np.finfo(np.float64).max)


class Rounding(NamedTuple):
    """The distance d from point q is off by less than floor + of_norm * |q| + of_distance * d / 4."""

    floor: float
    of_norm: float
    of_distance: float


@dataclass(frozen=True)
class Frame:
    """Maps values to coordinates."""

    dtype: Any
    features: Ints  # those that vary in some group
    half_centres: Floats  # [group, feature], as is the next
    root_scales: Floats  # applied twice, since the whole factor may lie beyond the range of a double
    units: Floats  # for each group, the true distance of `extent`
    axes: Floats | None = None

    @property
    def extent(self) -> float:
        return _EXTENT[self.dtype][0]

    @property
    def rounding(self) -> Rounding:
        epsilon = float(np.finfo(self.dtype).eps)
        return Rounding(_EXTENT[self.dtype][1], 4 * epsilon, 2 * (len(self.features) + 8) * epsilon)

    def points(self, values: Floats, starts: Ints, rows: Ints) -> Array:
        """A [row, coordinate] matrix for `rows`, which are in order of group."""
        points = np.empty((len(rows), len(self.features)), self.dtype)

        def fill(span: tuple[int, int]) -> None:
            target, chosen = points[slice(*span)], rows[slice(*span)]
            if self.axes is None:
                self._place(values, chosen, starts, target)
            else:
                target[:] = product(self._unrotated(values, chosen, starts), self.axes)

        each(fill, spans(len(rows), max(64, _VALUES_AT_ONCE // len(self.features))))
        return points

    @one_thread()
    def along_principal_axes(self, values: Floats, rows: Ints, starts: Ints, readily: bool) -> "Frame":
        """Rotated to the principal axes, if the boxes then fit the rows much more tightly."""
        most_ties, most_side = _TO_ROTATE_READILY if readily else _TO_ROTATE
        sample = self._unrotated(values, rows[:: -(-len(rows) // _ROWS_FOR_AXES)], starts)
        if np.mean(sample[1:] == sample[:-1]) > most_ties:  # the gaps between values prune better
            return self
        sample -= sample.mean(axis=0)
        covariance = sample.T @ sample
        variances = np.diag(covariance) + 1
        _, log_volume = np.linalg.slogdet(covariance + np.diag(variances / 100))
        if (log_volume - np.log(variances).sum()) / len(variances) > 2 * np.log(most_side):
            return self
        return replace(self, axes=np.ascontiguousarray(np.linalg.eigh(covariance)[1][:, ::-1]))

    def _unrotated(self, values: Floats, rows: Ints, starts: Ints) -> Floats:
        points = np.empty((len(rows), len(self.features)))
        self._place(values, rows, starts, points)
        return points

    def _place(self, values: Floats, rows: Ints, starts: Ints, points: Array) -> None:
        group = int(np.searchsorted(starts, rows[0], "right")) - 1
        _place(values, rows, starts, group, self.features, self.half_centres, self.root_scales, points)


def frame(scaled: Scaling, dtype: Any) -> Frame:
    with np.errstate(over="ignore"):
        half_ranges = np.minimum(scaled.half_range, _LARGEST / 2)
        ranges_in_units = half_ranges / scaled.half_unit
    units = ranges_in_units.max(axis=1)
    if np.isinf(units).any():
        raise OddduckError("A column's range is over 1e308 times its spread. Use scale => 'standard' or 'minmax'.")
    units[units == 0] = 1
    reaches = ranges_in_units / units[:, None] * _EXTENT[dtype][0]  # of a value one whole range from the centre
    varying = np.flatnonzero(ranges_in_units.any(axis=0))
    return Frame(
        dtype,
        varying if len(varying) else np.zeros(1, np.int64),
        scaled.centre / 2,
        np.sqrt(reaches) / np.sqrt(np.where(scaled.half_range > 0, half_ranges, 1.0)),
        units,
    )


@bare_kernel
def _place(
    values: Floats,
    rows: Ints,
    starts: Ints,
    group: int,
    features: Ints,
    half_centres: Floats,
    root_scales: Floats,
    points: Array,
) -> None:
    first = 0
    while first < len(rows):
        while rows[first] >= starts[group + 1]:
            group += 1
        end = first + 1  # a few rows of one group at a time, so that their points stay in the cache
        while end < min(len(rows), first + _ROWS_PLACED_AT_ONCE) and rows[end] < starts[group + 1]:
            end += 1
        for axis in range(len(features)):
            feature = features[axis]
            column = values[feature]
            half_centre, root = half_centres[group, feature], root_scales[group, feature]
            for index in range(first, end):
                points[np.uintp(index), axis] = (0.5 * item(column, item(rows, index)) - half_centre) * root * root
        first = end
