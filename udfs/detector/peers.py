"""Finds, for each magnitude, the peer groups that say most about it."""

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Ints
from oddduck.udfs.detector.axes import RANGES
from oddduck.udfs.detector.checks import PEERS, RANGE, has_axis
from oddduck.udfs.detector.contexts import LEAST_SHARE, SET_APART, Shares, explained_shares
from oddduck.udfs.detector.ragged import NONE, picked, places_of
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.samples import Samples, joined, table_cells
from oddduck.udfs.detector.spreads import fitted

_NOMINAL_CHECKS = 2
_FEWEST_FOR_PAIRS = 200
_FAULT = 30.0  # spreads: a range of rows centred so far off sets no standard


def range_checks(samples: Samples) -> Array:
    """For each column that has a magnitude, its check among all rows."""
    roles = samples.readings["role"]
    columns = np.flatnonzero(samples.readings["is_measure"] | (roles == Role.MOMENT) | (roles == Role.CALENDAR))
    checks = fitted(samples, samples.drafted(RANGE, columns, samples.level_rows(columns)))
    is_calendar = roles[columns] == Role.CALENDAR  # every legal value is ordinary
    low, high = (samples.hints["legal"].T * samples.scales["factor"])[:, columns[is_calendar]]
    cells = checks["first_cell"][is_calendar]
    samples.centres[cells], samples.gains[cells], checks["step"][is_calendar] = (low + high) / 2, 1 / (high - low), 1
    return checks


def cluster_checks(samples: Samples) -> Array:
    """Within its own cluster of a column's values, a row that lies between two clusters is far out."""
    axes = np.flatnonzero(samples.axes["is_clusters"])
    columns = samples.axes["column"][axes]
    return fitted(samples, samples.drafted(PEERS, columns, columns), axes)


def peer_checks(samples: Samples, ranges: Array, formulas: Array) -> Array:
    """The checks among peers. Changes `ranges`, so that a category that stands apart is judged on its own."""
    readings = samples.readings[ranges["column"]]
    varying = np.flatnonzero(readings["is_measure"] & (readings["distinct"] > 1))
    wholes = ranges[varying]
    shares = explained_shares(samples, wholes)
    owners, axes = _best_contexts(samples, shares)
    singles = _among_peers(samples, wholes["column"][owners], axes)
    # A stretch of time in which every value is far off is more likely a fault than a kind of its own.
    is_category = samples.axes["is_nominal"] & (samples.axes["kind"] != RANGES)
    may_hold_fault = ~is_category[axes] & (singles["target"] == wholes["target"][owners])
    _forget_faults(samples, singles[may_hold_fault], wholes[owners[may_hold_fault]])

    tails = shares.tail * is_category[shares.axes]
    apart = np.flatnonzero(tails.max(axis=1) >= LEAST_SHARE)
    ranges[varying[apart]] = _setting_apart(samples, wholes[apart], picked(shares.axes, tails.argmax(axis=1))[apart])

    checks = joined(singles, _pair_checks(samples, singles[places_of(owners) == 0]))
    return checks[~_is_superseded(samples, checks, formulas)]


def _best_contexts(samples: Samples, shares: Shares) -> tuple[Ints, Ints]:
    """Pairs of a check and an axis: each one's best context, then its best nominal ones."""
    nominal_shares = shares.body * samples.axes["is_nominal"][shares.axes]
    best, nominal = shares.body.argmax(axis=1), np.argsort(-nominal_shares, kind="stable")[:, :_NOMINAL_CHECKS]
    further = picked(nominal_shares, nominal) * (nominal != best[:, None])
    owners, places = np.nonzero(np.column_stack((picked(shares.body, best), further)) >= LEAST_SHARE)
    return owners, shares.axes[owners, np.column_stack((best, nominal))[owners, places]]


