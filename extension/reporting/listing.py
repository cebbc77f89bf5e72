"""A finding's rows as a compact list, with only the values that identify a row or bear on the finding."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from oddduck.reporting.findings import DETAIL, DETAILS, PLACE, SENTENCE, TURN, Finding
from oddduck.reporting.quantities import Quantity
from oddduck.reporting.wording import plain_sentence

_MOST_ROWS = 50
_MOST_COLUMNS = 4  # of the finding's own; more do not fit a sheet of paper
_BEST_TOLD_IN_WORDS = ("hole", "overall")  # no one value is expected

Look = Literal["name", "value", "wrong", "suggested", "words"]


class Cell(NamedTuple):
    heading: str
    text: str | None  # None for an empty value, and "" where there is nothing to say
    look: Look


class Row(NamedTuple):
    place: int
    cells: list[Cell]


@dataclass(frozen=True)
class _Layout:
    naming: list[str]
    columns: list[str]
    quantity: Quantity | None
    remedy: str = ""  # the heading of what the wrong value should be, if that is known
    has_sentences: bool = False


def listed_rows(finding: Finding, quantity: Quantity | None) -> list[Row]:
    """The strongest first. All have the same headings."""
    table, layout = finding.table, _layout(finding, quantity)
    names = [*layout.naming, *layout.columns]
    texts = ", ".join(map(table.text, names))
    found = table.space.rows(
        f"""SELECT {PLACE}, {DETAILS}, {SENTENCE}, {layout.quantity.sql if layout.quantity else "NULL"}, [{texts}]
        FROM {finding.rows} WHERE {TURN} <= {_MOST_ROWS} ORDER BY {TURN} ASC"""
    )
    rows = []
    for place, details, sentence, value, values in found:
        looks: dict[str, Look] = {each["column"]: "wrong" for each in details if layout.columns}
        cells = [
            Cell(name, table.shown(name, text), looks.get(name, "value" if name in layout.columns else "name"))
            for name, text in zip(names, values, strict=True)
        ]
        rows.append(Row(place, [*cells, *_verdict(finding, layout, details[0], sentence, value)]))
    return rows


def _layout(finding: Finding, quantity: Quantity | None) -> _Layout:
    table = finding.table
    if finding.is_secret:
        return _Layout(table.naming, [], None)
    [(blamed, has_expected, has_suggestions)] = table.space.rows(
        f"""SELECT coalesce(list(DISTINCT {DETAIL}."column") FILTER ({DETAIL}."column" IS NOT NULL), []),
            bool_or({DETAIL}.expected IS NOT NULL AND {DETAIL}.suggestion IS NULL),
            bool_or({DETAIL}.suggestion IS NOT NULL)
        FROM {finding.rows} WHERE {TURN} <= {_MOST_ROWS}"""
    )
    if finding.evidence in _BEST_TOLD_IN_WORDS or not 0 < len(blamed) <= _MOST_COLUMNS:
        return _Layout(table.naming, [], None, has_sentences=True)
    chosen = sorted(finding.columns, key=lambda name: name not in blamed)[:_MOST_COLUMNS]
    # The wrong value stands last, beside what it should be.
    columns = sorted(chosen, key=lambda name: name in blamed)
    naming = [name for name in table.naming if name not in columns]
    remedy = " or ".join(["suggested"] * has_suggestions + ["expected"] * has_expected).capitalize()
    return _Layout(naming, columns, quantity, remedy)


def _verdict(
    finding: Finding, layout: _Layout, detail: dict[str, Any], sentence: str | None, value: float | None
) -> list[Cell]:
    cells, suggestion = [], detail["suggestion"]
    if quantity := layout.quantity:
        text = quantity.text(value) if value is not None and math.isfinite(value) else ""
        cells.append(Cell(quantity.heading, text, "wrong"))
    if layout.remedy and suggestion is None:
        cells.append(Cell(layout.remedy, plain_sentence(detail["expected"] or ""), "value"))
    elif layout.remedy:
        cells.append(Cell(layout.remedy, finding.table.shown(detail["column"], suggestion), "suggested"))
    if layout.has_sentences:
        cells.append(Cell("What is odd", plain_sentence(sentence or ""), "words"))
    return cells
