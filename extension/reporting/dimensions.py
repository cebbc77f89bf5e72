"""A column laid along an axis. SQL places and bins the rows, so a picture shows them all at any size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axis import Axis, XAxis

from oddduck.connection.workspace import Workspace
from oddduck.files.columns import number_in
from oddduck.reporting.style import label
from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import element_of, folded
from oddduck.udfs.detector.columns.wording import number_text
from oddduck.udfs.errors import OddduckError, suggestion
from oddduck.udfs.sqlgen.literals import identifier, string

_MOST_CATEGORIES = 10
_SQUEEZE_BEYOND = 40  # times the span of the bulk of the rows
DRAWABLE_DAYS = (-600_000, 2_500_000)  # matplotlib's years run from 1 to 9999
_CHARACTERS_ACROSS, _LINES_UP = 42, 11  # of an axis on a phone
_DATES = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]  # for ticks that are years apart, months apart, and so on
_FIRST_OF_EACH = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
_POSITIONS = {
    **dict.fromkeys([Kind.INTEGER, Kind.NUMBER], "({})::DOUBLE"),
    **dict.fromkeys([Kind.DATE, Kind.TIMESTAMP], "(epoch(({})::TIMESTAMP) / 86400)"),
    Kind.TIME: "(epoch({}) / 3600)",
    Kind.INTERVAL: "epoch({})",
}
UNITS = {Kind.INTERVAL: " (seconds)"}


@dataclass(frozen=True)
class Scale:
    name: str
    position: str  # SQL; NULL for a row that has no place
    low: float
    high: float
    unit: float = 1.0  # what one step of position is in the column
    linear_width: float | None = None  # beyond this, the scale turns logarithmic
    is_date: bool = False
    is_whole: bool = False
    is_clock: bool = False  # its positions are hours of the day
    labels: Sequence[str] = ()  # of the categories at 0, 1 and so on

    def over(self, number: str) -> "Scale":
        """The same axis, for other SQL."""
        return replace(self, position=_finite(number, self.unit))

    def share(self, position: float) -> float:
        """How far along the axis it lies, from 0 to 1."""
        width = self.linear_width
        low, high, at = (math.asinh(each / width) if width else each for each in (self.low, self.high, position))
        return (at - low) / (high - low) if high > low else 0.5

    def ticks(self, most: int, is_upright: bool = False) -> list[tuple[float, str]]:
        """Round positions with their labels, spaced so that the labels do not touch."""
        if self.is_date:
            locator = dates.AutoDateLocator(minticks=2, maxticks=most + 1)
            pad = 0.5 * (self.low == self.high)
            places = locator.tick_values(dates.num2date(self.low - pad), dates.num2date(self.high + pad))
            formatter = dates.ConciseDateFormatter(locator, zero_formats=_FIRST_OF_EACH, formats=_DATES)
            texts = formatter.format_ticks(places)
        else:
            places = self._locator(most).tick_values(self.low, self.high)
            if self.linear_width:  # powers of ten come first, and these fill what room is left
                places = [each * factor for factor in (1, 0.5, 0.2) for each in places]
            texts = [self._text(each) for each in places]
        least_gap = 1 / _LINES_UP if is_upright else (max(map(len, texts), default=0) + 1) / _CHARACTERS_ACROSS
        kept: list[tuple[float, str]] = []
        for place, text in zip(map(float, places), texts, strict=True):
            is_clear = all(abs(self.share(place) - self.share(other)) > least_gap for other, _ in kept)
            if self.low <= place <= self.high and is_clear:
                kept.append((place, text))
        return sorted(kept)

    def edges(self, bins: int) -> Floats:
        if self.is_whole and not self.linear_width:  # or some bins would span more values than others
            step = math.ceil((self.high - self.low + 1) / bins)
            return self.low - 0.5 + step * np.arange(math.ceil((self.high - self.low + 1) / step) + 1.0)
        if not self.linear_width:
            pad = 0 if self.high > self.low else abs(self.low) / 10 or 0.5
            return np.linspace(self.low - pad, self.high + pad, bins + 1)
        ends = np.arcsinh(np.array([self.low, self.high]) / self.linear_width)
        return np.sinh(np.linspace(ends[0], ends[1], bins + 1)) * self.linear_width

    def bin(self, bins: int) -> str:
        edges, position = self.edges(bins), self.position
        if self.linear_width:
            edges = np.arcsinh(edges / self.linear_width)
            position = f"asinh({position} / {self.linear_width:e})"
        share = f"({position} - {edges[0]:.17e}) / {edges[-1] - edges[0] or 1:.17e}"
        return f"least(greatest(floor({share} * {len(edges) - 1}), 0), {len(edges) - 2})::INTEGER"

    def dress(self, axis: Axis) -> None:
        """Give an axis of matplotlib's this scale, its ticks and its name."""
        which = "x" if isinstance(axis, XAxis) else "y"
        if self.linear_width:
            getattr(axis.axes, f"set_{which}scale")("asinh", linear_width=self.linear_width)
            axis.set_ticks([], minor=True)
        if self.labels:
            texts, ends = [label(each, 22) for each in self.labels], (-0.6, self.high + 0.6)
            is_crowded = which == "x" and max(map(len, texts)) * len(texts) > _CHARACTERS_ACROSS
            axis.set_ticks(range(len(texts)), texts, rotation=30 * is_crowded)
            axis.axes.set(**{f"{which}lim": ends if which == "x" else ends[::-1]})
        elif self.is_date:
            axis.axis_date()
        else:
            axis.set_major_locator(self._locator(7))
            axis.set_major_formatter(lambda at, _: self._text(at))
        axis.set_label_text(label(self.name) + (" (log scale)" if self.linear_width else ""))

    def _locator(self, most: int) -> ticker.Locator:
        if self.linear_width:
            return ticker.FixedLocator(self._decades(self.linear_width))
        return ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.is_whole)

    def _text(self, position: float) -> str:
        if self.is_clock:
            return str(timedelta(seconds=round(position * 3600))).zfill(8).removesuffix(":00")
        return number_text(float(position) * self.unit, 10)

    def _decades(self, width: float) -> list[float]:
        first, last = (math.ceil(math.log10(each)) for each in (width, max(-self.low, self.high)))
        step = math.ceil((last - first + 1) / (3 if self.low < -width and self.high > width else 6))
        powers = [10.0**power for power in range(first + step - 1, last + 1, step)]
        return [*(-each for each in reversed(powers)), 0, *powers]


