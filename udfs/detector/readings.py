"""Decides how each column is read: as a magnitude, a label, context, or a position on a circle."""

from enum import IntEnum, auto

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.detector.ragged import picked
from oddduck.udfs.runtime.compiled import kernel


class Role(IntEnum):
    EMPTY = auto()
    CALENDAR = auto()
    MOMENT = auto()
    # Labels.
    CATEGORY = auto()
    FLAG = auto()
    NAMED_CODE = auto()
    SCATTERED_CODE = auto()
    # Measures: first those that wrap around, then those that do not.
    TIME_OF_DAY = auto()
    HHMM = auto()
    ANGLE = auto()
    YEAR = auto()
    NUMBER = auto()


READING = np.dtype(
    [
        ("role", "i8"),
        ("count", "i8"),  # of values that are not NULL
        ("distinct", "i8"),
        ("resolution", "f8"),  # the usual step from one value to the next
        ("knee", "f8"),  # where the logarithmic scale turns linear; 0 if that scale is of no use
        ("period", "f8"),
        ("slack", "f8"),  # the least spread that the column is taken to have
        ("common", "f8"),  # a value, such as 0, that a large share of the rows have; or NaN
        ("is_heavy", "?"),  # judged on the logarithmic scale
        ("is_label", "?"),
        ("is_measure", "?"),
    ],
    align=True,
)
_TALLY = np.dtype(
    [
        ("distinct", "i8"),
        ("fractions", "i8"),
        ("fewest_copies", "i8"),
        ("mode", "i8"),  # where the copies of the commonest value start
        ("mode_copies", "i8"),
        ("frequent", "i8"),  # values that are no strays
        ("frequent_rows", "i8"),
        ("least_frequent", "f8"),
        ("least_step", "f8"),  # from one frequent value to the next
        ("greatest_step", "f8"),
    ]
)
_PERIODS = {Role.TIME_OF_DAY: SECONDS_PER_DAY, Role.HHMM: 1440.0, Role.ANGLE: 360.0}
_YEARS_OF_SLACK = 5  # dates are context: only one that is decades away is odd in itself
_FEWEST_FOR_SHAPE = 30
_COMMON_SHARE = 0.3
_STRAY_SHARE = 0.01  # so few values may break a pattern without changing the column's role


def read(hints: Array, ordered: Floats) -> Array:
    """A reading of each row of `ordered`, which holds a column's values sorted, with the NULLs last."""
    readings, tallies = np.zeros(len(ordered), READING), np.zeros(len(ordered), _TALLY)
    readings["count"] = counts = np.count_nonzero(ordered == ordered, axis=1)
    _tally(ordered, counts, tallies)
    strays = (_STRAY_SHARE * counts + 0.9).astype(np.int64) * (counts >= _FEWEST_FOR_SHAPE)
    low, high = picked(ordered, strays), picked(ordered, counts - 1 - strays)
    readings["role"] = roles = _roles(hints, ordered, tallies, strays, low, high)
    readings["distinct"] = tallies["distinct"]
    readings["is_label"] = (roles >= Role.CATEGORY) & (roles <= Role.SCATTERED_CODE)
    readings["is_measure"] = roles >= Role.TIME_OF_DAY
    readings["resolution"] = _resolutions(hints, ordered, readings, tallies)
    for role, period in _PERIODS.items():
        readings["period"][roles == role] = period
    readings["slack"][roles == Role.MOMENT] = _YEARS_OF_SLACK * 365.25 * SECONDS_PER_DAY
    readings["slack"][(roles == Role.YEAR) & (high - low <= _YEARS_OF_SLACK)] = _YEARS_OF_SLACK
    has_common = readings["is_measure"] & (tallies["distinct"] > 1) & (counts >= _FEWEST_FOR_SHAPE)
    has_common &= tallies["mode_copies"] > _COMMON_SHARE * counts
    readings["common"] = np.where(has_common, picked(ordered, tallies["mode"]), np.nan)
    readings["knee"], readings["is_heavy"] = _logarithmic_scales(ordered, counts, roles == Role.NUMBER)
    return readings


@kernel
def _tally(ordered: Floats, counts: Ints, tallies: Array) -> None:
    for column in range(len(ordered)):
        values, rows, tally = ordered[column], counts[column], tallies[column]
        tally["fewest_copies"], tally["least_step"] = rows, np.inf
        start, last_frequent = 0, 0.0
        for stop in range(1, rows + 1):
            value, copies = values[start], stop - start
            if stop < rows and values[stop] == value:
                continue
            tally["distinct"] += 1
            tally["fractions"] += value != np.floor(value)
            tally["fewest_copies"] = min(tally["fewest_copies"], copies)
            if copies > tally["mode_copies"]:
                tally["mode"], tally["mode_copies"] = start, copies
            if copies >= 5 and copies >= _STRAY_SHARE * rows:
                if tally["frequent"]:
                    tally["least_step"] = min(tally["least_step"], value - last_frequent)
                    tally["greatest_step"] = max(tally["greatest_step"], value - last_frequent)
                else:
                    tally["least_frequent"] = value
                tally["frequent"] += 1
                tally["frequent_rows"] += copies
                last_frequent = value
            start = stop


