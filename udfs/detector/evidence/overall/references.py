"""The distance from a row to the table's core, by way of reference points.

A reference point is the mean of five neighbouring rows. Its *remoteness* is its squared distance to the nearest
third of the points. A row's squared distance is the least, over the points, of the squared distance to one plus a
share of that one's remoteness. A cluster of anomalies has points of its own, but they are remote: it cannot vouch
for itself.
"""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Singles
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS
from oddduck.udfs.detector.evidence.overall.shapes import require_shape
from oddduck.udfs.detector.evidence.overall.tiles import TILE, fill_tile
from oddduck.udfs.neighbors.lanes import add_gaps
from oddduck.udfs.neighbors.metrics import EUCLIDEAN
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.simd import item, load_quad, splat_quad, store

_CORE_SHARE = 0.35  # a cluster with fewer of the rows than this is remote
_LAST_RESORT = 1e30
_LANDMARKS = 128  # remoteness is measured to this many points; more change no ranking


@dataclass(frozen=True, eq=False)
class References:
    points: Singles  # [point, column]
    penalties: Singles  # added to the squared distance to each

    def squared_distances(self, normal: Singles) -> Floats:
        """The squared distances of [column, row] normal scores to the core, each row's over the columns that it has."""
        return _nearest(self.points, self.penalties, normal)

    def require_columns(self, count: int) -> None:
        require_shape(self.points, np.float32, len(self.points), count)
        require_shape(self.penalties, np.float32, len(self.points))


def fit_references(sample: Singles, most: int, remoteness_weight: float) -> tuple[References, Ints]:
    """Fit reference points to [column, row] normal scores. Also return the point that each row went into, or -1."""
    filled = np.where(np.isnan(sample), np.float32(0), sample)  # a point has every coordinate; 0 is the median
    points, owners = _group_means(filled, min(most, sample.shape[1] // FEWEST_PEERS))
    squares = _squares_between(points, np.ascontiguousarray(points[:_LANDMARKS].T))
    remoteness = np.sort(squares)[:, int(_CORE_SHARE * squares.shape[1])]
    return References(points, np.float32(remoteness_weight) * (remoteness - remoteness.min())), owners


@bare_subroutine
def _add_squares(point: Singles, others: Singles, squares: Singles) -> None:
    for column in range(len(others)):
        coordinate, values = point[column], others[column]
        for other in range(len(values)):
            squares[other] += (values[other] - coordinate) * (values[other] - coordinate)


@kernel
def _squares_between(points: Singles, others: Singles) -> Singles:
    squares = np.zeros((len(points), others.shape[1]), np.float32)
    for point in range(len(points)):
        _add_squares(points[point], others, squares[point])
    return squares


@kernel
def _group_means(sample: Singles, count: int) -> tuple[Singles, Ints]:
    """Average each of the first rows' nearest free rows. Groups share none, or they could be solved for the rows."""
    columns, rows = sample.shape
    points, owners = np.zeros((count, columns), np.float32), np.empty(rows, np.int64)
    squares, members = np.empty(rows, np.float32), np.empty(FEWEST_PEERS, np.int64)
    for row in range(rows):
        owners[row] = -1
    for point in range(count):
        for row in range(rows):
            squares[row] = 0.0 if owners[row] < 0 else np.inf
        _add_squares(sample[:, point], sample, squares)
        squares[point] += _LAST_RESORT  # or an odd row would draw its own point towards it
        _find_least(squares, members)
        for member in members:
            owners[member] = point
            for column in range(columns):
                points[point, column] += sample[column, member] / FEWEST_PEERS
    return points, owners


@bare_subroutine
def _find_least(squares: Singles, least: Ints) -> None:
    """The places of the least squares, by insertion. The earlier of equals wins."""
    found, threshold = 0, np.float32(np.inf)
    for row in range(len(squares)):
        if squares[row] < threshold:
            found = min(found + 1, len(least))
            place = found - 1
            while place > 0 and squares[least[place - 1]] > squares[row]:
                least[place] = least[place - 1]
                place -= 1
            least[place] = row
            if found == len(least):
                threshold = squares[least[found - 1]]


@kernel
def _nearest(points: Singles, penalties: Singles, normal: Singles) -> Floats:
    columns, rows = normal.shape
    tile, least = np.zeros((columns, TILE), np.float32), np.zeros(TILE, np.float32)
    squares = np.empty(rows)
    for start in range(0, rows, TILE):
        if fill_tile(normal, start, tile):  # as a constant, so that each case gets a loop of its own
            _fill_least(True, points, penalties, tile, least)
        else:
            _fill_least(False, points, penalties, tile, least)
        for row in range(min(TILE, rows - start)):
            squares[start + row] = least[row]
    return squares


@bare_subroutine
def _fill_least(has_nulls: bool, points: Singles, penalties: Singles, tile: Singles, least: Singles) -> None:
    columns, zero = len(tile), splat_quad(np.float32(0))
    nearest = splat_quad(np.float32(np.inf))
    for point in range(len(points)):
        totals = splat_quad(item(penalties, point))
        for column in range(columns):
            gaps = load_quad(tile, column * TILE) - splat_quad(item(points, point * columns + column))
            totals = add_gaps(EUCLIDEAN, has_nulls, totals, gaps, zero)
        nearest = min(nearest, totals)
    store(least, 0, nearest)
