"""The centre and spread of a magnitude within each peer group."""

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.detector.axes import SPARE_CODES, cells_of
from oddduck.udfs.detector.checks import RANGE
from oddduck.udfs.detector.ragged import picked
from oddduck.udfs.detector.samples import Samples, sorted_rows, table_cells
from oddduck.udfs.runtime.compiled import kernel
from oddduck.udfs.runtime.selection import select
from oddduck.udfs.runtime.work import each

FEWEST_PEERS = 6
_POOLED_WEIGHT = 5.0  # in rows: how far a group's spread is drawn to that of all groups
_FEWEST_EXCEPTIONS = 8  # so many departures from a common value have a spread of their own
_FEW = 3
_RULE_SHARE = 0.03  # fewer departures than this from what other columns predict break a rule
_STEPS_PER_SPREAD = 0.1  # under such a rule, one step is several spreads


def fitted(samples: Samples, checks: Array, *axes: Ints) -> Array:
    """These checks of magnitudes, each fitted within the peer groups that its axes form."""
    checks = samples.tabled(checks, *axes)
    each(lambda part: _fit(samples, checks[part], len(axes)), samples.tasks(len(checks)))
    return checks


def _fit(samples: Samples, checks: Array, axis_count: int) -> None:
    readings, is_alone = samples.readings[checks["column"]], checks["kind"] == RANGE
    owners, cells = table_cells(checks)
    axes = checks["axes"][:, :axis_count]
    cells_of_rows, _ = cells_of(samples.codes, samples.axes["size"], axes)
    widest = samples.widths(checks["target"])[owners] if axis_count else np.zeros(len(cells))

    def by_cell() -> Floats:
        return _by_cell(samples.deviations(checks), cells_of_rows, widest)

    checks["period"] = 0
    samples.centres[cells], spreads, counts = by_cell()
    checks["period"] = readings["period"] * ~is_alone
    if (wraps := checks["period"][owners] > 0).any():
        turned, turned_spreads, _ = by_cell()  # a group that straddles the cut is whole about its first centre
        samples.centres[cells[wraps]] += turned[wraps]
        spreads[wraps] = turned_spreads[wraps]
    places = cells - checks["first_cell"][owners]
    for axis in axes.T[::-1]:
        sizes = samples.axes["size"][axis][owners]
        places, codes = np.divmod(places, sizes + SPARE_CODES)
        samples.centres[cells[(codes >= sizes) | (counts < FEWEST_PEERS)]] = np.nan

    departures, judged = sorted_rows(np.abs(samples.deviations(checks)))
    resolutions = samples.resolutions(checks["target"])
    roundings = np.maximum(resolutions * _STEPS_PER_SPREAD, 1e-14)
    pooled, is_rule = _pooled_spreads(departures, judged, resolutions, roundings, is_alone)
    pooled = np.maximum(pooled, readings["slack"] * samples.scales["factor"][checks["column"]] * is_alone)
    overall = pooled[owners]
    if axis_count:
        own = np.where(spreads > roundings[owners], spreads, overall)
        spreads = overall * (own / overall) ** (counts / (counts + _POOLED_WEIGHT)) * (1 + 2 / (counts + 1))
    else:
        spreads = overall
    if (has_common := ~is_alone & (readings["common"] == readings["common"]) & (judged > 0)).any():
        least = np.zeros(len(checks))
        least[has_common] = _least_spreads(samples, checks[has_common], departures[has_common], judged[has_common])
        spreads = np.maximum(spreads, least[owners])
    samples.gains[cells] = 1 / spreads
    checks["spread"], checks["step"] = pooled, np.where(is_rule, -1, np.minimum(resolutions / pooled, 2))


def _least_spreads(samples: Samples, checks: Array, departures: Floats, judged: Ints) -> Floats:
    """Where one value is common, groups that nearly all have it must still allow the others.

    That is, unless the check predicts those too.
    """
    levels = samples.levels[checks["target"]]
    is_common = samples.values[checks["column"]] == samples.readings["common"][checks["column"], None]
    others = np.where(is_common, np.nan, levels) - picked(levels, is_common.argmax(axis=1))[:, None]
    others, counts = sorted_rows(np.abs(others))
    medians = (picked(others, (counts - 1) // 2) + picked(others, counts // 2)) / 2
    return np.minimum(medians, picked(departures, judged - 1 - judged // 50)) / 2


def _pooled_spreads(
    departures: Floats, judged: Ints, resolutions: Floats, roundings: Floats, is_alone: Bools
) -> tuple[Floats, Bools]:
    """The spread over all peer groups, and whether a departure that is more than rounding breaks a rule."""
    quartiles = np.where(judged, picked(departures, 3 * (judged - 1) // 4), np.inf)
    exceptions = np.count_nonzero(departures >= 3 * roundings[:, None], axis=1)
    are_common = exceptions > _RULE_SHARE * judged
    have_spread = (is_alone | are_common) & (exceptions >= np.where(is_alone & are_common, _FEW, _FEWEST_EXCEPTIONS))
    of_exceptions = picked(departures, judged - exceptions // 2)
    fallback = np.where(have_spread, of_exceptions, np.maximum(resolutions * is_alone, roundings))
    is_spread = quartiles > roundings
    return np.where(is_spread, np.where(judged, quartiles, 1), fallback), ~(is_spread | have_spread | is_alone)


@kernel
def _by_cell(values: Floats, cells: Ints, widest: Floats) -> Floats:
    """Each cell's median, spread and count. The cells of one check, a row of `values`, are consecutive.

    The spread is the upper quartile of the distances from the median, or up to `widest` where more than a few
    rows lie far out, as a second kind of row within the group would.
    """
    summary, ends, grouped = np.zeros((3, len(widest))), np.zeros(len(widest) + 1, np.uint64), np.empty(values.shape[1])
    for check in range(len(values)):
        source, cell_of, first, last = values[check], cells[check], len(widest), 0
        for row in range(len(source)):
            ends[np.uint64(cell_of[row] + 1)] += np.uint64(source[row] == source[row])
            first, last = min(first, cell_of[row]), max(last, cell_of[row])
        ends[first] = 0
        for cell in range(first, last + 1):
            summary[2, cell] = ends[cell + 1]
            ends[cell + 1] += ends[cell]
        for row in range(len(source)):
            if source[row] == source[row]:
                grouped[ends[np.uint64(cell_of[row])]] = source[row]
                ends[np.uint64(cell_of[row])] += np.uint64(1)
        for cell in range(first, last + 1):
            count, end = int(summary[2, cell]), np.int64(ends[cell])
            if count:
                own, quartile, far = (
                    grouped[end - count : end],
                    3 * (count - 1) // 4,
                    count - 1 - max(_FEW, count // 25),
                )
                lower = upper = select(own, None, count // 2)
                for row in range(count // 2 if count % 2 == 0 else 0):
                    lower = own[row] if row == 0 or own[row] > lower else lower
                centre = lower / 2 + upper / 2
                for row in range(count):
                    own[row] = abs(own[row] - centre)
                spread = select(own, None, quartile)
                if far > quartile and widest[cell] > spread:
                    spread = max(spread, min(select(own[quartile:], None, far - quartile) / 2, widest[cell]))
                summary[0, cell], summary[1, cell] = centre, spread
    return summary
