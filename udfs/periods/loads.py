"""What is watched of a period's rows as a whole: a load that is missing, cut short, copied or wrongly dated."""

from dataclasses import replace

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.errors import listed
from oddduck.udfs.periods.alerts import Alerts, Clause, Watch
from oddduck.udfs.periods.figures import CERTAIN, FEWEST_ROWS, ROW_COUNT, Figure
from oddduck.udfs.periods.grid import Grid
from oddduck.udfs.periods.keys import Finding
from oddduck.udfs.periods.summaries import numbers
from oddduck.udfs.series.cycles import DAY, WEEK
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.thresholds import robust_spread
from oddduck.udfs.series.verdicts import Departure, Verdicts
from oddduck.udfs.series.wording import amount_text, band_text, moment_text

_LEAST_COUNT_CHANGE = 0.15
_LEAST_TIME_CHANGE = 0.25  # of the time that a period's rows usually span
# Half loads are common, so a count this far below those close by is flagged even where noise may explain it.
_HALF = 0.54
_CLOSE_BY = 7  # periods on either side
_NOISIEST_FOR_HALF = 0.32  # a spread of logarithms beyond which half a load is an ordinary day
_FEWEST_FOR_HALF = 100  # rows; smaller counts halve by chance
_FEWEST_FOR_EMPTY = 9  # rows; a count that is expected to be this high is 0 by chance once in 8,000 periods


def watch_loads(watch: Watch) -> None:
    rows = watch.summaries.rows
    counts = Figure(
        Finding.ROW_COUNT,
        ROW_COUNT,
        rows,
        lambda _, shown: f"{ROW_COUNT} is {shown}",
        np.zeros_like,
        lambda expected: np.maximum(_LEAST_COUNT_CHANGE * expected, 2),
        _is_halved_or_doubled,
        amount_text,
    )
    verdicts = _with_half_loads(watch, watch.verdicts(rows))
    watch.judge(counts, verdicts)
    watch.add(_empty_periods(watch, counts, verdicts))
    watch.add(_repeated_periods(watch))

    starts = watch.grid.times(watch.grid.filled)
    sent, places = watch.summaries.parts["rows"], watch.summaries.places
    earliest, latest = (numbers(sent, name)[places] - starts for name in ("earliest", "latest"))
    span = watch.summaries.usual(latest - earliest)
    # Rows that end early and are few as well are two signs of one fault.
    shortfall = np.clip(np.nan_to_num(verdicts.expected / rows, nan=1), 0.7, 1.7)
    for seconds, verb, side in ((earliest, "start", 1), (latest, "end", -1)):
        edge = _edge(watch, np.where(span > 0, seconds, np.nan), span, verb, side)
        found = watch.verdicts(edge.values)
        watch.judge(edge, replace(found, severity=found.severity * shortfall), support=verdicts.severity)


def _is_halved_or_doubled(count: float, low: float, high: float) -> bool:
    """And, as a ratio, beyond the usual range by twice its width. A noisy table has quiet days."""
    leeway = (high / max(low, 1)) ** 2
    return count < min(_HALF * high, low / leeway) or count > max(low / _HALF, high * leeway)


def _edge(watch: Watch, seconds: Floats, span: Floats, verb: str, side: int) -> Figure:
    """When in its period the first row comes, or the last."""
    step, rows = watch.grid.step, watch.summaries.rows

    def text(minutes: float) -> str:
        if step > DAY:
            return f"day {int(minutes // 1440) + 1}"
        return f"{int(minutes // 60):02}:{int(minutes % 60):02}" if step == DAY else f"minute {minutes:.3g}"

    return Figure(
        Finding.PARTIAL_PERIOD,
        ROW_COUNT,
        seconds / 60,
        lambda at, shown: f"{ROW_COUNT} is {amount_text(rows[at])}, and the rows {verb} at {shown}",
        lambda _: 2 * span / 60 / watch.summaries.usual(rows),  # gaps between rows have a long tail
        lambda _: _LEAST_TIME_CHANGE * span / 60,
        lambda *_: False,
        text,
        limits=(0, step / 60 * 0.9999),
        side=side,
    )


