"""Chooses a report's findings: a few rows of each pattern, where a pattern is a set of exposing columns."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from oddduck.reporting.dimensions import find_field
from oddduck.reporting.subject import Subject
from oddduck.udfs.columns.column import Field
from oddduck.udfs.sqlgen.literals import identifier, key_subject, literals, string
from oddduck.workspace import Workspace

_MOST_FINDINGS = 30
_MOST_PER_PATTERN = 3
_PATTERNS_LISTED = 50
_CLOSEST_CALLS = 3
_MOST_CELLS = 48
_LONGEST_KEY = 200
_PATTERN = "list_sort(outlier_columns, 'ASC')"


@dataclass(frozen=True)
class Cell:
    column: str
    text: str | None
    is_evidence: bool


@dataclass(frozen=True)
class Finding:
    row: str  # a table of the one row
    rank: int
    score: float
    reason: str
    identity: list[Cell]
    cells: list[Cell]
    sql: str
    selected: int  # rows that `sql` gives; more than one if the row has copies


@dataclass(frozen=True)
class Pattern:
    columns: list[str]
    rows: int
    best_score: float
    reason: str
    sql: str
    findings: list[Finding]


def find_patterns(
    space: Workspace, subject: Subject, result: str, naming: list[str], any_flagged: bool
) -> tuple[list[Pattern], int]:
    """The strongest patterns, and how many there are. If no row is flagged, the closest calls."""
    condition = "is_outlier" if any_flagged else f"outlier_rank <= {_CLOSEST_CALLS} AND outlier_score > 0"
    chosen = space.table(f"FROM {result} WHERE {condition} AND len(outlier_columns) > 0")
    found = space.rows(
        f"""SELECT {_PATTERN}, arg_max(outlier_columns, (outlier_score, outlier_reason)), count(*),
            max(outlier_score), arg_max(outlier_reason, (outlier_score, outlier_reason)), count(*) OVER ()
        FROM {chosen} GROUP BY 1 ORDER BY 4 DESC, 3 DESC, 1 ASC
        LIMIT {_PATTERNS_LISTED if any_flagged else _CLOSEST_CALLS}"""
    )
    # Every pattern gets one finding before any gets a second.
    turns = [place for turn in range(_MOST_PER_PATTERN) for place, each in enumerate(found) if each[2] > turn]
    shown = Counter(turns[:_MOST_FINDINGS])
    patterns = []
    for place, (key, columns, count, best_score, reason, _) in enumerate(found):
        is_member = f"{_PATTERN} = [{', '.join(map(string, key))}]"
        rows = [
            space.table(
                f"FROM {chosen} AS c WHERE {is_member} ORDER BY outlier_score DESC, c.rowid ASC LIMIT 1 OFFSET {offset}"
            )
            for offset in range(shown[place])
        ]
        sql = f"FROM {subject.call}\nWHERE {condition} AND {is_member}"
        findings = [_finding(space, subject, result, row, naming) for row in rows]
        patterns.append(Pattern(columns, count, best_score, reason, sql, findings))
    return patterns, found[0][-1] if found else 0


def _finding(space: Workspace, subject: Subject, result: str, row: str, naming: list[str]) -> Finding:
    [(rank, score, reason, columns)] = space.rows(
        f"SELECT outlier_rank, outlier_score, outlier_reason, outlier_columns FROM {row}"
    )
    types = space.types(row)
    evidence = [find_field(types, name) for name in columns]
    named = [Field(name, types[name]) for name in naming]
    fields = list(dict.fromkeys([*named, *evidence]))[:_MOST_CELLS]
    values = ", ".join(f"left({identifier(field)}::VARCHAR, {_LONGEST_KEY + 1})" for field in fields)
    texts = dict(zip(fields, space.rows(f"SELECT {values} FROM {row}")[0], strict=True))
    cells = {field: Cell(field.name, text, field in evidence) for field, text in texts.items()}
    order = {name: place for place, name in enumerate(types)}
    tests = [_test(field, text) for field, text in texts.items()]
    selected = space.value(f"SELECT count(*) FROM {result} WHERE {' AND '.join(tests)}")
    return Finding(
        row, rank, score, reason,
        [cells[field] for field in named],
        [cells[field] for field in sorted(fields, key=lambda field: order[field.column])],
        f"FROM {subject.from_item}\nWHERE " + "\n  AND ".join(tests),
        selected,
    )  # fmt: skip


def _test(field: Field, text: str | None) -> str:
    if text is None:
        return f"{identifier(field)} IS NULL"
    if len(text) > _LONGEST_KEY:
        return f"starts_with({identifier(field)}::VARCHAR, {string(text)})"
    subject, typed = key_subject(field)
    is_plain_double = typed.sql_type == "DOUBLE" and len(text) <= 15 and text.lstrip("-").replace(".", "").isdecimal()
    return f"{subject} = {text if is_plain_double else literals(typed, pa.array([text], pa.large_string()))[0]}"
