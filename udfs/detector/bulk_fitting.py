"""Scales the coordinates of the bulk, draws its points, and calibrates the distances to them."""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Singles
from oddduck.udfs.detector.bulk import BULK, COORDINATE, LARGEST, TILE, distances_of, placed
from oddduck.udfs.detector.ragged import picked
from oddduck.udfs.detector.samples import sorted_rows
from oddduck.udfs.detector.tails import fit_tails
from oddduck.udfs.runtime.blas import product
from oddduck.udfs.runtime.work import each, spans

CALIBRATION_ROWS = 8192
_TRIAL_ROWS = 2048
_DRAW_ROWS = 32
_DRAWS = 16
_KEPT_SHARE = 0.85  # the oddest rows are never drawn
_TWINS = 0.995  # columns that correlate so strongly count once
_LOCALITY = 0.9  # at 2, distances would be wholly relative to the local density
_LABEL_SCALE = 0.6  # for each power of ten by which a label is rare
_FAR = 30.0  # spreads


class Bulks(NamedTuple):
    """Each is [group, ...]."""

    records: Array
    coordinates: Array
    points: Singles
    tails: Array


def fit_bulks(deviations: Floats, is_free: Bools, seed: int) -> Bulks:
    """`is_free` is [group, coordinate], and `deviations` has a row for each. The others are labels' rarities."""
    random, groups, is_free = np.random.default_rng(seed % 2**63), len(is_free), is_free.ravel()
    trial = np.ascontiguousarray(deviations[:, :_TRIAL_ROWS])
    coordinates, rows = np.zeros(len(trial), COORDINATE), trial.shape[1]
    coordinates["check"], coordinates["weight"] = np.arange(len(trial)), 1
    ordered, counts = sorted_rows(trial.copy())
    coordinates["centre"] = np.where(counts, picked(ordered, (counts - 1) // 2), 0)
    sizes = np.minimum(np.abs(trial - coordinates["centre"][:, None]), LARGEST)
    largest_usual = np.nan_to_num(np.sort(sizes)[:, -1 - rows // 200, None], nan=_FAR)
    overall = _mean_size(np.minimum(sizes, largest_usual + _FAR))  # one absurd value must not set the scale
    overall[overall < 1e-9] = 1
    coordinates["scale"] = np.where(is_free, 1 / overall, _LABEL_SCALE)
    _count_twins_once(coordinates.reshape(groups, -1), placed(coordinates, trial))

    if rows >= _DRAW_ROWS:
        places = placed(coordinates, trial)
        first = _measured(coordinates, places, _drawn(places, groups, 8, random))
        kept = np.sort(np.argsort(first.astype(np.float32), kind="stable")[:, : int(_KEPT_SHARE * rows)])
        kept = kept.repeat(len(trial) // groups, axis=0)
        trial, sizes = (np.ascontiguousarray(picked(table, kept)) for table in (trial, sizes))
        coordinates["scale"] = np.where(is_free, 2 / (_mean_size(sizes) + overall / 4), _LABEL_SCALE)
    points = _drawn(placed(coordinates, trial), groups, _DRAW_ROWS, random)
    _weigh_by_density(coordinates, points)

    records, distances = _records(points), np.sort(_measured(coordinates, placed(coordinates, deviations), points))
    rows = distances.shape[1]
    offsets = distances[:, 9 * rows // 10] / 10 + 0.01
    logs = np.log(distances + offsets[:, None])
    centres = logs[:, (rows - 1) // 2]
    spreads = logs[:, 7 * (rows - 1) // 8] - centres
    spreads = np.where(spreads > 1e-6, np.maximum(spreads, max(0.01, 2 / rows)), 1)
    records["offset"], records["centre"], records["spread"] = offsets, centres, spreads
    tails = fit_tails((logs - centres[:, None]) / spreads[:, None], np.zeros(groups))
    return Bulks(records, coordinates.reshape(groups, -1), points, tails[:, 0])


def _mean_size(sizes: Floats) -> Floats:
    return np.fmax(sizes, 0).sum(axis=1) / np.maximum(np.count_nonzero(sizes == sizes, axis=1), 1)


def _filled(places: Singles, groups: int) -> Singles:
    """[group, coordinate, row], with the centre in place of NULL."""
    return np.where(places == places, places, 0).reshape(groups, len(places) // groups, places.shape[1])


def _count_twins_once(coordinates: Array, places: Singles) -> None:
    groups, width = coordinates.shape
    coordinates["twin"] = np.arange(width)
    if places.shape[1] >= _DRAW_ROWS and width > 1:
        places = _filled(places[:, :1024], groups).clip(-5, 5)
        places -= places.mean(axis=2, keepdims=True)
        places /= np.linalg.norm(places, axis=2, keepdims=True) + np.float32(1e-9)
        is_twin = (np.abs(product(places, places.mT)) > _TWINS) | np.eye(width, dtype=bool)
        coordinates["twin"], coordinates["weight"] = is_twin.argmax(axis=2), is_twin.sum(axis=2) ** -0.5


def _drawn(places: Singles, groups: int, size: int, random: np.random.Generator) -> Singles:
    """[group, draw, drawn row, field]"""
    places = _filled(places, groups)
    _, width, rows = places.shape
    size = min(size, max(rows // 3, 2), rows)
    draws = min(_DRAWS * _DRAW_ROWS, 3 * rows) // size
    per_shuffle = rows // size * size
    order = np.concatenate([random.permutation(rows)[:per_shuffle] for _ in range(draws * size // per_shuffle + 1)])
    # A row that stands once in the sample must not be its own neighbour.
    is_single = _stands_once((places * np.sqrt(np.arange(2.0, 2 + width))[:, None]).sum(axis=1)) & (rows > 1)
    points = np.ones((groups, rows, width + 2), np.float32)
    points[..., :width], points[..., width] = places.mT, (np.square(places).sum(axis=1) + 1) * is_single
    return points.take(order[: draws * size].reshape(draws, size), axis=1)


def _stands_once(keys: Floats) -> Bools:
    order, is_single = np.argsort(keys), np.empty(keys.shape, bool)
    differs = np.diff(picked(keys, order), prepend=np.nan, append=np.nan) != 0
    np.put_along_axis(is_single, order, differs[:, :-1] & differs[:, 1:], axis=1)
    return is_single


def _weigh_by_density(coordinates: Array, points: Singles) -> None:
    """A distance counts for less near a point that is itself far from the others."""
    by_row = points.reshape(len(points), -1, points.shape[3])
    distances = _measured(coordinates, by_row[..., :-2].mT.reshape(len(coordinates), by_row.shape[1]), points)
    by_row[..., -1] = (distances / (distances.mean(axis=1, keepdims=True) + 1e-9) + 0.05) ** -_LOCALITY


def _records(points: Singles) -> Array:
    records = np.zeros(len(points), BULK)
    records["draws"], records["draw_rows"] = points.shape[1:3]
    return records


def _measured(coordinates: Array, places: Singles, points: Singles) -> Floats:
    """[group, row]"""
    records = _records(points)

    def measure(span: tuple[int, int]) -> Floats:
        return distances_of(records, coordinates, np.ascontiguousarray(places[:, slice(*span)]), points.ravel())[:, 0]

    return np.hstack(each(measure, spans(places.shape[1], TILE * max((1 << 11) // (len(places) + 1), 2))))
