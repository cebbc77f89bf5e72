"""The parts of models as plain doubles, and back. Kernels do not check bounds, so this file does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector import checks
from oddduck.udfs.detector.axes import HOURS, NULLNESS, RANGES, SPARE_CODES, VALUES, WEEKDAYS, edge_counts
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.detector.model import EMPTY, Models, Parts

Flat = tuple[Floats, Ints]  # a part of all models end to end, and how many numbers each has
_MOST_CELLS = 1 << 30


def flattened(models: Models) -> dict[str, Flat]:
    """A record becomes the numbers of its fields."""
    found = {}
    for name, part, lengths in zip(Parts._fields, models.parts, models.lengths, strict=True):
        found[name] = part.astype(_as_doubles(part.dtype)).view(np.float64), lengths * _numbers_in(part.dtype)
    return found


def restored(features: Sequence[Feature], flats: Mapping[str, Flat]) -> Models:
    """Raises ValueError if the parts are damaged."""
    _require(set(flats) == set(Parts._fields), "list of parts")
    typed = [_typed(name, empty.dtype, *flats[name]) for name, empty in EMPTY._asdict().items()]
    parts, lengths = (Parts(*each) for each in zip(*typed, strict=True))
    _require(len(set(map(len, lengths))) == 1, "list of parts")
    _require((lengths.population == 1) & (lengths.bulk == 1) & (lengths.bulk_tail == 1), "list of parts")
    _require((lengths.scales == len(features)) & (lengths.scales > 0), "scales")
    _require((parts.scales["factor"] > 0) & (parts.scales["knee"] >= 0) & (parts.scales["period"] >= 0), "scales")
    rows, rest = np.divmod(lengths.sample, lengths.scales)
    _require(
        _within(rows, 1, parts.population + 1).all() and not (rest.any() or np.isinf(parts.sample).any()), "sample"
    )
    models = Models(features, parts, lengths)
    for check in (_check_axes, _check_checks, _check_tails, _check_bulk):
        check(models)
    return models


def _as_doubles(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype([(name, "f8", dtype[name].shape) for name in dtype.names]) if dtype.names else np.dtype("f8")


def _numbers_in(dtype: np.dtype[Any]) -> int:
    return _as_doubles(dtype).itemsize // 8


def _typed(name: str, dtype: np.dtype[Any], numbers: Floats, lengths: Ints) -> tuple[Array, Ints]:
    lengths, rest = np.divmod(lengths, _numbers_in(dtype))
    _require(not rest.any() and (dtype.kind == "f" or np.isfinite(numbers).all()), name)
    with np.errstate(all="ignore"):  # a number that does not fit fails its range check
        return numbers.view(_as_doubles(dtype)).astype(dtype), lengths


def _check_axes(models: Models) -> None:
    axes, lengths = models.parts.axes, models.lengths
    kind, size = axes["kind"], axes["size"]
    _require(_within(axes["column"], 0, len(models.features)) & _within(size, 1, _MOST_CELLS), "axes")
    is_sound = ((kind == VALUES) | (kind == RANGES)) & _within(
        axes["first_edge"], 0, lengths.edges.repeat(lengths.axes) - edge_counts(axes) + 1
    )
    for fixed_kind, fixed_size in ((NULLNESS, 2), (HOURS, 24), (WEEKDAYS, 7)):
        is_sound |= (kind == fixed_kind) & (size == fixed_size)
    _require(is_sound, "axes")


def _check_checks(models: Models) -> None:
    records, lengths, columns = models.parts.checks, models.lengths, len(models.features)
    _require((lengths.checks > 0) & (lengths.centres == lengths.gains), "checks")
    owners, kind = np.arange(len(models)).repeat(lengths.checks), records["kind"]
    is_rule, axis_counts = kind == checks.RULE, lengths.axes[owners]
    for values, least, stop in (
        (kind, 0, checks.RARITY + 1),
        (records["discount"], checks.LEAST_DISCOUNT, 20),
        (records["term_count"], 0, checks.MOST_TERMS + 1),
        (records["axis_count"], kind > checks.COORDINATE, checks.MOST_AXES + 1),
        (records["axes"], 0, axis_counts[:, None]),
        (records["factors"], 0, 2 * columns + 1),
        (records["target"], 0, np.where(is_rule, axis_counts, 2 * columns)),
    ):
        _require(_within(values, least, stop), "checks")
    is_filled = np.ones((len(models), 2 * columns + 1), bool)
    is_filled[:, columns:-1] = models.parts.scales["knee"].reshape(len(models), columns) > 0
    _require(is_filled[owners[:, None], np.column_stack((records["factors"], records["target"] * ~is_rule))], "checks")
    sizes = models.parts.axes["size"][models.starts.axes[owners, None] + records["axes"]]
    cells = np.where(checks.has_axis(records), sizes + float(SPARE_CODES), 1).prod(axis=1)
    _require((cells < _MOST_CELLS) & _within(records["first_cell"], 0, lengths.gains[owners] - cells + 1), "tables")


def _check_tails(models: Models) -> None:
    parts = models.parts
    _require(models.lengths.tails == 2 * models.lengths.checks, "tails")
    for tails in (parts.tails[checks.is_tailed(parts.checks["kind"]).repeat(2)], parts.bulk_tail):
        _require((tails["scale"] > 1e-3) & _within(tails["shape"], 1e-9, 10), "tails")
        _require(_within(tails["base"], 0, 20) & _within(tails["top"], tails["base"], 20), "tails")
        _require(np.diff(tails["knots"], prepend=0) >= 0, "tails")


def _check_bulk(models: Models) -> None:
    bulk, coordinates, points, lengths = (
        models.parts.bulk,
        models.parts.coordinates,
        models.parts.points,
        models.lengths,
    )
    widths = lengths.coordinates
    _require(_within(coordinates["check"], 0, lengths.checks.repeat(widths)), "coordinates")
    _require(_within(coordinates["twin"], 0, widths.repeat(widths)), "coordinates")
    _require(_within(coordinates["weight"], 1e-3, 2), "coordinates")
    _require(_within(bulk["draws"], 1, 1 << 16) & _within(bulk["draw_rows"], 1, 1 << 16), "points")
    drawn = bulk["draws"] * bulk["draw_rows"]
    _require(lengths.points == drawn * (widths + 2), "points")
    ends = np.cumsum((widths + 2).repeat(drawn))
    _require(
        (np.abs(points) < 1e20).all() and (points[ends - 2] >= 0).all() and (points[ends - 1] >= 0).all(), "points"
    )
    for name, least in (("offset", 1e-9), ("centre", -99), ("spread", 1e-9)):
        _require(_within(bulk[name], least, 1e30), "calibration")


def _within(values: Array, least: Any, stop: Any) -> Array:
    return (values >= least) & (values < stop)


def _require(holds: Any, part: str) -> None:
    if not np.all(holds):
        raise ValueError(f"the detector's {part} cannot be right")