def _slots(grid: Grid, cells: Ints) -> tuple[Ints, int]:
    """A number for each group and place in the week, or in the day if there are few weeks; and how many there are."""
    turn = WEEK if grid.step == DAY or len(grid.numbers) * grid.step >= 3 * WEEK else DAY
    count = max(int(turn // grid.step), 1)
    return cells // len(grid.numbers) * count + grid.numbers[grid.periods_of(cells)] % count, grid.groups * count


def _with_half_loads(watch: Watch, verdicts: Verdicts) -> Verdicts:
    """Compare each count with those close by, which tells a half load better than a level that it has a say in."""
    grid, groups, rows = watch.grid, watch.summaries.groups, watch.summaries.rows
    logs = np.log(rows)
    slots, count = _slots(grid, grid.filled)
    by_slot, order = Ragged.by_slot(slots, count)
    swings = logs - groups.running_median(logs, _CLOSE_BY)
    season = by_slot.quantile(swings[order], 0.5)[slots]
    centre = groups.running_median(logs - season, _CLOSE_BY, leave_out=True) + season
    spread = groups.each(robust_spread(groups, logs - centre))
    severity = (logs - centre) / np.log(_HALF)
    is_half = (severity > 1) & (verdicts.severity <= 1) & (rows < (1 + _HALF) / 2 * verdicts.expected)
    at = np.flatnonzero(is_half & (spread <= _NOISIEST_FOR_HALF) & (centre >= np.log(_FEWEST_FOR_HALF)))
    verdicts.severity[at], verdicts.departure[at] = severity[at], Departure.DIP
    for part, spreads in ((verdicts.expected, 0), (verdicts.low, -1.5), (verdicts.high, 1.5)):
        part[at] = np.exp(centre[at] + spreads * spread[at])
    return verdicts


def _empty_periods(watch: Watch, counts: Figure, verdicts: Verdicts) -> Alerts:
    """Periods without rows, in groups that nearly always have some at that time of the week."""
    grid, groups = watch.grid, watch.summaries.groups
    shape = grid.groups, len(grid.numbers)
    has_rows = (grid.row_counts > 0).reshape(shape) & grid.is_judged
    has_begun = np.logical_or.accumulate(has_rows, axis=1) & grid.is_judged
    is_history = has_begun & np.logical_or.accumulate(has_rows[:, ::-1], axis=1)[:, ::-1]
    slots, count = _slots(grid, np.arange(grid.size))
    with_rows, in_all = (
        np.bincount(slots, each.ravel(), count)[slots].reshape(shape) for each in (has_rows, is_history)
    )
    is_open = with_rows > 0.6 * (in_all - (is_history & ~has_rows))
    is_missing = has_begun & is_open & ~has_rows

    absence = np.cumsum(is_missing, axis=1, dtype=np.int32)
    absence -= np.maximum.accumulate(absence * has_rows, axis=1)  # open periods since the last rows
    open_periods = (is_history & is_open).sum(axis=1)
    outages = (is_history & is_missing & (absence == 1)).sum(axis=1)
    is_reliable = (outages <= 2 + open_periods / 20) & ((is_history & is_missing).sum(axis=1) <= 1 + open_periods / 4)
    is_overdue = ~is_history.any(axis=0)  # nothing has come since, in any group
    # A group that stays away for longer than the periods close by is gone for good.
    cells = np.flatnonzero(is_missing & is_reliable[:, None] & ((absence <= 2 * _CLOSE_BY + 1) | is_overdue))

    # What to expect is known from the latest period with rows in the same slot, or else the first.
    keys = slots[grid.filled] * grid.size + grid.filled
    order = np.argsort(keys)
    places = np.searchsorted(keys[order], slots[cells] * grid.size + cells)
    is_first = (places == 0) | (slots[grid.filled[order[places - 1]]] != slots[cells])
    likes = order[places - 1 + is_first]
    rows, like = counts.values, verdicts.take(likes)
    for part in (like.expected, like.low, like.high):
        np.copyto(part, rows[likes], where=np.isnan(verdicts.expected[likes]))
    like.departure[:] = Departure.ZERO
    # A small count tells only if it is steadier than chance, as with one row for each day.
    is_steady = groups.each(groups.quantile(np.abs(groups.changes(rows)), 0.75) == 0)
    is_sure = (like.expected >= _FEWEST_FOR_EMPTY) | is_steady[likes]

    def tell(entry: int) -> Clause:
        clause = watch.clause(counts, cells[entry], 0, f"{ROW_COUNT} is 0", like.take(np.array([entry])))
        return clause._replace(severity=Severity.ERROR)

    return Alerts(Finding.EMPTY_PERIOD, ROW_COUNT, cells, np.where(is_sure, CERTAIN, 0.5), tell)


def _repeated_periods(watch: Watch) -> Alerts:
    """Periods that hold the load before once more: half or more of the telling columns have the same checksum.

    A column is telling if its checksums do not meet by chance, and seldom stay the same.
    """
    summaries, grid = watch.summaries, watch.grid
    is_large = summaries.rows >= FEWEST_ROWS
    is_same = {}
    for field, part in summaries.columns():
        if "checksum" in part.type.names:
            checksums = numbers(part, "checksum")[summaries.places]
            stays = is_large & (summaries.groups.changes(checksums) == 0)
            others = checksums[is_large & ~stays]
            if len(np.unique(others)) >= 0.99 * len(others) > 9 * np.count_nonzero(stays):
                is_same[field.name] = stays
    votes = sum(is_same.values(), np.zeros(len(is_large)))
    at = np.flatnonzero((votes > 0) & (2 * votes >= len(is_same)) & (summaries.groups.changes(summaries.rows) == 0))

    def tell(entry: int) -> Clause:
        count, before = amount_text(summaries.rows[at[entry]]), grid.times(grid.filled[at[entry] - 1])
        columns = listed((name for name, stays in is_same.items() if stays[at[entry]]), 4)
        text = f"the {count} rows repeat those of {moment_text(float(before), grid.step)}, in {columns}"
        return Clause(Severity.ERROR, text, count)

    return Alerts(Finding.REPEATED_PERIOD, ROW_COUNT, grid.filled[at], np.full(len(at), CERTAIN), tell)


def stray_periods(grid: Grid, time_column: str) -> Alerts:
    cells = np.flatnonzero(grid.row_counts.reshape(grid.groups, -1) * (grid.is_stray & ~grid.is_skipped))
    usual = band_text(*(moment_text(time, grid.step) for time in grid.times(np.flatnonzero(~grid.is_stray)[[0, -1]])))

    def tell(entry: int) -> Clause:
        shown = moment_text(float(grid.times(cells[entry])), grid.step)
        text = f"{time_column} is in the {grid.every} of {shown} in {_rows_text(grid.row_counts[cells[entry]])}"
        return Clause(Severity.ERROR, f"{text}; most rows have {usual}", shown, usual)

    return Alerts(Finding.STRAY_TIME, time_column, cells, np.full(len(cells), CERTAIN), tell)


def undated_rows(grid: Grid, time_column: str, undated: Floats) -> Alerts:
    """Each group's rows without a time. Nothing tells when they came, so they count against its latest period."""
    at = np.flatnonzero(undated * grid.is_judged.any())
    counts = grid.row_counts.reshape(grid.groups, -1)[at]
    shares = undated[at] * np.count_nonzero(counts, axis=1).clip(1) / counts.sum(axis=1).clip(1)  # of a usual period

    def tell(entry: int) -> Clause:
        severity = Severity.ERROR if shares[entry] > _HALF else Severity.WARNING
        text = f"{time_column} is NULL or no date in {_rows_text(undated[at[entry]])}, which no {grid.every} counts"
        return Clause(severity, text, amount_text(undated[at[entry]]))

    cells = (at + 1) * len(grid.numbers) - 1 - np.argmax(grid.is_judged[::-1])
    return Alerts(Finding.NULLS, time_column, cells, np.minimum(shares / _LEAST_COUNT_CHANGE, CERTAIN), tell)


def empty_table(grid: Grid) -> Alerts:
    clause = Clause(Severity.ERROR, f"{ROW_COUNT} is 0, and no earlier {grid.every} has rows either", "0")
    return Alerts(Finding.EMPTY_PERIOD, ROW_COUNT, np.array([0]), np.array([CERTAIN]), lambda _: clause)


def _rows_text(count: float) -> str:
    return f"{amount_text(count)} row{'s' * int(count > 1)}"