def _among_peers(samples: Samples, columns: Ints, axes: Ints) -> Array:
    checks = fitted(samples, samples.drafted(PEERS, columns, samples.level_rows(columns)), axes)
    is_signed = samples.quantiles(columns, samples.readings["count"][columns] // 20) < 0
    doubtful = np.flatnonzero(samples.readings["is_heavy"][columns] & is_signed)
    plain = fitted(samples, samples.drafted(PEERS, columns[doubtful], columns[doubtful]), axes[doubtful])
    is_tame = np.mean(np.abs(samples.deviations(plain)) > 4, axis=1) < 0.01  # heavy only because groups differ
    checks[doubtful[is_tame]] = plain[is_tame]
    return checks


def _forget_faults(samples: Samples, checks: Array, wholes: Array) -> None:
    owners, cells = table_cells(checks)
    whole = wholes["first_cell"][owners]
    is_fault = np.abs(samples.centres[cells] - samples.centres[whole]) * samples.gains[whole] > _FAULT
    samples.centres[cells[is_fault]] = np.nan


def _setting_apart(samples: Samples, wholes: Array, axes: Ints) -> Array:
    """A value that is usual in its category is no tail of the whole column."""
    groups = fitted(samples, samples.drafted(PEERS, wholes["column"], wholes["target"]), axes)
    owners, cells = table_cells(groups)
    centres, gains, whole = samples.centres, samples.gains, wholes["first_cell"][owners]
    is_apart = (np.abs(centres[cells] - centres[whole]) + 1 / gains[cells]) * gains[whole] > SET_APART
    centres[cells] = np.where(is_apart, centres[cells], centres[whole])
    gains[cells] = np.where(is_apart, np.minimum(gains[cells], gains[whole]), gains[whole])
    changed = np.unique(owners[is_apart])
    for name in ("axis_count", "axes", "first_cell", "cell_count"):
        wholes[name][changed] = groups[name][changed]
    return wholes


def _pair_checks(samples: Samples, singles: Array) -> Array:
    """Add a second column to each best peer group, where that explains much of what is left."""
    singles = singles[(singles["step"] >= 0) & (samples.rows >= _FEWEST_FOR_PAIRS)]
    if not len(singles):
        return singles
    shares, sizes = explained_shares(samples, singles, "is_coarse"), samples.axes["size"]
    is_coarse, columns = samples.axes["is_coarse"], samples.axes["column"]
    coarse_ranges, firsts = np.full(samples.columns, NONE), singles["axes"][:, 0]
    is_ranges = is_coarse & (samples.axes["kind"] == RANGES)
    coarse_ranges[columns[is_ranges]] = np.flatnonzero(is_ranges)
    firsts = np.where(is_coarse[firsts], firsts, coarse_ranges[columns[firsts]])
    fits = (sizes[shares.axes] * sizes[firsts, None] <= samples.rows / 3) & (shares.axes != firsts[:, None])
    merits = shares.body * fits
    tried = np.flatnonzero((merits.max(axis=1) >= LEAST_SHARE) & (firsts != NONE))
    pairs = fitted(samples, singles[tried], firsts[tried], picked(shares.axes, merits.argmax(axis=1))[tried])
    return pairs[pairs["spread"] < 0.9 * singles["spread"][tried]]


def _is_superseded(samples: Samples, checks: Array, formulas: Array) -> Bools:
    """Ranges of a column are a rough stand-in for a formula that has it as a term and fits as well."""
    formula_of = np.full(samples.columns, NONE)
    formula_of[formulas["column"]] = np.arange(len(formulas))
    is_superseded = formula_of[checks["column"]] != NONE
    checks, formulas = checks[is_superseded], formulas[formula_of[checks["column"][is_superseded]]]
    rough, exact = (np.log(each["spread"]) + samples.stretches(each["target"]) for each in (checks, formulas))
    axes = samples.axes[checks["axes"]]
    is_term = (axes["column"][:, :, None] == samples.columns_of(formulas["factors"])[:, None]).any(axis=2)
    may_copy_term = (formulas["step"] < 0)[:, None] & ~axes["is_nominal"]  # beside an exact formula, any magnitude
    is_superseded[is_superseded] = (exact < rough + 0.05) & ((is_term | may_copy_term) & has_axis(checks)).any(axis=1)
    return is_superseded