def _roles(hints: Array, ordered: Floats, tallies: Array, strays: Ints, low: Floats, high: Floats) -> Ints:
    """The first role that fits. A name only suggests one: the values from `low` to `high` must bear it out."""
    kinds, frequent = hints["kind"], tallies["frequent"]
    is_integer, is_whole = kinds == Kind.INTEGER, (kinds != Kind.INTERVAL) & (tallies["fractions"] == 0)
    is_hhmm = hints["hhmm"] & is_whole & (low >= 0) & (high > 1200) & (high <= 2400) & (strays > 0)
    is_hhmm[is_hhmm] = np.count_nonzero(ordered[is_hhmm] % 100 >= 60, axis=1) <= strays[is_hhmm]
    is_pair = tallies["distinct"] == 2
    is_pair[is_pair] = (frequent[is_pair] == 2) | (ordered[is_pair, 0] == 0) & (
        np.fmax.reduce(ordered[is_pair], axis=1) == 1
    )
    is_scattered = is_integer & (frequent >= 3) & (frequent <= 20) & (tallies["fewest_copies"] >= 3)
    is_scattered &= (tallies["greatest_step"] >= 20 * tallies["least_step"]) & (tallies["least_frequent"] > 0)
    is_scattered &= tallies["frequent_rows"] >= 0.98 * np.count_nonzero(ordered == ordered, axis=1)
    rules = (
        (tallies["distinct"] == 0, Role.EMPTY),
        (hints["has_labels"], Role.CATEGORY),
        (kinds == Kind.BOOLEAN, Role.FLAG),
        ((kinds == Kind.DATE) | (kinds == Kind.TIMESTAMP), Role.MOMENT),
        (kinds == Kind.TIME, Role.TIME_OF_DAY),
        (hints["angle"] & (low >= 0) & (high > 270) & (high <= 360), Role.ANGLE),
        (is_whole & (hints["legal"][:, 0] <= low) & (high <= hints["legal"][:, 1]), Role.CALENDAR),
        (hints["year"] & is_whole & (low >= 1000) & (high <= 2200), Role.YEAR),
        (is_hhmm, Role.HHMM),
        (hints["code"] & is_integer, Role.NAMED_CODE),
        (is_pair, Role.FLAG),
        (is_scattered, Role.SCATTERED_CODE),
    )
    roles = np.full(len(ordered), Role.NUMBER.value)
    for fits, role in reversed(rules):
        roles[fits] = role
    return roles


def _resolutions(hints: Array, ordered: Floats, readings: Array, tallies: Array) -> Floats:
    counts, distinct, mode, roles = readings["count"], readings["distinct"], tallies["mode"], readings["role"]
    half_steps = np.diff(ordered / 2, append=np.nan)
    beside_mode = np.fmin(
        np.where(mode > 0, picked(half_steps, mode - 1), np.nan), picked(half_steps, mode + tallies["mode_copies"] - 1)
    )
    half_steps.sort()
    least, quartile = picked(half_steps, counts - distinct), picked(half_steps, counts - distinct + (distinct - 1) // 4)
    steps = 2 * np.where(2 * tallies["mode_copies"] > counts, beside_mode, quartile)
    # Two values have no usual step, so their size stands in.
    usual, largest = np.abs(picked(ordered, mode)), np.maximum(-ordered[:, 0], picked(ordered, counts - 1))
    sizes = np.where(usual > 0, usual, np.where(largest > 0, largest, 10))
    steps = np.where(distinct > 2, np.minimum(steps, 1e305), sizes / 10)
    ticks = np.fmax(np.where(hints["kind"] == Kind.DATE, SECONDS_PER_DAY, 1), 2 * least)
    has_steps = readings["is_measure"] & (roles != Role.YEAR)
    return np.where(has_steps, np.maximum(steps, 1e-305), np.where(roles == Role.MOMENT, ticks, 1))


def _logarithmic_scales(ordered: Floats, counts: Ints, is_number: Bools) -> tuple[Floats, Bools]:
    """Each column's knee, and whether its logarithms are likelier under a normal curve (Box and Cox)."""
    negative, zeros = np.count_nonzero(ordered < 0, axis=1), np.count_nonzero(ordered == 0, axis=1)
    places = (np.arange(2.5, 48) / 50 * (counts - zeros)[:, None]).astype(np.int64)
    body = picked(ordered, places + zeros[:, None] * (places >= negative[:, None]))  # quantiles, without the zeros
    sizes = np.abs(body)
    is_positive = negative + zeros <= np.maximum(1, _STRAY_SHARE * counts)
    knees = np.where(is_positive, picked(ordered, negative + zeros), np.sort(sizes)[:, sizes.shape[1] // 4])
    is_narrow = (body[:, 0] == body[:, -1]) | is_positive & (body[:, -1] / 1.5 < body[:, 0])
    has_shape = is_number & (counts >= _FEWEST_FOR_SHAPE) & (counts - zeros >= _FEWEST_FOR_SHAPE / 3) & ~is_narrow
    knee, largest = knees[:, None], sizes.max(axis=1)
    logs = np.log(np.maximum(sizes, knee)) - np.log(knee)
    bent = np.sign(body) * (logs + np.minimum(sizes, knee) / knee)
    plain_width = np.log((body / largest[:, None]).std(axis=1)) + np.log(largest) - np.log(knees)
    is_heavy = has_shape & (plain_width - np.log(bent.std(axis=1)) - logs.mean(axis=1) > 0.03)
    return np.where(is_heavy | has_shape & is_positive, knees, 0), is_heavy
