"""Finds, for each magnitude, the peer groups that say most about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Singles
from oddduck.udfs.detector.axes import RANGES, Use
from oddduck.udfs.detector.checks import PEERS, RANGE, Check
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.sample import Sample
from oddduck.udfs.detector.spreads import FEWEST_PEERS, Fitted, fit_magnitude
from oddduck.udfs.runtime.compiled import kernel
from oddduck.udfs.runtime.work import each

LEAST_SHARE = 0.12  # of the variance: a context that explains less is not worth a check
_MOST_CONTEXTS = 128
_SCREEN_BUDGET = 1 << 26  # additions
_NOMINAL_CHECKS = 2
_FEWEST_FOR_PAIRS = 200
_FAULT = 30.0  # spreads: a range of rows centred so far off sets no standard
_SET_APART = 2.5  # spreads from the centre of all rows


def range_checks(sample: Sample) -> dict[int, Fitted]:
    """For each column that has a magnitude, its check among all rows."""
    columns = [
        column
        for column, reading in enumerate(sample.readings)
        if reading.is_measure or reading.role in (Role.MOMENT, Role.CALENDAR)
    ]
    return dict(zip(columns, each(lambda column: _range_check(sample, column), columns), strict=True))


def _range_check(sample: Sample, column: int) -> Fitted:
    fitted = fit_magnitude(sample, RANGE, sample.level_row(column))
    fitted = replace(fitted, check=replace(fitted.check, is_idle=not sample.readings[column].varies))
    if legal := sample.readings[column].legal:  # every legal value is ordinary
        low, high = np.array(legal) * sample.scales["factor"][column]
        centres, gains = np.array([(low + high) / 2]), np.array([1 / (high - low)])
        return replace(fitted, check=replace(fitted.check, centres=centres, gains=gains, step=1.0))
    return fitted


def peer_checks(
    sample: Sample, ranges: dict[int, Fitted], formulas: Sequence[Fitted]
) -> tuple[dict[int, Check], list[Check]]:
    """The range checks, with groups that stand apart judged on their own; and the checks among peers."""
    checks = {column: fitted.check for column, fitted in ranges.items()}
    columns = [column for column in ranges if sample.readings[column].is_measure and sample.readings[column].varies]
    contexts = context_axes(sample)
    if not columns or not contexts:
        return checks, []
    shares = explained_shares(sample, [ranges[column].deviations for column in columns], columns, contexts)
    is_nominal = np.array([sample.axes[axis].is_nominal for axis in contexts])

    # A stretch of time in which every value is far off is more likely a fault than a kind of its own.
    is_category = is_nominal & np.array([sample.axes[axis].kind != RANGES for axis in contexts])

    def singles(place: int) -> list[Fitted]:
        column, (body, tail) = columns[place], shares[:, place]
        nominal = np.argsort(-body * is_nominal, kind="stable")[:_NOMINAL_CHECKS].tolist()
        chosen = [int(body.argmax()), *(index for index in nominal if is_nominal[index])]
        found = {
            index: _among_peers(sample, column, contexts[index])
            for index in dict.fromkeys(chosen)
            if body[index] >= LEAST_SHARE
        }
        for index, fitted in found.items():
            if not is_category[index] and fitted.check.target == checks[column].target:
                whole, centres = checks[column], fitted.check.centres
                centres[np.abs(centres - whole.centres) * whole.gains > _FAULT] = np.nan
        apart = int((tail * is_category).argmax())
        if is_category[apart] and tail[apart] >= LEAST_SHARE:
            groups = fit_magnitude(sample, PEERS, checks[column].target, (contexts[apart],))
            checks[column] = _setting_apart(checks[column], groups.check)
        return list(found.values())

    found = each(singles, range(len(columns)))
    best = [fits[0] for fits in found if fits]
    by_column = {formula.check.target % sample.columns: formula for formula in formulas}
    return checks, [
        fitted.check
        for fitted in (*(fitted for fits in found for fitted in fits), *_pair_checks(sample, best))
        if not _is_superseded(sample, fitted, by_column.get(fitted.check.target % sample.columns))
    ]


def _among_peers(sample: Sample, column: int, axis: int) -> Fitted:
    reading = sample.readings[column]
    if reading.is_heavy and reading.ordered[len(reading.ordered) // 20] < 0:
        plain = fit_magnitude(sample, PEERS, column, (axis,))
        if np.mean(np.abs(plain.deviations) > 4) < 0.01:  # the tails were heavy only because groups differ
            return plain
    return fit_magnitude(sample, PEERS, sample.level_row(column), (axis,))


def cluster_checks(sample: Sample) -> list[Check]:
    """Within its own cluster of a column's values, a row that lies between two clusters is far out."""
    return [
        fit_magnitude(sample, PEERS, axis.column, (index,)).check
        for index, axis in enumerate(sample.axes)
        if axis.use is Use.CLUSTERS
    ]


