"""Recovers the `contamination` that a model of format 1 was fitted with.

That format holds only the resulting threshold, on a scale of its own. The share is that of its sample above the
threshold, so the sample is scored once more by that format's arithmetic. No user's row is ever judged by this file.
Its constants and record layouts are those of the format, and never change.
"""

import math
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.models.storage.parts import Parts

_RANGE, _PEERS, _FORMULA, _COORDINATE, _HOLE, _RULE, _RARITY = range(7)
_NULLNESS, _VALUES, _RANGES, _HOURS, _WEEKDAYS = range(5)
_TAIL = "base top scale shape knots:8"
_LAYOUTS = {
    "scales": "factor knee period cut is_hhmm",
    "axes": "kind column size first_edge",
    "checks": "kind target term_count factors:12 weights:6 period axis_count axes:3 first_cell discount",
    "tails": _TAIL,
    "bulk": "draws draw_rows offset centre spread",
    "bulk_tail": _TAIL,
    "coordinates": "check centre scale weight twin",
}
_SINGLE_PRECISION = 1e-5  # distances were summed in it

_Stored = dict[str, Any]


@np.errstate(all="ignore")
def quota_share(parts: Parts) -> float | None:
    """Recover the share flagged, from the largest group, as all have the same; None if it flags by evidence."""
    numbers = [number for name, number in parts if name == "detector/sample"]
    number = max(numbers, key=lambda each: len(parts["detector/sample", each].numbers), default=None)
    if number is None:
        return None
    stored = {
        name.removeprefix("detector/"): _typed(name, part.numbers) for (name, at), part in parts.items() if at == number
    }
    by_evidence = np.clip(np.log10(stored["population"].item()) + 0.3, 3.3, 5.5)
    threshold = stored["threshold"].item()
    if math.isclose(threshold, by_evidence):
        return None
    return float(np.mean(_scores(stored, by_evidence) > threshold * (1 + _SINGLE_PRECISION)))


def _typed(name: str, numbers: Floats) -> Array:
    layout = _LAYOUTS.get(name.removeprefix("detector/"))
    if layout is None:
        return numbers
    fields = [each.partition(":") for each in layout.split()]
    return numbers.view([(field, "f8", (int(count),) if count else ()) for field, _, count in fields])


def _scores(stored: _Stored, by_evidence: float) -> Floats:
    values = stored["sample"].reshape(len(stored["scales"]), -1)
    levels = _levels(stored["scales"], values)
    codes = [_codes(axis, stored["edges"], values[int(axis["column"])]) for axis in stored["axes"]]
    deviations = [_deviations(check, stored, levels, codes) for check in stored["checks"]]
    overall = _overall(stored, deviations)
    fitted, counted = np.zeros((2, values.shape[1]))
    for check, deviation, tails in zip(stored["checks"], deviations, stored["tails"].reshape(-1, 2), strict=True):
        strongest = counted if check["kind"] == _RARITY else fitted
        np.fmax(strongest, _surprises(check, deviation, tails), out=strongest)
    fitted = np.maximum(fitted - np.maximum(0.5 - overall / 3, 0), 0)
    checked = np.maximum(fitted * np.minimum(fitted / by_evidence, 1) ** 3, counted)
    high, low = np.maximum(overall, checked), np.minimum(overall, checked)
    return high + low * (np.maximum(1 - high / by_evidence, 0) + 0.05)


def _levels(scales: Array, values: Floats) -> Floats:
    """Each column on a plain scale, then each on a logarithmic one, then ones."""
    factor, knee, period, cut, is_hhmm = (scales[name][:, None] for name in scales.dtype.names or ())
    plain = (values * factor).clip(-1e100, 1e100)
    plain -= 40 * is_hhmm * np.floor(plain / 100)
    plain += period * ((plain >= 0) & (plain < cut) | (plain > period))
    sizes = np.abs(values) / knee
    return np.vstack(
        [plain, np.copysign(np.where(sizes > 1, np.log(sizes) + 1, sizes), values), np.ones_like(plain[0])]
    )


def _codes(axis: Any, all_edges: Floats, values: Floats) -> Array:
    kind, size, edges = axis["kind"], int(axis["size"]), all_edges[int(axis["first_edge"]) :]
    if kind == _NULLNESS:
        return np.isnan(values).astype(int)
    if kind in (_HOURS, _WEEKDAYS):
        codes = np.floor(values / (3600 if kind == _HOURS else 86_400)) % size
    else:
        codes = (np.searchsorted(edges[:size], values, "right") - 1).clip(0)
        is_known = (values >= edges[codes]) & (values <= (edges[size] if kind == _RANGES else edges[codes]))
        codes = np.where(is_known, codes, size)
    return np.where(np.isnan(values), size + 1, codes).astype(int)


