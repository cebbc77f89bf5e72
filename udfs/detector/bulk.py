"""How far a row lies from the others over all columns together.

The distance is to the nearest of a few sample rows, averaged over several such draws. Small draws seldom hold
a rare row, so a cluster of outliers cannot vouch for itself. This orders the rows that no check objects to.
"""

import math
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Singles
from oddduck.udfs.detector.tails import surprise
from oddduck.udfs.neighbors.lanes import to_points
from oddduck.udfs.neighbors.metrics import EUCLIDEAN
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.quads import four, store_four
from oddduck.udfs.runtime.simd import item, multiply_add, splat

COORDINATE = np.dtype([("check", "i8"), ("centre", "f8"), ("scale", "f8"), ("weight", "f8"), ("twin", "i8")])
# A distance d deviates by (log(d + offset) - centre) / spread.
BULK = np.dtype([("draws", "i8"), ("draw_rows", "i8"), ("offset", "f8"), ("centre", "f8"), ("spread", "f8")])
TILE = 64  # rows: four vectors
LARGEST = 1e12
_SOFTENING = 0.25  # beyond about 1 / this many spreads, a coordinate grows as its square root
_RANK_WEIGHT = 0.9  # a check's surprise counts for more than the same surprise here
_MEDIAN_SURPRISE = 0.3
_CROWD = 3.0


@kernel
def placed(coordinates: Array, deviations: Floats) -> Singles:
    """[coordinate, row], NaN where the row has no value."""
    places = np.empty((len(coordinates), deviations.shape[1]), np.float32)
    for index in range(len(coordinates)):
        coordinate, place = coordinates[index], places[index]
        deviation = deviations[coordinate["check"]]
        centre, scale, weight = coordinate["centre"], coordinate["scale"], np.float32(coordinate["weight"])
        for row in range(len(place)):
            far = (deviation[row] - centre) * scale
            near = np.float32(LARGEST if far > LARGEST else (-LARGEST if far < -LARGEST else far))
            place[row] = weight * near / np.sqrt(np.float32(1) + np.float32(_SOFTENING) * abs(near))
    return places


@kernel
def distances_of(bulks: Array, coordinates: Array, places: Singles, points: Singles) -> Floats:
    """[bulk, distance or the largest coordinate's share of the row's length, row], for bulks of one shape.

    `points` is flat [bulk, draw, drawn row, field]: the coordinates, a square that stands in for 0, and a weight.
    Rows lie across the lanes, so each gets the same arithmetic wherever it stands.
    """
    width, found = len(places) // len(bulks), np.empty((len(bulks), 2, places.shape[1]))
    tile, nearest, sums = np.empty((width, TILE), np.float32), np.empty(TILE, np.float32), np.empty((3, TILE))
    totals, largest, lengths = sums[0], sums[1], sums[2]
    for bulk in range(len(bulks)):
        draws, size = bulks[bulk]["draws"], bulks[bulk]["draw_rows"]
        for start in range(0, places.shape[1], TILE):
            rows, has_nulls = min(TILE, places.shape[1] - start), False
            for row in range(TILE):
                totals[row], largest[row], lengths[row] = 0.0, 0.0, 1e-9
            for index in range(width):
                source, target = places[bulk * width + index][start:], tile[index]
                twins = 1 / coordinates[bulk * width + index]["weight"] ** 2
                for row in range(TILE):
                    target[row] = source[row] if row < rows else 0.0
                for row in range(TILE):
                    square = target[row] * target[row]
                    has_nulls |= square != square
                    lengths[row] += square if square > 0 else 0.0
                    largest[row] = twins * square if twins * square > largest[row] else largest[row]
            for draw in range(bulk * draws, (bulk + 1) * draws):
                if has_nulls:  # as a constant, so that each case gets a loop of its own
                    _nearest_drawn(True, tile, points, draw * size, size, nearest)
                else:
                    _nearest_drawn(False, tile, points, draw * size, size, nearest)
                for row in range(TILE):
                    totals[row] += np.sqrt(nearest[row])
            for row in range(rows):
                found[bulk, 0, start + row] = totals[row] / draws
                found[bulk, 1, start + row] = largest[row] / lengths[row]
    return found


@bare_subroutine
def _nearest_drawn(has_nulls: bool, tile: Singles, drawn: Singles, first: int, count: int, nearest: Singles) -> None:
    """For each row of a tile, its least weighted squared distance to a drawn row, measured two at a time."""
    width, zero, huge = len(tile), splat(np.float32(0)), splat(np.float32(1e30))
    best = (huge, huge, huge, huge)
    for member in range(first, first + count, 2):
        one, two = member * (width + 2), min(member + 1, first + count - 1) * (width + 2)
        to_one = to_two = (zero, zero, zero, zero)
        for index in range(width):
            rows = four(tile, index * TILE)
            to_one = to_points(EUCLIDEAN, has_nulls, to_one, rows, splat(item(drawn, one + index)), zero)
            to_two = to_points(EUCLIDEAN, has_nulls, to_two, rows, splat(item(drawn, two + index)), zero)
        best = _nearer(_nearer(best, to_one, drawn, one + width), to_two, drawn, two + width)
    store_four(nearest, 0, best)


@bare_subroutine
def _nearer(best: Any, squares: Any, drawn: Singles, at: int) -> Any:
    """A square of 0 gives way to the drawn row's stand-in, which is at `at`, before its weight."""
    stand_in, weight, drop = splat(item(drawn, at)), splat(item(drawn, at + 1)), splat(np.float32(-1e30))
    return (
        min(best[0], weight * max(squares[0], multiply_add(squares[0], drop, stand_in))),
        min(best[1], weight * max(squares[1], multiply_add(squares[1], drop, stand_in))),
        min(best[2], weight * max(squares[2], multiply_add(squares[2], drop, stand_in))),
        min(best[3], weight * max(squares[3], multiply_add(squares[3], drop, stand_in))),
    )


@kernel
def surprises_of(bulk: Any, tail: Any, distances: Floats) -> Floats:
    start, base, surprises = tail["knots"][0], tail["base"], np.empty(distances.shape[1])
    decay = math.log(max(base / _MEDIAN_SURPRISE, 1.5)) / max(start, 1.0)
    for row in range(len(surprises)):
        deviation = (math.log(distances[0, row] + bulk["offset"]) - bulk["centre"]) / bulk["spread"]
        if deviation > start:
            ranked, excess = surprise(tail, deviation, _CROWD)
            # One far coordinate is for its own checks to judge.
            ranked += excess * min(max(1.5 - 2.5 * distances[1, row], 0.0), 1.0) + math.log1p(deviation - start) / 100
        else:
            ranked = base * math.exp(max(decay * (deviation - start), -30.0))
        surprises[row] = _RANK_WEIGHT * ranked + 1e-6
    return surprises
