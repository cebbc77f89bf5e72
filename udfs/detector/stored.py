"""A model's parts as plain numeric arrays, and back. Kernels do not check bounds, so this file does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from oddduck.udfs.arrays import Array
from oddduck.udfs.detector import axes as axis_kinds
from oddduck.udfs.detector import bulk, checks
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.detector.levels import SCALE
from oddduck.udfs.detector.tails import TAIL

# Each part's type and dimensions. Records are stored as doubles, with one more dimension for their fields.
_PARTS: dict[str, tuple[np.dtype[Any], int]] = {
    "sample": (np.dtype("f8"), 2),
    "population": (np.dtype("i8"), 1),
    "scales": (SCALE, 1),
    "axes": (axis_kinds.AXIS, 1),
    "edges": (np.dtype("f8"), 1),
    "checks": (checks.CHECK, 1),
    "tables": (np.dtype("f8"), 2),
    "tails": (TAIL, 2),
    "bulk_coordinates": (bulk.COORDINATE, 1),
    "bulk_points": (np.dtype("f4"), 3),
    "bulk_calibration": (np.dtype("f8"), 1),
    "bulk_tails": (TAIL, 2),
}
_MOST_CELLS = 1 << 30


def flattened(parts: Mapping[str, Any]) -> dict[str, Array]:
    return {
        name: structured_to_unstructured(parts[name], np.dtype("f8"), copy=True) if dtype.names else parts[name]
        for name, (dtype, _) in _PARTS.items()
    }


def restored(features: Sequence[Feature], arrays: Mapping[str, Array]) -> dict[str, Array]:
    _require(set(arrays) == set(_PARTS), "list of parts")
    parts = {name: _typed(name, arrays[name]) for name in _PARTS}
    columns, rows = parts["sample"].shape
    _require(columns == len(features) == len(parts["scales"]) and rows > 0, "sample")
    _require(not np.isinf(parts["sample"]).any(), "sample")
    _require(parts["population"].shape == (1,) and parts["population"][0] >= rows, "population")
    scales = parts["scales"]
    _require((scales["factor"] > 0) & (scales["knee"] >= 0) & (scales["period"] >= 0), "scales")
    _check_axes(features, parts["axes"], len(parts["edges"]))
    _check_checks(parts["checks"], parts["axes"], parts["tables"], scales)
    _require(parts["tails"].shape == (len(parts["checks"]), 2) and parts["bulk_tails"].shape == (1, 2), "tails")
    is_tailed = np.isin(parts["checks"]["kind"], checks.TAILED)
    for tails in (parts["tails"][is_tailed], parts["bulk_tails"]):
        _require((tails["scale"] > 1e-3) & _within(tails["shape"], 1e-9, 10), "tails")
        _require(_within(tails["base"], 0, 20) & _within(tails["top"], tails["base"], 20), "tails")
        _require(np.diff(tails["knots"], prepend=0) >= 0, "tails")
    _check_bulk(parts)
    return parts


def _typed(name: str, array: Array) -> Array:
    dtype, dimensions = _PARTS[name]
    if not dtype.names:
        _require(array.dtype == dtype and array.ndim == dimensions, name)
        return np.array(array, order="C")
    _require(array.dtype == np.float64 and array.ndim == dimensions + 1, name)
    _require(array.shape[-1] == dtype.itemsize // 8 and np.isfinite(array).all(), name)
    with np.errstate(invalid="ignore"):  # an index that does not fit fails its range check
        return unstructured_to_structured(np.array(array, order="C"), dtype, copy=True)


def _check_axes(features: Sequence[Feature], axes: Array, edge_count: int) -> None:
    kind, size = axes["kind"], axes["size"]
    _require(_within(axes["column"], 0, len(features)) & _within(size, 0, _MOST_CELLS), "axes")
    label_counts = np.array([-1 if each.labels is None else len(each.labels) for each in features])
    sizes = {axis_kinds.NULLNESS: 2, axis_kinds.HOURS: 24, axis_kinds.WEEKDAYS: 7}
    is_sound = (kind == axis_kinds.LABELS) & (size == label_counts[axes["column"]])
    for fixed_kind, fixed_size in sizes.items():
        is_sound |= (kind == fixed_kind) & (size == fixed_size)
    has_edges = np.isin(kind, (axis_kinds.VALUES, axis_kinds.RANGES)) & (size > 0)
    is_sound |= has_edges & _within(axes["first_edge"], 0, edge_count - size + (kind == axis_kinds.VALUES))
    _require(is_sound, "axes")


def _check_checks(records: Array, axes: Array, tables: Array, scales: Array) -> None:
    kind = records["kind"]
    _require(len(records) > 0 and len(axes) > 0 and len(tables) == 2, "checks")
    _require(
        _within(kind, 0, checks.RARITY + 1) & _within(records["discount"], checks.LEAST_DISCOUNT, 20),
        "checks",
    )
    _require(_within(records["term_count"], 0, checks.MOST_TERMS + 1), "checks")
    _require(_within(records["axis_count"], kind > checks.COORDINATE, checks.MOST_AXES + 1), "checks")
    _require(_within(records["axes"], 0, len(axes)), "checks")
    levels = 2 * len(scales) + 1
    _require(_within(records["factors"], 0, levels), "checks")
    _require(_within(records["target"], 0, np.where(kind == checks.RULE, len(axes), levels - 1)), "checks")
    is_filled = np.concatenate((np.ones(len(scales), bool), scales["knee"] > 0, [True]))
    _require(
        is_filled[records["factors"]].all() and is_filled[records["target"][kind != checks.RULE]].all(),
        "checks",
    )
    is_used = np.arange(checks.MOST_AXES) < records["axis_count"][:, None]
    cells = np.where(is_used, axes["size"][records["axes"]] + float(axis_kinds.SPARE_CODES), 1).prod(axis=1)
    _require((cells < _MOST_CELLS) & _within(records["first_cell"], 0, tables.shape[1] - cells + 1), "tables")


def _check_bulk(parts: Mapping[str, Array]) -> None:
    coordinates, points, calibration = (parts[f"bulk_{name}"] for name in ("coordinates", "points", "calibration"))
    _require(_within(coordinates["check"], 0, len(parts["checks"])), "coordinates")
    _require(
        _within(coordinates["twin"], 0, len(coordinates)) & _within(coordinates["weight"], 1e-3, 2),
        "coordinates",
    )
    _require(
        points.size > 0
        and points.shape[2] == len(coordinates) + 2
        and bool((np.abs(points) < 1e20).all() and (points[:, :, -2:] >= 0).all()),
        "points",
    )
    _require(
        calibration.shape == (3,) and _within(calibration, np.array([1e-9, -99, 1e-9]), 1e30).all(),
        "calibration",
    )


def _within(values: Array, least: Any, stop: Any) -> Array:
    return (values >= least) & (values < stop)


def _require(holds: Any, part: str) -> None:
    if not np.all(holds):
        raise ValueError(f"the detector's {part} cannot be right")
