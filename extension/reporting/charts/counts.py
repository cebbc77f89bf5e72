"""How many rows have each label: the commonest ordinary ones, and the finding's."""

import re

from oddduck.reporting.charts.shapes import MOST_PANELS, Chart, Count, Counts
from oddduck.reporting.findings import DETAIL, TURN, Example, Finding
from oddduck.reporting.judged import Judged
from oddduck.udfs.sqlgen.literals import string

_MOST_USUAL = 3
_MOST_MARKED = 4
_FEWEST_USUAL = 5  # rows
_MOST_SPELLINGS = 2  # of one label


def among_peers(table: Judged, column: str, peers: str, marked: str, title: str) -> tuple[Counts, int]:
    """With the number of rows marked."""
    odd = _marked(table, column, marked, _MOST_MARKED)
    if all(each.label is None for each in odd) or not _count(table, peers, f"{table.text(column)} IS NOT NULL"):
        return _by_presence(table, column, peers, marked, title)
    found = table.space.rows(
        f"SELECT {table.text(column)}, count(*) FROM {peers} GROUP BY 1 ORDER BY 2 DESC, 1 ASC LIMIT {_MOST_USUAL}"
    )
    usual = _with_rest([Count(table.shown(column, text), rows, False) for text, rows in found], _count(table, peers))
    return Counts(title, usual + odd), sum(each.rows for each in odd)


def spellings(finding: Finding) -> Chart:
    table, examples = finding.table, finding.examples(MOST_PANELS, each=f"{DETAIL}.expected")
    chart, seen = Chart("Each bar counts the rows that are spelt that way.", "the usual spelling"), set()
    for example in examples:
        assert example.column
        usual, marked = _usual_spelling(finding, example)
        if usual not in seen:
            seen.add(usual)
            odd = _marked(table, example.column, marked, _MOST_SPELLINGS)
            chart.add(Counts("", [usual, *odd]), example, sum(each.rows for each in odd))
    return chart


def _usual_spelling(finding: Finding, example: Example) -> tuple[Count, str]:
    """With the finding's rows that miss it. Where the whole label is rare too, it is that of the misspelt word."""
    assert example.column
    table, meant, text = finding.table, example.expected or "", finding.table.text(example.column)
    rows = _count(table, table.result, f"{text} = {string(meant)}")
    mended = [word for word in re.findall(r"\w+", meant) if word not in re.findall(r"\w+", example.value or "")]
    if rows >= _FEWEST_USUAL or not mended:
        marked = f"(FROM {finding.typical} WHERE coalesce({DETAIL}.expected, '') = {string(meant)})"
        return Count(table.shown(example.column, meant), rows, False), marked

    def has_word(label: str) -> str:
        return f"list_contains(regexp_extract_all(lower({label}), '[\\pL\\pN_]+'), lower({string(mended[0])}))"

    marked = f"(FROM {finding.typical} WHERE {has_word(f'{DETAIL}.expected')})"
    return Count(f"… {mended[0]} …", _count(table, table.result, has_word(text)), False), marked


def forms(finding: Finding, example: Example) -> Chart:
    """No ordinary value is named, since the column may well be one that identifies people."""
    assert example.column
    table, column = finding.table, example.column
    odd = _marked(table, column, finding.typical, _MOST_MARKED + 1)
    marked = sum(each.rows for each in odd)
    usual = Count(
        "(all other values)", _count(table, table.result, f"{table.text(column)} IS NOT NULL") - marked, False
    )
    chart = Chart("Each bar counts rows.", "the other rows")
    chart.add(Counts(column, [usual, *odd]), example, marked)
    return chart


def _by_presence(table: Judged, column: str, peers: str, marked: str, title: str) -> tuple[Counts, int]:
    label = f"CASE WHEN {table.text(column)} IS NOT NULL THEN '(has a value)' END"
    counts = [
        Count(text, count, rows is marked)
        for rows in (peers, marked)
        for text, count in table.space.rows(f"SELECT {label}, count(*) FROM {rows} GROUP BY 1 ORDER BY 2 DESC, 1 ASC")
    ]
    return Counts(title, counts), _count(table, marked)


def _marked(table: Judged, column: str, rows: str, most: int) -> list[Count]:
    """The labels of the strongest rows, so that the example's is among them."""
    found = table.space.rows(
        f"SELECT {table.text(column)}, count(*) FROM {rows} GROUP BY 1 ORDER BY min({TURN}) ASC LIMIT {most}"
    )
    return _with_rest([Count(table.shown(column, text), count, True) for text, count in found], _count(table, rows))


def _with_rest(counts: list[Count], rows: int) -> list[Count]:
    rest = rows - sum(each.rows for each in counts)
    return [*counts, Count("(others)", rest, counts[0].is_marked)] if rest else counts


def _count(table: Judged, rows: str, condition: str = "true") -> int:
    return int(table.space.value(f"SELECT count(*) FROM {rows} WHERE {condition}"))
