"""The rows as rounded points, in which the search rules candidates out quickly.

Points are centred, scaled and perhaps rotated. A distance between two of them is within `Rounding`
of the true one, and whatever that leaves in doubt is measured again on the source's values.
"""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.matrix import Matrix
from oddduck.udfs.columns.scaling import Scaling
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.runtime.blas import one_thread, product
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.simd import item
from oddduck.udfs.runtime.work import each, spans

# The largest coordinate, whose square leaves room for the sum; the least distance that underflow spares; and epsilon.
_SINGLE, _DOUBLE = (2.0**50, 2.0**-58, 2.0**-23), (2.0**503, 2.0**-525, 2.0**-52)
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


class Frame(NamedTuple):
    """Maps the rows of a matrix to points."""

    values: Floats
    starts: Ints
    features: Ints  # those that vary in some group
    half_centres: Floats  # [group, feature], as is the next
    root_scales: Floats  # applied twice, since the whole factor may lie beyond the range of a double
    units: Floats  # for each group, the true distance of `extent`
    extent: float
    rounding: Rounding
    is_single: bool  # in precision
    axes: Floats = np.empty((0, 0))  # to which the points are rotated, if any


def frame_of(matrix: Matrix, scaled: Scaling, is_single: bool) -> Frame:
    with np.errstate(over="ignore"):
        half_ranges = np.minimum(scaled.half_range, _LARGEST / 2)
        ranges_in_units = half_ranges / scaled.half_unit
    units = ranges_in_units.max(axis=1)
    if np.isinf(units).any():
        raise OddduckError("A column's range is over 1e308 times its spread. Use scale => 'standard' or 'minmax'.")
    units[units == 0] = 1
    extent, floor, epsilon = _SINGLE if is_single else _DOUBLE
    reaches = ranges_in_units / units[:, None] * extent  # of a value one whole range from the centre
    roots = np.sqrt(reaches) / np.sqrt(np.where(scaled.half_range > 0, half_ranges, 1.0))
    features = np.flatnonzero(ranges_in_units.any(axis=0)) if ranges_in_units.any() else np.zeros(1, np.int64)
    rounding = Rounding(floor, 4 * epsilon, 2 * (len(features) + 8) * epsilon)
    return Frame(matrix.values, matrix.starts, features, scaled.centre / 2, roots, units, extent, rounding, is_single)


def points_of(frame: Frame, rows: Ints) -> Array:
    """A [row, coordinate] matrix for `rows`, which are in order of group."""
    points = np.empty((len(rows), len(frame.features)), np.float32 if frame.is_single else np.float64)

    def fill(span: tuple[int, int]) -> None:
        target, chosen = points[slice(*span)], rows[slice(*span)]
        if frame.axes.size:
            unrotated = np.empty(target.shape)
            _place(frame, chosen, 0, unrotated)
            target[:] = product(unrotated, frame.axes)
        else:
            _place(frame, chosen, np.searchsorted(frame.starts, chosen[0], "right") - 1, target)

    each(fill, spans(len(rows), max(64, _VALUES_AT_ONCE // len(frame.features))))
    return points


@one_thread()
def along_principal_axes(frame: Frame, rows: Ints, readily: bool) -> Frame:
    """Rotate the frame of a single group to its principal axes, if boxes then fit the rows much more tightly."""
    most_ties, most_side = _TO_ROTATE_READILY if readily else _TO_ROTATE
    sample = points_of(frame._replace(is_single=False), rows[:: -(-len(rows) // _ROWS_FOR_AXES)].copy())
    if np.mean(sample[1:] == sample[:-1]) > most_ties:  # the gaps between values prune better
        return frame
    sample -= sample.mean(axis=0)
    covariance = sample.T @ sample
    variances = np.diag(covariance) + 1
    _, log_volume = np.linalg.slogdet(covariance + np.diag(variances / 100))
    if (log_volume - np.log(variances).sum()) / len(variances) > 2 * np.log(most_side):
        return frame
    return frame._replace(axes=np.ascontiguousarray(np.linalg.eigh(covariance)[1][:, ::-1]))


@bare_kernel
def _place(frame: Frame, rows: Ints, group: int, points: Array) -> None:
    """Centre and scale some rows, the first of which is in `group`."""
    values, starts, features, half_centres, root_scales = frame[:5]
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