def _deviations(check: Any, stored: _Stored, levels: Floats, codes: list[Array]) -> Floats:
    cells, target = np.zeros(levels.shape[1], int), int(check["target"])
    for axis in check["axes"][: int(check["axis_count"])].astype(int):
        cells = cells * int(stored["axes"][axis]["size"] + 2) + codes[axis]
    centres, gains = (stored[name][int(check["first_cell"]) + cells] for name in ("centres", "gains"))
    if check["kind"] == _RULE:
        return gains * ((codes[target] != centres) & (codes[target] != stored["axes"][target]["size"] + 1))
    if check["kind"] > _COORDINATE:
        return gains
    offsets = levels[target] - centres
    for term, (left, right) in enumerate(check["factors"].astype(int).reshape(-1, 2)[: int(check["term_count"])]):
        offsets -= check["weights"][term] * levels[left] * levels[right]
    if check["period"]:
        offsets -= check["period"] * np.rint(offsets / check["period"])
    return offsets * gains


def _surprises(check: Any, deviations: Floats, tails: Array) -> Floats:
    kind = check["kind"]
    if kind in (_COORDINATE, _RULE, _RARITY):
        return (deviations - check["discount"]) * (kind != _COORDINATE)
    surprises = np.zeros(len(deviations))
    for tail, sizes in zip(tails[: 1 if kind == _HOLE else 2], (deviations, -deviations), strict=False):
        ranked, excess = _in_tail(tail, sizes.clip(max=1e300), crowd=3.0 if kind in (_PEERS, _HOLE) else 1.7)
        found = np.minimum(ranked + excess - check["discount"], 0.55 * sizes if kind == _HOLE else np.inf)
        surprises = np.where(sizes > tail["knots"][0], found, surprises)
    return surprises


def _in_tail(tail: Any, sizes: Floats, crowd: float) -> tuple[Floats, Floats]:
    """What a deviation's rank earns, and what its excess over the predicted tail does."""
    knots, base, top, shape = tail["knots"], tail["base"], tail["top"], tail["shape"]
    predicted = base + np.log1p(shape * (sizes - knots[0]) / tail["scale"]) / (shape * math.log(10))
    knot = np.searchsorted(knots, sizes).clip(1, 7)
    place = np.where(sizes > knots[7], 7, knot - (knots[knot] - sizes) / (knots[knot] - knots[knot - 1]))
    ranked = base + (top - base) * place / 7
    beyond = np.maximum(predicted - ranked, 0)
    solitude = np.maximum(0.7 + ranked - crowd, 3 - 3 * (top - ranked - 0.65)).clip(0.7, 3)
    absurdity = np.log10(np.maximum(sizes / (8 * (knots[0] + 1)), 1))
    return np.minimum(predicted, ranked), solitude * np.log1p(beyond / solitude) + np.minimum(absurdity, beyond)


def _overall(stored: _Stored, deviations: list[Floats]) -> Floats:
    coordinates, (bulk,), (tail,) = stored["coordinates"], stored["bulk"], stored["bulk_tail"]
    offsets = np.array([deviations[int(each)] for each in coordinates["check"]]).reshape(-1, len(deviations[0])).T
    offsets = ((offsets - coordinates["centre"]) * coordinates["scale"]).clip(-1e12, 1e12)
    softened = offsets / np.sqrt(1 + 0.25 * np.abs(offsets))
    places = (softened * coordinates["weight"]).astype(np.float32)
    distances = np.zeros(len(places))
    for draw in stored["points"].reshape(int(bulk["draws"]), int(bulk["draw_rows"]), -1):
        squares = np.array([np.nansum((places - point[:-2]) ** 2, axis=1) for point in draw])
        squares = np.where(squares > 1e-12, squares, draw[:, -2:-1]) * draw[:, -1:]
        distances += np.sqrt(squares.min(axis=0)) / bulk["draws"]
    largest_share = np.nan_to_num(softened**2).max(axis=1, initial=0) / (np.nansum(places**2, axis=1) + 1e-9)
    sizes, start = (np.log(distances + bulk["offset"]) - bulk["centre"]) / bulk["spread"], tail["knots"][0]
    ranked, excess = _in_tail(tail, sizes, crowd=3.0)
    outer = ranked + excess * (1.5 - 2.5 * largest_share).clip(0, 1) + np.log1p(sizes - start) / 100
    decay = math.log(max(tail["base"] / 0.3, 1.5)) / max(start, 1.0)
    inner = tail["base"] * np.exp(np.maximum(decay * (sizes - start), -30))
    return 0.9 * np.where(sizes > start, outer, inner) + 1e-6