def find_field(types: dict[str, str], name: str) -> Field:
    fields = {folded(column): Field(column, sql_type) for column, sql_type in types.items()}
    array, _, index = name.removesuffix("]").rpartition("[")
    if folded(name) in fields:
        return fields[folded(name)]
    if folded(array) in fields and index.isdecimal():
        return element_of(fields[folded(array)], int(index))
    raise OddduckError(f"There is no column '{name}' to draw.{suggestion(name, types)}")


def dimension(space: Workspace, table: str, row: str, field: Field) -> Scale:
    """The axis for a field, on which the one row of `row` has a place."""
    column = identifier(field)
    is_text = field.sql_type == "VARCHAR"
    number = number_in(space, table, column) if is_text else _POSITIONS.get(field.kind, "").format(column)
    if not number:
        return _categories(space, table, row, field.name, f"{column}::VARCHAR")
    if not space.value(f"SELECT isfinite({number}) FROM {row}"):
        state = f"CASE WHEN isfinite({number}) THEN 'has a value' WHEN isinf({number}) THEN 'infinite' END"
        return _categories(space, table, row, field.name, state)
    return scale(space, table, field.name + UNITS.get(field.kind, ""), number, field.kind)


def scale(space: Workspace, table: str, name: str, number: str, kind: Kind = Kind.NUMBER) -> Scale:
    """An axis that spans the finite values of `number`, of which there must be one."""
    finite = f"(SELECT {number} AS v FROM {table} WHERE isfinite({number}))"
    [(low, high, is_whole)] = space.rows(f"SELECT min(v), max(v), bool_and(v = floor(v)) FROM {finite}")
    size = max(-low, high)
    # Near the ends of a double's range, matplotlib's own sums overflow or vanish.
    unit = 10.0 ** max(math.floor(math.log10(size)), -307) if size and not 1e-20 < size < 1e100 else 1.0
    position = _finite(number, unit)
    low, high = low / unit, high / unit
    if kind in (Kind.DATE, Kind.TIMESTAMP) and DRAWABLE_DAYS[0] < low <= high < DRAWABLE_DAYS[1]:
        return Scale(name, position, low, high, is_date=True)
    bulk = space.value(
        f"SELECT quantile_disc(v, [0.05, 0.9]) FROM (FROM {finite} ORDER BY hash(row_number() OVER ()) ASC LIMIT 20000)"
    )
    reach = max(map(abs, bulk)) / unit
    is_squeezed = reach > 0 and high - low > _SQUEEZE_BEYOND * reach
    width = max(reach / 4, size / unit * 1e-250) if is_squeezed else None
    return Scale(name, position, low, high, unit, width, is_whole=is_whole and size < 2**50, is_clock=kind is Kind.TIME)


def _finite(number: str, unit: float) -> str:
    return f"(CASE WHEN isfinite({number}) THEN {number} / {unit:e} END)"


def _categories(space: Workspace, table: str, row: str, name: str, text: str) -> Scale:
    """The commonest values, and the row's own."""
    text = f"coalesce(left({text}, 200), 'NULL')"
    own = space.value(f"SELECT {text} FROM {row}")
    found = space.rows(
        f"SELECT {text} FROM {table} GROUP BY 1 ORDER BY count(*) DESC, 1 ASC LIMIT {_MOST_CATEGORIES + 1}"
    )
    labels = [value for (value,) in found]
    has_others = len(labels) > _MOST_CATEGORIES
    if has_others:
        labels = list(dict.fromkeys([*labels[: _MOST_CATEGORIES - 2], own]))
    places = " ".join(f"WHEN {string(value)} THEN {place}" for place, value in enumerate(labels))
    position = f"(CASE {text} {places} ELSE {len(labels)} END)"
    labels += ["(all others)"] * has_others
    return Scale(name, position, 0, len(labels) - 1, is_whole=True, labels=labels)