def _is_superseded(sample: Sample, fitted: Fitted, formula: Fitted | None) -> bool:
    """Ranges of a column are a rough stand-in for a formula that has it as a term and fits as well."""
    if formula is None:
        return False
    terms = sample.term_columns(formula.check.terms)
    rough, exact = (np.log(each.spread) + sample.stretch(each.check.target) for each in (fitted, formula))
    axes = [sample.axes[axis] for axis in fitted.check.axes]
    is_exact = formula.check.step < 0  # then any magnitude may be a copy of a term
    return exact < rough + 0.05 and any(axis.column in terms or (is_exact and not axis.is_nominal) for axis in axes)


def _setting_apart(whole: Check, groups: Check) -> Check:
    """A value that is usual in its category is no tail of the whole column."""
    reach = (np.abs(groups.centres - whole.centres) + 1 / groups.gains) * whole.gains
    is_apart = reach > _SET_APART
    if not is_apart.any():
        return whole
    centres = np.where(is_apart, groups.centres, whole.centres)
    gains = np.where(is_apart, np.minimum(groups.gains, whole.gains), whole.gains)
    return replace(whole, axes=groups.axes, centres=centres, gains=gains)


def _pair_checks(sample: Sample, singles: Sequence[Fitted]) -> list[Fitted]:
    """Add a second column to each best peer group, where that explains much of what is left."""
    coarse = {axis.column: index for index, axis in enumerate(sample.axes) if axis.is_coarse}
    contexts = context_axes(sample, coarse=True)
    singles = [fitted for fitted in singles if fitted.check.step >= 0]
    if sample.rows < _FEWEST_FOR_PAIRS or not singles or not contexts:
        return []
    columns = [fitted.check.target % sample.columns for fitted in singles]
    shares = explained_shares(sample, [fitted.deviations for fitted in singles], columns, contexts)[0]
    sizes = np.array([sample.axes[axis].size for axis in contexts])

    def pair(place: int) -> Fitted | None:
        single = singles[place]
        (first,) = single.check.axes
        first = first if sample.axes[first].is_coarse else coarse[sample.axes[first].column]
        fits = (sizes * sample.axes[first].size <= sample.rows / 3) & (np.array(contexts) != first)
        second = int((shares[place] * fits).argmax())
        if not fits[second] or shares[place, second] < LEAST_SHARE:
            return None
        both = fit_magnitude(sample, PEERS, single.check.target, (first, contexts[second]))
        return both if both.spread < 0.9 * single.spread else None

    return [both for both in each(pair, range(len(singles))) if both]


def context_axes(sample: Sample, coarse: bool = False) -> list[int]:
    """The axes that may define peer groups, alone or (if `coarse`) with another; categories first."""
    usable = [
        index
        for index in range(sample.columns, len(sample.axes))
        if sample.axes[index].size > 1 and (sample.axes[index].is_coarse if coarse else sample.axes[index].is_context)
    ]
    return sorted(usable, key=lambda index: not sample.axes[index].is_nominal)[:_MOST_CONTEXTS]


def explained_shares(
    sample: Sample, deviations: Sequence[Floats], columns: Sequence[int], contexts: Sequence[int]
) -> Floats:
    """[body or tail, deviations, context]: the share of variance that the context's groups explain.

    The body counts differences in centre or in spread. The tail counts only the far values.
    """
    rows = max(512, _SCREEN_BUDGET // (3 * len(deviations) * len(contexts)))
    signed = np.array([each_row[:rows] for each_row in deviations]).clip(-1e6, 1e6).astype(np.float32)
    is_missing = np.isnan(signed)
    signed[is_missing] = 0
    body = signed.clip(-_SET_APART, _SET_APART)
    views = np.stack([body, np.abs(body), (signed - body).clip(-10, 10)])
    views -= views.sum(axis=2, keepdims=True) / np.maximum((~is_missing).sum(axis=1, keepdims=True), 1)
    views *= ~is_missing
    views /= np.sqrt(np.square(views).sum(axis=2, keepdims=True)) + np.float32(1e-3)
    sizes = np.array([sample.axes[axis].size for axis in contexts])
    shares = np.zeros((len(contexts), 3 * len(signed)))
    by_row = np.ascontiguousarray(views.reshape(3 * len(signed), -1).T, np.float32)
    _between_groups(by_row, sample.codes, np.array(contexts), sizes, shares)
    by_view = shares.T.reshape(3, len(signed), len(contexts))
    by_view *= np.array(columns)[:, None] != [sample.axes[axis].column for axis in contexts]
    return np.stack([np.maximum(by_view[0], by_view[1]), by_view[2]])


@kernel
def _between_groups(by_row: Singles, codes: Array, contexts: Ints, sizes: Ints, shares: Floats) -> None:
    rows, width = by_row.shape
    for place in range(len(contexts)):
        code, size, share = codes[contexts[place]], sizes[place], shares[place]
        sums, counts = np.zeros((size + 2, width), np.float32), np.zeros(size + 2, np.int64)
        for row in range(rows):
            counts[code[row]] += 1
            total, values = sums[code[row]], by_row[row]
            for view in range(width):
                total[view] += values[view]
        groups = 0
        for cell in range(size):
            if counts[cell] >= FEWEST_PEERS:
                groups += 1
                for view in range(width):
                    share[view] += sums[cell, view] ** 2 / counts[cell]
        by_chance = (groups + 3 * np.sqrt(2.0 * groups)) / rows
        for view in range(width):
            share[view] = max(share[view] - by_chance, 0.0)
