"""What is watched of each column. `sql/periods/summary.sql` makes the summaries."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.roles import Role, name_words
from oddduck.udfs.periods.alerts import Watch, three_digits
from oddduck.udfs.periods.grid import Grid
from oddduck.udfs.series.wording import amount_text

REPEATS_SAMPLE = 256
_MOST_LABELS = 24  # the commonest are watched
_LEAST_LABEL_SHARE = 0.002
_BUCKETS = 1024
_LEAST_MIX_CHANGE = 10.0  # percentage points; a label that vanishes counts whatever its share
_LEAST_FAULT_CHANGE = 1.0  # the same, for NULLs and repeated keys
_LEAST_LEVEL_CHANGE = 0.5  # of the spread within a period
_LEAST_SPREAD_CHANGE = 0.6  # of that spread
_LEAST_SIGN_CHANGE = 50.0  # percentage points: values were zeroed or negated, and did not just drift across 0
_FEWEST_FOR_LEVEL, _FEWEST_FOR_SPREAD = 5, 30  # rows
_MOST_REPEATS_OF_KEY = 10.0  # percent


def numbers(summaries: pa.Array, *path: str) -> Floats:
    return pc.struct_field(summaries, list(path)).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def percent_text(value: float) -> str:
    """Never 100% unless it is all."""
    return f"{value:.1f}%".replace("100.0", "99.9") if 99.5 <= value < 100 else f"{three_digits(round(value, 1))}%"


def share_watch(column: str, finding: str, shares: Floats, rows: Floats, says: str, least_change: float) -> Watch:
    """`says` is what holds for that share of the rows."""

    def chance(expected: Floats) -> Floats:
        share = np.clip(expected / 100, 0, 1)
        return 100 * np.sqrt(np.maximum(share * (1 - share), 1 / rows) / rows)

    return Watch(
        column,
        finding,
        100 * shares,
        lambda _, shown: f"{says} in {shown} of the rows",
        chance,
        lambda _: least_change,
        percent_text,
        limits=(0, 100),
    )


def repeats_watch(column: str, finding: str, shares: Floats, rows: Floats, says: str) -> Watch:
    watch = share_watch(column, finding, shares, np.minimum(rows, REPEATS_SAMPLE), says, _LEAST_FAULT_CHANGE)
    return replace(
        watch,
        side=1,
        says=lambda at, shown: f"{says} in {'about ' * int(rows[at] > REPEATS_SAMPLE)}{shown} of the rows",
    )


def watches(field: Field, role: Role | None, summaries: pa.Array, rows: Floats, grid: Grid) -> Iterator[Watch]:
    """`role` is the user's, if any."""
    name, parts = field.name, summaries.type.names
    present = np.nan_to_num(numbers(summaries, "present"))
    if (present < rows).any():
        nulls = share_watch(name, f"nulls: {name}", 1 - present / rows, rows, f"{name} is NULL", _LEAST_FAULT_CHANGE)
        yield nulls
        # However much its share of NULLs swings, a column that is gone altogether stands out.
        gone = share_watch(name, nulls.finding, present / rows, rows, f"{name} is NULL", _LEAST_FAULT_CHANGE)
        yield replace(gone, is_complement=True)
    if "trues" in parts:
        shares = numbers(summaries, "trues") / present
        yield share_watch(name, f"labels: {name}", shares, rows, f"{name} is true", _LEAST_MIX_CHANGE)
    if "repeats" in parts:
        repeats = numbers(summaries, "repeats")
        is_key = 100 * _usual(grid, repeats) <= _MOST_REPEATS_OF_KEY
        if (is_key & (repeats > 0)).any():
            repeats = np.where(is_key, repeats, np.nan)
            yield repeats_watch(name, f"repeated keys: {name}", repeats, present, f"{name} repeats")
    is_amount = role is Role.NUMBER if role else not {"id", "key"} & set(name_words(name)[-1:])
    if "moments" in parts and is_amount:
        yield from _of_amounts(field, summaries.field("moments"), grid)
    if "labels" in parts and role not in (Role.IDENTIFIER, Role.FREE_TEXT):
        yield from _of_labels(name, summaries.field("labels"), np.where(present > 0, present, np.nan), grid)


def _usual(grid: Grid, values: Floats) -> Floats:
    """The median of each summary's group."""
    return grid.summaries.each(grid.summaries.quantile(values, 0.5))


