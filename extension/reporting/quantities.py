"""The number that is off in a finding: a column's own value, or one that is worked out from several."""

from collections.abc import Callable
from dataclasses import dataclass

from oddduck.reporting.dimensions import UNITS
from oddduck.reporting.findings import Finding
from oddduck.reporting.judged import Judged
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.detector.columns.wording import duration_text, number_text

_MOMENTS = (Kind.DATE, Kind.TIMESTAMP)
_TIME_UNITS = {"days": SECONDS_PER_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
_RATE_DIGITS = 3  # as in the reason


@dataclass(frozen=True)
class Quantity:
    name: str
    sql: str
    kind: Kind = Kind.NUMBER
    heading: str = ""  # in the list of rows, if it is worked out
    text: Callable[[float], str] = number_text
    limit: float | None = None  # that no ordinary row crosses


def value_of(table: Judged, name: str) -> Quantity | None:
    """None for a column of labels."""
    position, kind = table.position(name), table.kind(name)
    return Quantity(name + UNITS.get(kind, ""), position, kind) if position else None


def worked_out(finding: Finding) -> Quantity | None:
    """None if the finding is about a column's own value."""
    table = finding.table
    scaled = [name for name in finding.columns if table.position(name)]
    moments = [name for name in scaled if table.kind(name) in _MOMENTS]
    amounts = [name for name in scaled if name not in moments]
    if finding.evidence == "duration" and len(moments) >= 2:
        return _duration(finding, *_rising(table, *moments[:2]))
    if finding.evidence == "ratio" and len(moments) >= 2 and amounts:
        return _rate(finding, amounts[0], *_rising(table, *moments[:2]))
    if finding.evidence == "ordering" and len(scaled) >= 2:
        start, end = _rising(table, *scaled[:2])
        if len(moments) >= 2:
            return _duration(finding, start, end, limit=0)
        return Quantity(f"{end} minus {start}", _difference(table, start, end), heading="Difference", limit=0)
    return None


def _rising(table: Judged, first: str, second: str) -> tuple[str, str]:
    """In the order that ordinary rows have."""
    rise = table.space.value(f"SELECT sum(sign({_difference(table, first, second)})) FROM {table.ordinary}")
    return (second, first) if rise and rise < 0 else (first, second)


def _difference(table: Judged, start: str, end: str) -> str:
    return f"({table.position(end)} - {table.position(start)})"


def _seconds(table: Judged, start: str, end: str) -> str:
    return f"round({_difference(table, start, end)} * {SECONDS_PER_DAY}, 3)"


def _duration(finding: Finding, start: str, end: str, limit: float | None = None) -> Quantity:
    seconds = _seconds(finding.table, start, end)
    longest = finding.table.space.value(f"SELECT max(abs({seconds})) FROM {finding.rows}") or 0
    unit = next((name for name, size in _TIME_UNITS.items() if longest >= 2 * size), "seconds")
    size = _TIME_UNITS[unit]
    return Quantity(
        f"{unit} from {start} to {end}",
        f"({seconds} / {size})",
        heading="Time between",
        text=lambda value: duration_text(value * size),
        limit=limit,
    )


def _rate(finding: Finding, amount: str, start: str, end: str) -> Quantity:
    per, size = ("a day", SECONDS_PER_DAY) if f"{amount} a day" in finding.summary else ("an hour", 3600)
    return Quantity(
        f"{amount} {per}",
        f"({finding.table.position(amount)} * {size} / nullif({_seconds(finding.table, start, end)}, 0))",
        heading="Rate",
        text=lambda value: f"{number_text(value, _RATE_DIGITS)} {per}",
    )
