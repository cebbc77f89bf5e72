"""Each finding of `outlier_findings`, together with its rows."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

from oddduck.reporting.judged import Judged
from oddduck.udfs.sqlgen.literals import identifier, string

# What a table of a finding's rows has besides the source's columns.
PLACE = "__oddduck_place"  # in the source, from 1
DETAILS = "__oddduck_details"  # those of its outlier_details that belong to the finding
DETAIL = "__oddduck_detail"  # the first of them
SENTENCE = "__oddduck_sentence"  # the part of its reason that tells the first; if the row is odd as a whole, all
TURN = "__oddduck_turn"  # 1 for the finding's strongest row; but repeats of a key stand together

_NEXT_PART = "; also, "


class Example(NamedTuple):
    """One row of a finding."""

    place: int
    sentence: str | None
    column: str | None
    peer_group: str | None
    expected: str | None
    value: str | None  # as its sentence quotes it


@dataclass(frozen=True)
class Finding:
    table: Judged
    key: str
    evidence: str
    columns: list[str]  # the wrong ones first
    row_count: int
    summary: str
    rule: str | None
    rows: str  # a table

    @property
    def is_secret(self) -> bool:
        return self.table.has_secret(self.columns)

    @property
    def typical(self) -> str:
        """The rows that its own kind of evidence flags. One key may gather those of a formula and of peers."""
        return f"(FROM {self.rows} WHERE {DETAIL}.evidence = {string(self.evidence)})"

    def examples(self, most: int, each: str = TURN) -> list[Example]:
        """The strongest typical rows, but only one for each value of the SQL `each`."""
        found = self.table.space.rows(
            f"""SELECT {PLACE}, {SENTENCE}, {DETAIL}."column", {DETAIL}.peer_group, {DETAIL}.expected, {DETAIL}.value
            FROM {self.typical} QUALIFY {TURN} = min({TURN}) OVER (PARTITION BY {each})
            ORDER BY {TURN} ASC LIMIT {most}"""
        )
        return [Example(*row) for row in found]

    def rows_like(self, example: Example) -> str:
        """Those that are wrong in the same column, and were compared with the same rows."""
        column, group = ("NULL" if each is None else string(each) for each in (example.column, example.peer_group))
        return f"""(FROM {self.typical} WHERE {DETAIL}."column" IS NOT DISTINCT FROM {column}
            AND {DETAIL}.peer_group IS NOT DISTINCT FROM {group})"""


def findings_of(table: Judged, findings: str) -> Generator[Finding, None, None]:
    """Most important first. Each one's table of rows lasts until the next is asked for."""
    space = table.space
    flagged = space.table(f"FROM (SELECT *, row_number() OVER () AS {PLACE} FROM {table.result}) WHERE is_outlier")
    listed = space.rows(f"SELECT finding, evidence, columns, row_count, summary, rule FROM {findings}")
    for key, evidence, columns, row_count, summary, rule in listed:
        repeated = [identifier(table.field(name)) for name in columns or table.used] if evidence == "keys" else []
        with space.nested() as own:
            rows = own.table(_rows_of(flagged, key, repeated))
            yield Finding(table, key, evidence, columns, row_count, summary, rule, rows)


def _rows_of(flagged: str, key: str, first_by: list[str]) -> str:
    order = ", ".join([*(f"{each} ASC" for each in first_by), "outlier_score DESC", f"{PLACE} ASC"])
    # A reason has a part for each detail, unless a quoted value happens to hold the words between the parts.
    return f"""WITH placed AS (
            SELECT *, string_split(left(outlier_reason, -1), {string(_NEXT_PART)}) AS __oddduck_parts, list_filter(
                generate_series(1, len(outlier_details)),
                lambda __oddduck_at: outlier_details[__oddduck_at].finding = {string(key)}
            ) AS __oddduck_own
            FROM {flagged}
        ), detailed AS (
            SELECT *, list_select(outlier_details, __oddduck_own) AS {DETAILS},
                outlier_details[__oddduck_own[1]] AS {DETAIL}
            FROM placed WHERE len(__oddduck_own) > 0
        )
        SELECT *,
            CASE WHEN {DETAIL}.evidence = 'overall' THEN regexp_replace(left(outlier_reason, -1), '^[^:]*: ', '')
                WHEN len(__oddduck_parts) = len(outlier_details) THEN __oddduck_parts[__oddduck_own[1]]
            END AS {SENTENCE},
            row_number() OVER (ORDER BY {order}) AS {TURN}
        FROM detailed"""
