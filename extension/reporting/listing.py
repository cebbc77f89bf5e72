"""A finding's rows as a compact list, with only the values that identify a row or bear on the finding."""

from typing import Literal, NamedTuple

from oddduck.reporting.findings import FlaggedRow, Shown
from oddduck.reporting.judged import Judged
from oddduck.reporting.wording import plain_sentence, shown
from oddduck.udfs.detector.exhibits import Copies, Derived

_MOST_ROWS = 50
_MOST_COLUMNS = 4  # of the finding's own; more do not fit a sheet of paper


class Cell(NamedTuple):
    heading: str
    text: str | None  # None for an empty value, and "" where there is nothing to say
    look: Literal["name", "value", "wrong", "suggested", "words"]


def listed_rows(table: Judged, finding: Shown) -> list[tuple[int, list[Cell]]]:
    """List the strongest rows by their numbers, all under the same headings. What is wrong comes first."""
    firsts = {_fingerprint(row): row.number for row in reversed(finding.rows)}
    rows = sorted(finding.rows, key=lambda row: firsts[_fingerprint(row)])[:_MOST_ROWS]
    blamed = list(dict.fromkeys(each.cause.cell.name for each in rows if each.cause.cell))
    witnesses = [feature.name for each in rows for feature in each.cause.witnesses if feature.name not in blamed]
    is_in_words = not 0 < len(blamed) <= _MOST_COLUMNS
    if is_in_words or finding.is_withheld:
        blamed, witnesses = [], []
    context = list(dict.fromkeys(witnesses))[: _MOST_COLUMNS - len(blamed)]
    context += [name for name in table.naming if name not in (*blamed, *context)]
    lines = []
    for row in rows:
        cells = _values(table, row, blamed) + (_verdict(row) if blamed else []) + _values(table, row, context)
        if is_in_words and not finding.is_withheld:
            cells.append(Cell("What is odd", plain_sentence(row.sentence), "words"))
        lines.append(cells)
    used = [column for column in zip(*lines, strict=True) if any(cell.text != "" for cell in column)]
    return [(row.number, [column[place] for column in used]) for place, row in enumerate(rows)]


def _fingerprint(row: FlaggedRow) -> int:
    """What copies share, so that they stand side by side; 0 for any other row."""
    exhibit = row.statements[0].clause.exhibit
    return exhibit.fingerprint if isinstance(exhibit, Copies) else 0


def _values(table: Judged, row: FlaggedRow, names: list[str]) -> list[Cell]:
    source, cells = row.cause.hit.row, []
    features = {each.name: each for each in source.rows.features[: table.width] if each.name not in table.withheld}
    for name in names:
        feature = features.get(name)
        if feature and feature is row.cause.cell:
            cells.append(Cell(name, shown(feature, source.text(feature), row.statements[0].clause.suggestion), "wrong"))
        else:
            text = shown(feature, source.text(feature)) if feature else ""
            cells.append(Cell(name, text, "name" if name in table.naming else "value"))
    return cells


def _verdict(row: FlaggedRow) -> list[Cell]:
    """What the wrong value comes to, and what it should be."""
    _, cell, clause = row.statements[0]
    exhibit, suggested, expected = clause.exhibit, "", plain_sentence(clause.expected or "")
    if cell and clause.suggestion is not None:
        suggested, expected = shown(cell, clause.suggestion, row.cause.hit.row.text(cell)) or "", ""
    return [
        Cell("Comes to", exhibit.text if isinstance(exhibit, Derived) else "", "wrong"),
        Cell("Suggested", suggested, "suggested"),
        Cell("Expected", expected, "value"),
    ]
