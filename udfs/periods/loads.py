"""What is watched of a period's rows as a whole: a load that is missing, cut short, doubled or wrongly dated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.periods.alerts import ROW_COUNT, Alerts, Told, Watch
from oddduck.udfs.periods.columns import numbers, repeats_watch
from oddduck.udfs.periods.grid import Grid
from oddduck.udfs.series.bars import robust_spread
from oddduck.udfs.series.cycles import DAY, WEEK
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.verdicts import Departure, Verdicts
from oddduck.udfs.series.wording import amount_text, band_text, moment_text

REPEATED_ROWS = "repeated rows"
_LEAST_COUNT_CHANGE = 0.15
_LEAST_TIME_CHANGE = 0.25  # of the time that a period's rows usually span
# Half loads are common, so a count this far below those close by is flagged even where noise may explain it.
_HALF = 0.54
_CLOSE_BY = 7  # periods on either side
_BELOW_EXPECTED = 0.75  # it must be low for its time of the month or year too
_NOISIEST_FOR_HALF = 0.32  # a spread of logarithms beyond which half a load is an ordinary day
_FEWEST_FOR_HALF = 100  # rows; smaller counts halve by chance
_FEWEST_FOR_EMPTY = 9  # rows; a count that is expected to be this high is 0 by chance once in 8,000 periods
_LONGEST_ABSENCE = 15  # periods; after that a group is gone for good
_SEVERITY_OF_EMPTY = 4.0


def load_alerts(summaries: pa.Array, time_column: str, grid: Grid) -> Iterator[Alerts]:
    rows = numbers(summaries, "count")
    counts = Watch(
        ROW_COUNT,
        "row count",
        rows,
        lambda _, shown: f"{ROW_COUNT} is {shown}",
        np.zeros_like,
        lambda expected: np.maximum(_LEAST_COUNT_CHANGE * expected, 2),
        amount_text,
        limits=(0, np.inf),
        decimals=0,
    )
    verdicts = _with_half_loads(grid, rows, counts.verdicts(grid))
    yield counts.alerts(grid, verdicts)
    yield _empty_periods(grid, counts, verdicts)
    yield _stray_periods(grid, rows, time_column)

    if (repeats := numbers(summaries, "repeats")).any():
        copies = repeats_watch(ROW_COUNT, REPEATED_ROWS, repeats, rows, "copies")
        yield replace(
            copies, says=lambda at, shown: f"{ROW_COUNT} is {amount_text(rows[at])}, with {copies.says(at, shown)}"
        ).alerts(grid)

    starts = grid.times(grid.filled)
    earliest, latest = numbers(summaries, "earliest") - starts, numbers(summaries, "latest") - starts
    span = grid.summaries.each(grid.summaries.quantile(latest - earliest, 0.5))
    if span.any():
        # Rows that end early and are few as well are two signs of one fault.
        shortfall = np.clip(np.nan_to_num(verdicts.expected / rows, nan=1), 0.7, 1.7)
        for values, verb, side in ((earliest, "start", 1), (latest, "end", -1)):
            edge = _edge_watch(grid, np.where(span > 0, values, np.nan), span, rows, verb, side)
            found = edge.verdicts(grid)
            alerts = edge.alerts(grid, replace(found, severity=found.severity * shortfall))
            of_count = verdicts.severity[np.searchsorted(grid.filled, alerts.cells)]
            yield alerts._replace(severity=alerts.severity + of_count * (alerts.severity > 1))


def _edge_watch(grid: Grid, seconds: Floats, span: Floats, rows: Floats, verb: str, side: int) -> Watch:
    """When in its period the first row comes, or the last."""

    def text(minutes: float) -> str:
        if grid.step > DAY:
            return f"day {int(minutes // 1440) + 1}"
        return f"{int(minutes // 60):02}:{int(minutes % 60):02}" if grid.step == DAY else f"minute {minutes:.3g}"

    usual_rows = grid.summaries.each(grid.summaries.quantile(rows, 0.5))
    return Watch(
        ROW_COUNT,
        "partial period",
        seconds / 60,
        lambda at, shown: f"{ROW_COUNT} is {amount_text(rows[at])}, and the rows {verb} at {shown}",
        lambda _: 2 * span / 60 / usual_rows,  # gaps between rows have a long tail
        lambda _: _LEAST_TIME_CHANGE * span / 60,
        text,
        limits=(0, grid.step / 60 * 0.9999),
        side=side,
    )


def _slots(grid: Grid, cells: Ints) -> tuple[Ints, int]:
    """A number for each group and place in the week, or in the day if there are few weeks; and how many there are."""
    turn = WEEK if grid.step == DAY or len(grid.numbers) * grid.step >= 3 * WEEK else DAY
    count = max(int(turn // grid.step), 1)
    return cells // len(grid.numbers) * count + grid.numbers[grid.periods_of(cells)] % count, grid.groups * count


def _with_half_loads(grid: Grid, rows: Floats, verdicts: Verdicts) -> Verdicts:
    """Compare each count with those close by, which tells a half load better than a level that it has a say in."""
    groups, logs = grid.summaries, np.log(rows)
    slots, count = _slots(grid, grid.filled)
    by_slot, order = Ragged.by_slot(slots, count)
    swings = logs - groups.running_median(logs, _CLOSE_BY)
    season = by_slot.quantile(swings[order], 0.5)[slots]
    centre = groups.running_median(logs - season, _CLOSE_BY, leave_out=True) + season
    spread = groups.each(robust_spread(groups, logs - centre))
    severity = (logs - centre) / np.log(_HALF)
    is_half = (severity > 1) & (verdicts.severity <= 1) & (rows < _BELOW_EXPECTED * verdicts.expected)
    at = np.flatnonzero(is_half & (spread <= _NOISIEST_FOR_HALF) & (centre >= np.log(_FEWEST_FOR_HALF)))
    verdicts.severity[at], verdicts.departure[at] = severity[at], Departure.DIP
    for part, spreads in ((verdicts.expected, 0), (verdicts.low, -1.5), (verdicts.high, 1.5)):
        part[at] = np.exp(centre[at] + spreads * spread[at])
    return verdicts


def _empty_periods(grid: Grid, counts: Watch, verdicts: Verdicts) -> Alerts:
    """Periods without rows, in groups that nearly always have some at that time of the week."""
    shape = grid.groups, len(grid.numbers)
    summary = np.full(grid.size, -1)
    summary[grid.filled] = np.arange(len(grid.filled))
    has_rows = (summary >= 0).reshape(shape) & ~grid.is_stray
    has_begun = np.logical_or.accumulate(has_rows, axis=1) & ~grid.is_stray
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
    cells = np.flatnonzero(is_missing & is_reliable[:, None] & ((absence <= _LONGEST_ABSENCE) | is_overdue))

    # What to expect is known from the latest period with rows in the same slot, or else the first.
    keys = slots[grid.filled] * grid.size + grid.filled
    order = np.flatnonzero(has_rows.ravel()[grid.filled])
    order = order[np.argsort(keys[order])]
    places = np.searchsorted(keys[order], slots[cells] * grid.size + cells)
    is_first = (places == 0) | (slots[grid.filled[order[places - 1]]] != slots[cells])
    likes = order[places - 1 + is_first]
    rows, like = counts.values, verdicts.take(likes)
    for part in (like.expected, like.low, like.high):
        np.copyto(part, rows[likes], where=np.isnan(verdicts.expected[likes]))
    like.departure[:] = Departure.ZERO
    # A small count tells only if it is steadier than chance, as with one row for each day.
    is_steady = grid.summaries.quantile(np.abs(grid.summaries.changes(rows)), 0.75) == 0
    is_sure = (like.expected >= _FEWEST_FOR_EMPTY) | is_steady[cells // shape[1]]

    def tell(entry: int) -> Told:
        expected, low, high = counts.expectation(grid, cells[entry], 0, like, entry)
        return Told(f"{ROW_COUNT} is 0; {expected}", "0", band_text(amount_text(low), amount_text(high)), low, high)

    return Alerts(ROW_COUNT, "empty period", cells, np.where(is_sure, _SEVERITY_OF_EMPTY, 0.5), tell)


def _stray_periods(grid: Grid, rows: Floats, time_column: str) -> Alerts:
    at = np.flatnonzero(grid.is_stray[grid.periods_of(grid.filled)])
    times = grid.times(np.flatnonzero(~grid.is_stray)[[0, -1]])
    usual = band_text(*(moment_text(time, grid.step) for time in times))

    def tell(entry: int) -> Told:
        shown = moment_text(float(grid.times(grid.filled[at[entry]])), grid.step)
        count = f"{amount_text(rows[at[entry]])} row{'s' * int(rows[at[entry]] > 1)}"
        return Told(f"{time_column} is in the {grid.every} of {shown} in {count}; most rows have {usual}", shown, usual)

    return Alerts(
        time_column, f"stray time: {time_column}", grid.filled[at], np.full(len(at), _SEVERITY_OF_EMPTY), tell
    )
