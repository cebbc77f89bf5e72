"""How far a row lies from the others over all columns together.

The distance is to the nearest of a few sample rows, averaged over several such draws. Small draws seldom hold
a rare row, so a cluster of outliers cannot vouch for itself. This orders the rows that no check objects to.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Singles
from oddduck.udfs.detector.tails import fit_tails, surprise
from oddduck.udfs.neighbors.lanes import to_points
from oddduck.udfs.neighbors.metrics import EUCLIDEAN
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.quads import four, store_four
from oddduck.udfs.runtime.simd import item, multiply_add, splat
from oddduck.udfs.runtime.work import each, spans

COORDINATE = np.dtype([("check", "i8"), ("centre", "f8"), ("scale", "f8"), ("weight", "f8"), ("twin", "i8")])
DRAW = 32  # rows
_DRAWS = 16
_TILE = 64  # rows: four vectors
_KEPT_SHARE = 0.85  # the oddest rows are never drawn
_TRIAL_ROWS = 2048
_CALIBRATION_ROWS = 8192
_TWINS = 0.995  # columns that correlate so strongly count once
_SOFTENING = 0.25  # beyond about 1 / this many spreads, a coordinate grows as its square root
_LOCALITY = 0.9  # at 2, distances would be wholly relative to the local density
_LABEL_SCALE = 0.6  # for each power of ten by which a label is rare
_FAR = 30.0  # spreads
_LARGEST = 1e12
_RANK_WEIGHT = 0.9  # a check's surprise counts for more than the same surprise here
_MEDIAN_SURPRISE = 0.3
_CROWD = 3.0


@dataclass(frozen=True)
class Bulk:
    coordinates: Array
    points: Singles  # [draw, row, field]: the coordinates, a square that stands in for 0, and a weight
    calibration: Floats  # a distance d deviates by (log(d + offset) - centre) / spread
    tails: Array

    def distances(self, deviations: Floats) -> Floats:
        """[distance, share of the largest coordinate in the row's length; row]"""
        found = np.empty((2, deviations.shape[1]))
        _measure(placed(self.coordinates, deviations), self.coordinates["weight"].copy(), self.points, found)
        return found

    def surprises(self, deviations: Floats) -> Floats:
        found = self.distances(deviations)
        _calibrate(self.calibration, self.tails, found)
        return found[0]


def placed(coordinates: Array, deviations: Floats) -> Singles:
    """[coordinate, row], NaN where the row has no value."""
    places = np.empty((len(coordinates), deviations.shape[1]), np.float32)
    _place(coordinates, deviations, places)
    return places


def fit_bulk(deviations: Floats, checks: Sequence[int], is_free: Sequence[bool], seed: int) -> Bulk:
    """`deviations` are those of `checks`. A coordinate that is not free is a label's rarity."""
    random = np.random.default_rng(seed % 2**63)
    deviations = np.ascontiguousarray(deviations[:, :_CALIBRATION_ROWS])
    trial = np.ascontiguousarray(deviations[:, :_TRIAL_ROWS])
    coordinates = np.zeros(len(checks), COORDINATE)
    coordinates["check"], coordinates["weight"] = np.arange(len(checks)), 1
    ordered, counts = np.sort(trial, axis=1), (trial == trial).sum(axis=1)
    coordinates["centre"] = np.nan_to_num(ordered[np.arange(len(checks)), np.maximum(counts - 1, 0) // 2])
    sizes = np.minimum(np.abs(trial - coordinates["centre"][:, None]), _LARGEST)
    largest_usual = np.nan_to_num(np.sort(sizes)[:, -1 - sizes.shape[1] // 200, None], nan=_FAR)
    overall = _mean_size(np.minimum(sizes, largest_usual + _FAR))  # one absurd value must not set the scale
    overall[overall < 1e-9] = 1
    coordinates["scale"] = np.where(is_free, 1 / overall, _LABEL_SCALE)
    _count_twins_once(coordinates, trial)

    kept = np.arange(trial.shape[1])
    if len(kept) >= DRAW:
        first = _measured(coordinates, _drawn(coordinates, trial, 8, random), trial)
        kept = np.sort(np.argsort(first.astype(np.float32), kind="stable")[: int(_KEPT_SHARE * len(kept))])
        coordinates["scale"] = np.where(is_free, 2 / (_mean_size(sizes[:, kept]) + overall / 4), _LABEL_SCALE)
    points = _drawn(coordinates, trial.take(kept, axis=1), DRAW, random)
    _weigh_by_density(points)

    distances = np.sort(_measured(coordinates, points, deviations))
    offset = distances[9 * len(distances) // 10] / 10 + 0.01
    logs = np.log(distances + offset)
    centre = logs[(len(logs) - 1) // 2]
    spread = logs[7 * (len(logs) - 1) // 8] - centre
    spread = max(spread, 0.01, 2 / len(logs)) if spread > 1e-6 else 1.0
    tails = fit_tails((logs[None] - centre) / spread, np.zeros(1))
    coordinates["check"] = checks
    return Bulk(coordinates, points, np.array([offset, centre, spread]), tails)


def _mean_size(sizes: Floats) -> Floats:
    is_present = sizes == sizes
    return np.where(is_present, sizes, 0).sum(axis=1) / np.maximum(is_present.sum(axis=1), 1)


def _count_twins_once(coordinates: Array, deviations: Floats) -> None:
    coordinates["twin"] = np.arange(len(coordinates))
    if deviations.shape[1] >= DRAW and len(coordinates) > 1:
        places = np.nan_to_num(placed(coordinates, deviations)[:, :1024]).clip(-5, 5)
        places -= places.mean(axis=1, keepdims=True)
        places /= np.linalg.norm(places, axis=1, keepdims=True) + np.float32(1e-9)
        is_twin = (np.abs(places @ places.T) > _TWINS) | np.eye(len(places), dtype=bool)
        coordinates["twin"], coordinates["weight"] = is_twin.argmax(axis=1), is_twin.sum(axis=1) ** -0.5


def _drawn(coordinates: Array, deviations: Floats, size: int, random: np.random.Generator) -> Singles:
    places = np.ascontiguousarray(np.nan_to_num(placed(coordinates, deviations)).T)
    rows = len(places)
    size = min(size, max(rows // 3, 2), rows)
    draws = min(_DRAWS * DRAW, 3 * rows) // size
    per_shuffle = rows // size * size
    order = np.concatenate([random.permutation(rows)[:per_shuffle] for _ in range(draws * size // per_shuffle + 1)])
    # A row that stands once in the sample must not be its own neighbour.
    _, copy_of, copies = np.unique(
        (places * np.sqrt(np.arange(2.0, 2 + places.shape[1]))).sum(axis=1), False, True, True
    )
    stand_ins = (np.square(places).sum(axis=1) + 1) * (copies[copy_of] == 1) * (rows > 1)
    return np.column_stack((places, stand_ins, np.ones(rows))).astype(np.float32)[
        order[: draws * size].reshape(draws, size)
    ]


def _weigh_by_density(points: Singles) -> None:
    """A distance counts for less near a point that is itself far from the others."""
    found = np.empty((2, points.shape[0] * points.shape[1]))
    _measure(
        np.ascontiguousarray(points[:, :, :-2].reshape(found.shape[1], points.shape[2] - 2).T),
        np.ones(points.shape[2]),
        points,
        found,
    )
    loneliness = found[0] / (found[0].mean() + 1e-9) + 0.05
    points[:, :, -1] = (loneliness**-_LOCALITY).reshape(points.shape[:2])


def _measured(coordinates: Array, points: Singles, deviations: Floats) -> Floats:
    bulk = Bulk(coordinates, points, np.empty(0), np.empty(0))
    parts = spans(deviations.shape[1], max(_TILE, (1 << 17) // (len(coordinates) + 1)))
    return np.concatenate(each(lambda span: bulk.distances(deviations[:, slice(*span)].copy())[0], parts))


@kernel
def _place(coordinates: Array, deviations: Floats, places: Singles) -> None:
    for index in range(len(coordinates)):
        coordinate, place = coordinates[index], places[index]
        deviation = deviations[coordinate["check"]]
        centre, scale, weight = coordinate["centre"], coordinate["scale"], np.float32(coordinate["weight"])
        for row in range(len(place)):
            far = (deviation[row] - centre) * scale
            near = np.float32(_LARGEST if far > _LARGEST else (-_LARGEST if far < -_LARGEST else far))
            place[row] = weight * near / np.sqrt(np.float32(1) + np.float32(_SOFTENING) * abs(near))


@kernel
def _measure(places: Singles, weights: Floats, points: Singles, found: Floats) -> None:
    """Rows lie across the lanes, so each gets the same arithmetic wherever it stands."""
    draws, width = len(points), len(places)
    tile, nearest = np.zeros((width, _TILE), np.float32), np.empty(_TILE, np.float32)
    totals, largest, lengths = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    for start in range(0, places.shape[1], _TILE):
        rows, has_nulls = min(_TILE, places.shape[1] - start), False
        for index in range(width):
            source, target = places[index][start:], tile[index]
            for row in range(_TILE):
                target[row] = source[row] if row < rows else 0.0
            for row in range(_TILE):
                has_nulls |= target[row] != target[row]
        for row in range(_TILE):
            totals[row], largest[row], lengths[row] = 0.0, 0.0, 1e-9
        for draw in range(draws):
            if has_nulls:  # as a constant, so that each case gets a loop of its own
                _nearest_drawn(True, tile, points[draw], nearest)
            else:
                _nearest_drawn(False, tile, points[draw], nearest)
            for row in range(_TILE):
                totals[row] += np.sqrt(nearest[row])
        for index in range(width):
            twins = 1 / weights[index] ** 2
            for row in range(_TILE):
                square = tile[index, row] * tile[index, row]
                lengths[row] += square if square > 0 else 0.0
                largest[row] = twins * square if twins * square > largest[row] else largest[row]
        for row in range(rows):
            found[0, start + row], found[1, start + row] = totals[row] / draws, largest[row] / lengths[row]


@bare_subroutine
def _nearest_drawn(has_nulls: bool, tile: Singles, drawn: Singles, nearest: Singles) -> None:
    """For each row of a tile, its least weighted squared distance to a drawn row, measured two at a time."""
    width, zero, huge = len(tile), splat(np.float32(0)), splat(np.float32(1e30))
    best = (huge, huge, huge, huge)
    for member in range(0, len(drawn), 2):
        one, two = member * (width + 2), min(member + 1, len(drawn) - 1) * (width + 2)
        first = second = (zero, zero, zero, zero)
        for index in range(width):
            rows = four(tile, index * _TILE)
            first = to_points(EUCLIDEAN, has_nulls, first, rows, splat(item(drawn, one + index)), zero)
            second = to_points(EUCLIDEAN, has_nulls, second, rows, splat(item(drawn, two + index)), zero)
        best = _nearer(_nearer(best, first, drawn, one + width), second, drawn, two + width)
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
def _calibrate(calibration: Floats, tails: Array, found: Floats) -> None:
    tail = tails[0, 0]
    start, base = tail["knots"][0], tail["base"]
    decay = math.log(max(base / _MEDIAN_SURPRISE, 1.5)) / max(start, 1.0)
    for row in range(found.shape[1]):
        deviation = (math.log(found[0, row] + calibration[0]) - calibration[1]) / calibration[2]
        if deviation > start:
            ranked, excess = surprise(tail, deviation, _CROWD)
            # One far coordinate is for its own checks to judge.
            ranked += excess * min(max(1.5 - 2.5 * found[1, row], 0.0), 1.0) + math.log1p(deviation - start) / 100
        else:
            ranked = base * math.exp(max(decay * (deviation - start), -30.0))
        found[0, row] = _RANK_WEIGHT * ranked + 1e-6