def _mean_and_spread(count: Floats, sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Rounded, since the last digits of a sum depend on the order of the rows."""
    mean = sums / count
    variance = squares / count - mean * mean
    spread = np.sqrt(np.where(variance > 1e-11 * mean * mean, variance, 0))
    return _rounded(mean, 36), np.where(count > 1, _rounded(spread, 16), np.nan)


def _rounded(values: Floats, bits: int) -> Floats:
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * 2.0**bits), exponents - bits)


def _of_amounts(field: Field, moments: pa.Array, grid: Grid) -> Iterator[Watch]:
    name = field.name
    count, positive = numbers(moments, "count"), numbers(moments, "positive")
    mean, spread = _mean_and_spread(count, numbers(moments, "sum"), numbers(moments, "squares"))
    is_flag = np.array_equal(numbers(moments, "squares"), positive, equal_nan=True)
    if (positive < count).any() and not is_flag:
        signs = share_watch(
            name, f"signs: {name}", 1 - positive / count, count, f"{name} is 0 or less", _LEAST_SIGN_CHANGE
        )
        yield replace(signs, side=1)

    unit: Callable[[Floats], Floats]
    spread_text: Callable[[float], str]
    if np.nansum(positive) >= 0.8 * np.nansum(count):
        mean, spread = _mean_and_spread(positive, numbers(moments, "logs"), numbers(moments, "squared_logs"))
        level, count, unit = np.exp(mean), positive, np.abs
        level_says, spread_says, spread_text = "is typically", "typically varies by", _factor_text
    else:
        level, unit = mean, np.ones_like
        level_says, spread_says, spread_text = "averages", "has a standard deviation of", three_digits
    usual = np.nan_to_num(_usual(grid, spread))
    if field.kind is Kind.INTEGER and (_is_stamp(level, usual) or _is_serial(grid, level, usual * unit(level))):
        return
    yield Watch(
        name,
        f"level: {name}",
        np.where(count >= np.minimum(_usual(grid, count), _FEWEST_FOR_LEVEL), level, np.nan),
        lambda _, shown: f"{name} {level_says} {shown}",
        lambda expected: unit(expected) * usual / np.sqrt(count),
        lambda expected: unit(expected) * usual * _LEAST_LEVEL_CHANGE + 1e-6 * np.abs(expected),
        lambda value: amount_text(value, 4),
        limits=(-np.inf if (level < 0).any() else 0, np.inf),
    )
    yield Watch(
        name,
        f"spread: {name}",
        np.where(count >= _FEWEST_FOR_SPREAD, spread, np.nan),
        lambda _, shown: f"{name} {spread_says} {shown}",
        lambda expected: np.abs(expected) / np.sqrt(count),
        lambda expected: np.abs(expected) * _LEAST_SPREAD_CHANGE + 1e-9,
        spread_text,
        limits=(0, np.inf),
    )


def _factor_text(spread_of_logs: float) -> str:
    return f"{three_digits(float(np.exp(min(spread_of_logs, 700))))}x"


def _is_stamp(level: Floats, usual_spread: Floats) -> bool:
    """One small whole number for each period, and several over time: its month, or whether it is a holiday."""
    known = np.round(level[np.isfinite(level)])
    return not usual_spread.any() and len(np.unique(known)) > 1 and known.max() <= 366 and known.min() <= 12


def _is_serial(grid: Grid, level: Floats, spread: Floats) -> bool:
    """Nearly every period's numbers lie above those of the one before."""
    return bool(np.count_nonzero(grid.summaries.changes(level) > spread) > 0.9 * (len(level) - grid.groups))


class _Labels:
    """The rows that each bucket of labels has in each summary."""

    def __init__(self, labels: pa.Array) -> None:
        counts, names = labels.field("counts"), labels.field("names")
        self.owners: Ints = pc.list_parent_indices(counts).to_numpy()
        self.buckets: Ints = counts.flatten().field("bucket").to_numpy(zero_copy_only=False)
        self.counts: Floats = numbers(counts.flatten(), "count")
        self.periods = np.bincount(self.buckets, minlength=_BUCKETS)
        self._names, self._summaries = names, len(labels)
        seen = pa.Table.from_struct_array(names.flatten()).group_by(["bucket", "name"]).aggregate([([], "count_all")])
        seen = seen.sort_by([("count_all", "ascending"), ("name", "ascending")])
        self._commonest = dict(zip(seen["bucket"].to_pylist(), seen["name"].to_pylist(), strict=True))

    def name(self, bucket: int) -> str | None:
        return self._commonest.get(bucket)

    def rows_of(self, bucket: int) -> Floats:
        at = self.buckets == bucket
        return np.bincount(self.owners[at], self.counts[at], self._summaries).astype(float)

    def newcomer(self, summary: int, gone: Bools, missing_rows: float) -> str:
        """A label that has about the missing rows here, and comes nowhere but where the other is `gone`."""
        start, stop = np.searchsorted(self.owners, [summary, summary + 1])
        names = {each["bucket"]: each["name"] for each in self._names[summary].as_py() or ()}
        for bucket, count in zip(self.buckets[start:stop].tolist(), self.counts[start:stop], strict=True):
            if count >= missing_rows / 2 and bucket in names and gone[self.rows_of(bucket) > 0].mean() > 0.5:
                return f", while '{names[bucket]}' is new"
        return ""


def _of_labels(name: str, summaries: pa.Array, present: Floats, grid: Grid) -> Iterator[Watch]:
    labels = _Labels(summaries)
    totals = np.bincount(labels.buckets, labels.counts, _BUCKETS)
    least = _LEAST_LABEL_SHARE * np.nansum(present)
    if totals.sum() < 0.9 * np.nansum(present):  # with so many labels, each bucket holds several
        least *= 10
    for bucket in np.argsort(-totals, stable=True)[:_MOST_LABELS].tolist():
        label = labels.name(bucket)
        # A label that names a year, as '2023-01' does, is bound to come and go.
        if totals[bucket] > least and label is not None and not re.search(r"(?<!\d)(19|20)\d\d(?!\d)", label):
            yield _label_watch(name, label, labels, labels.rows_of(bucket), present, grid)


def _label_watch(name: str, label: str, labels: _Labels, rows: Floats, present: Floats, grid: Grid) -> Watch:
    # Either side of a lasting change counts, but not a label that only turns up now and then.
    is_steady = grid.summaries.each(grid.summaries.mean(rows > 0) >= 0.45)
    shares = np.where(is_steady, rows / present, np.nan)
    watch = share_watch(name, f"labels: {name}", shares, present, f"{name} is '{label}'", _LEAST_MIX_CHANGE)
    usual = np.nanmean(np.append(shares[rows > 0], 0))

    def says(at: int, shown: str) -> str:
        return watch.says(at, shown) + ("" if rows[at] else labels.newcomer(at, rows == 0, usual * present[at]))

    return replace(watch, says=says)
