"""The figures that are watched: how each is computed and worded, and how much it must change to matter."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.roles import UNUSED_ROLES, Role, name_words
from oddduck.udfs.periods.keys import Finding
from oddduck.udfs.periods.labels import Labels
from oddduck.udfs.periods.summaries import Summaries, numbers
from oddduck.udfs.series.thresholds import SPREADS
from oddduck.udfs.series.wording import amount_text

ROW_COUNT = "row_count"
CERTAIN = 4.0  # the excess of what is wrong beyond doubt
FEWEST_ROWS = 30  # that give a spread, or show a pattern to be no chance
UNIT_FACTOR = 5.0  # business seldom moves a level this much; a slip of unit does
_LEAST_FAULT_CHANGE = 1.0  # percentage points, of NULLs, infinities and repeats
_LEAST_MIX_CHANGE = 10.0  # percentage points, of a label; also the most that a key repeats
_LEAST_CHANGE = 0.5  # of a spread, for it and for its level; of the rows, for their signs


@dataclass(frozen=True)
class Figure:
    """Arrays have an entry for each summary. `chance` and `least_change` take the expected values."""

    kind: Finding
    column: str
    values: Floats  # NaN where there is none
    says: Callable[[int, str], str]  # from a summary and its value in words, to how the clause opens
    chance: Callable[[Floats], Floats]  # the standard error that a summary's number of rows leaves
    least_change: Callable[[Floats], Floats | float]  # that anyone would care about
    is_gross: Callable[[float, float, float], bool]  # whether a value is an error, given the usual low and high
    text: Callable[[float], str]
    limits: tuple[float, float] = (0, np.inf)
    side: int = 0  # 1 or -1 if only a rise or only a fall matters
    of_rows: Callable[[Floats], Floats] | None = None  # from sampled values, to those whose mean the figure follows
    is_forbidden: bool = False  # the role `unique` allows it no value but 0

    def excess(self, expected: Floats, chance: Floats, has_vanished: np.ndarray | bool) -> Floats:
        """The change over the least that both matters and is beyond chance. Above 1 it is a finding."""
        change = self.values - expected
        size = change * self.side if self.side else np.abs(change)
        matters = np.where(has_vanished, np.inf, size / self.least_change(expected))
        return np.minimum(matters, size / (SPREADS * chance))


def percent_text(value: float) -> str:
    """Never 0% unless it is none, nor 100% unless it is all."""
    if 0 < value < 0.05:
        return "under 0.1%"
    return f"{value:.1f}%".replace("100.0", "99.9") if 99.5 <= value < 100 else f"{amount_text(round(value, 1), 3)}%"


def _share(kind: Finding, column: str, counts: Floats, rows: Floats, says: str, least_change: float) -> Figure:
    """`says` is what holds for so many of the rows. It is gross if it holds for all, or never did before."""

    def chance(expected: Floats) -> Floats:
        share = np.clip(expected / 100, 0, 1)
        return 100 * np.sqrt(np.maximum(share * (1 - share), 1 / rows) / rows)

    return Figure(
        kind,
        column,
        100 * (counts / rows),
        lambda _, shown: f"{says} in {shown} of the rows",
        chance,
        lambda _: least_change,
        lambda value, low, high: value == 100 or high == 0,
        percent_text,
        limits=(0, 100),
    )


def _repeats(kind: Finding, column: str, part: pa.ChunkedArray, different: Floats | None, says: str) -> Figure:
    """From the number of `different` values if they were counted, else from a sample."""
    present = rows = numbers(part, "present")
    if different is None:
        rows, different = numbers(part, "repeats", "count"), numbers(part, "repeats", "different")
    return replace(
        _share(kind, column, rows - different, rows, says, _LEAST_FAULT_CHANGE),
        says=lambda at, shown: f"{says} in {'about ' * int(rows[at] < present[at])}{shown} of the rows",
        is_gross=lambda value, low, high: high == 0 or value > high + 2 * _LEAST_MIX_CHANGE,
        side=1,
    )


def figures(summaries: Summaries) -> Iterator[Figure]:
    """All that period_outliers and outlier_changes have in common."""
    rows = summaries.rows
    copies = _repeats(Finding.REPEATED_ROWS, ROW_COUNT, summaries.parts["rows"].take(summaries.places), None, "copies")
    yield replace(
        copies, says=lambda at, shown: f"{ROW_COUNT} is {amount_text(rows[at])}, with {copies.says(at, shown)}"
    )
    for field, part in summaries.columns():
        yield from _of_column(summaries, field, part.take(summaries.places))


def _of_column(summaries: Summaries, field: Field, part: pa.ChunkedArray) -> Iterator[Figure]:
    name, kept, rows = field.name, part.type.names, summaries.rows
    role = summaries.selection.given_role(field)
    is_unique = role is Role.UNIQUE
    present = np.nan_to_num(numbers(part, "present"))
    nulls = _share(Finding.NULLS, name, rows - present, rows, f"{name} is NULL", _LEAST_FAULT_CHANGE)
    yield replace(nulls, of_rows=lambda values: 1.0 * np.isnan(values), is_forbidden=is_unique)

    counted = summaries.part("different", field)
    if is_unique or "repeats" in kept:
        different = None if counted is None else counted.to_numpy()[summaries.places]
        repeats = _repeats(Finding.REPEATED_KEYS, name, part, different, f"{name} repeats")
        is_key = is_unique | (summaries.usual(repeats.values) <= _LEAST_MIX_CHANGE)
        yield replace(repeats, values=np.where(is_key, repeats.values, np.nan), is_forbidden=is_unique)
    if "trues" in kept:
        trues = _share(Finding.LABELS, name, numbers(part, "trues"), present, f"{name} is true", _LEAST_MIX_CHANGE)
        yield replace(trues, of_rows=np.asarray, is_gross=_is_gone)
    if "labels" in kept and role not in UNUSED_ROLES:
        yield from _of_labels(summaries, name, Labels(part), present)
    if "moments" in kept:
        infinite = present - numbers(part, "moments", "plain", "count")
        infinities = _share(Finding.INFINITY, name, infinite, rows, f"{name} is infinite", _LEAST_FAULT_CHANGE)
        yield replace(infinities, of_rows=lambda values: 1.0 * np.isinf(values), side=1)
        if role is Role.NUMBER if role else not {"id", "key"} & set(name_words(name)[-1:]):
            yield from _of_amounts(summaries, field, part)


def _is_gone(value: float, low: float, high: float) -> bool:
    return value == 0 and low >= _LEAST_MIX_CHANGE


def _of_labels(summaries: Summaries, name: str, labels: Labels, present: Floats) -> Iterator[Figure]:
    def of_label(bucket: int, label: str) -> Figure:
        rows = labels.rows_of(bucket)
        # Either side of a lasting change counts, but not a label that only turns up now and then.
        is_steady = summaries.groups.each(summaries.groups.mean(rows > 0) >= 0.45)
        share = _share(
            Finding.LABELS, name, np.where(is_steady, rows, np.nan), present, f"{name} is '{label}'", _LEAST_MIX_CHANGE
        )
        says = share.says
        return replace(
            share,
            says=lambda at, shown: says(at, shown) + labels.successor(bucket, at),
            of_rows=lambda buckets: np.where(np.isnan(buckets), np.nan, buckets == bucket),
            is_gross=_is_gone,
        )

    # A label that names a year, as '2023-01' does, is bound to come and go.
    return (of_label(*each) for each in labels.commonest() if not re.search(r"(?<!\d)(19|20)\d\d(?!\d)", each[1]))


def _moments(part: pa.ChunkedArray, scale: str) -> tuple[Floats, Floats, Floats]:
    """Count, mean and standard deviation. Rounded, since the last digits of a sum depend on the order of the rows."""
    count, sums, squares = (numbers(part, "moments", scale, name) for name in ("count", "sum", "squares"))
    mean = sums / count
    variance = squares / count - mean * mean
    spread = np.sqrt(np.where(variance > 1e-11 * mean * mean, variance, 0))
    return count, _rounded(mean, 36), np.where(count > 1, _rounded(spread, 16), np.nan)


def _rounded(values: Floats, bits: int) -> Floats:
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * 2.0**bits), exponents - bits)


def _of_amounts(summaries: Summaries, field: Field, part: pa.ChunkedArray) -> Iterator[Figure]:
    name = field.name
    count, level, spread = _moments(part, "plain")
    positive = numbers(part, "moments", "logs", "count")
    if not np.array_equal(numbers(part, "moments", "plain", "squares"), positive, equal_nan=True):  # not just 0 and 1
        signs = _share(Finding.SIGNS, name, count - positive, count, f"{name} is 0 or less", 100 * _LEAST_CHANGE)
        yield replace(signs, side=1, of_rows=lambda values: np.where(np.isnan(values), np.nan, values <= 0))
    if field.kind is Kind.INTEGER and "repeats" in part.type.names and _is_no_amount(summaries, part, level, spread):
        return

    is_logged = bool(np.nansum(positive) >= 0.8 * np.nansum(count))
    if is_logged:
        count, mean, spread = _moments(part, "logs")
        level = np.exp(mean)
    usual = np.nan_to_num(summaries.usual(spread))
    # However widely positive values vary, it matters if all grow by a quarter.
    least = np.minimum(usual, _LEAST_CHANGE) * _LEAST_CHANGE if is_logged else usual * _LEAST_CHANGE

    def scaled(values: Floats) -> Floats:
        on_scale = np.log(values) if is_logged else values
        return np.where(np.isfinite(on_scale), on_scale, np.nan)

    yield Figure(
        Finding.LEVEL,
        name,
        np.where(count >= np.minimum(summaries.usual(count), 5), level, np.nan),
        lambda _, shown: f"{name} {'is typically' if is_logged else 'averages'} {shown}",
        lambda expected: (np.abs(expected) if is_logged else 1) * usual / np.sqrt(count),
        lambda expected: (np.minimum(level, expected) if is_logged else 1) * least + 1e-6 * np.abs(expected),
        lambda *seen: is_logged and _is_other_unit(*seen),
        partial(amount_text, digits=4),
        limits=(-np.inf if (level < 0).any() else 0, np.inf),
        of_rows=scaled,
    )
    yield Figure(
        Finding.SPREAD,
        name,
        np.where(count >= FEWEST_ROWS, spread, np.nan),
        lambda _, shown: f"{name} {'typically varies by' if is_logged else 'has a standard deviation of'} {shown}",
        lambda expected: np.abs(expected) / np.sqrt(count),
        lambda expected: np.minimum(spread, np.abs(expected)) * _LEAST_CHANGE + 1e-9,
        lambda *seen: _is_other_unit(*seen) and (seen[0] == 0 or not is_logged),
        lambda value: f"{amount_text(np.exp(min(value, 700)), 3)}x" if is_logged else amount_text(value, 3),
        of_rows=lambda values: (scaled(values) - np.ma.median(np.ma.masked_invalid(scaled(values)))) ** 2,
    )


def _is_other_unit(value: float, low: float, high: float) -> bool:
    return not low / UNIT_FACTOR <= value <= high * UNIT_FACTOR


def _is_no_amount(summaries: Summaries, part: pa.ChunkedArray, mean: Floats, spread: Floats) -> bool:
    """Whether integers are a stamp or a serial number.

    A stamp is one small number in each period, such as its month. Serial numbers nearly always lie above those before.
    """
    usual, known = np.nan_to_num(summaries.usual(spread)), mean[np.isfinite(mean)]
    if not usual.any() and len(np.unique(known)) > 1 and known.max() <= 366 and known.min() <= 12:
        return True
    rises = summaries.groups.changes(mean) > usual
    if summaries.is_pair:  # one rise proves little, unless the numbers are many, and as close as if handed out in turn
        different = numbers(part, "present") * numbers(part, "repeats", "different") / numbers(part, "repeats", "count")
        rises &= bool(np.all((different >= FEWEST_ROWS) & (spread < different)))
    return bool(np.count_nonzero(rises) > 0.9 * (len(mean) - len(summaries.groups)))
