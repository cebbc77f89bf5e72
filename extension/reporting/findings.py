"""Each finding of `outlier_findings`, with the facts of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from oddduck.reporting.judged import Judged
from oddduck.reporting.profile import counted
from oddduck.udfs.detector.columns.wording import Condition, spoken_list
from oddduck.udfs.detector.decide.causes import Cause
from oddduck.udfs.detector.detector import quietly
from oddduck.udfs.detector.reasons import Statement, statements_of
from oddduck.udfs.models.findings import Case
from oddduck.udfs.sqlgen.literals import quoted


class FlaggedRow(NamedTuple):
    number: int
    cause: Cause
    sentence: str
    statements: list[Statement]  # one, unless the row is odd as a whole


@dataclass(frozen=True)
class Finding:
    key: str
    severity: str
    evidence: str
    row_count: int
    summary: str
    rule: str | None
    examples: list[str]
    accept_keys: list[str]
    is_withheld: bool  # its wrong cells are secrets
    rows: list[FlaggedRow]  # the strongest first; none if the detector did not find it


def finding_of(table: Judged, listed: Mapping[str, Any], cases: Sequence[Case] = ()) -> Finding:
    """Join a row of `outlier_findings` to its cases, and take out what the page may not show."""
    key, row_count, summary, rule = (listed[name] for name in ("finding", "row_count", "summary", "rule"))
    examples, accept_keys = listed["examples"], listed["accept_keys"]
    blamed = [each.cause.cell.name for each in cases if each.cause.cell] or listed["columns"][:1]
    is_withheld = row_count > 0 and table.withholds(blamed)
    if is_withheld:
        summary = f"In {counted(row_count, 'row')}, {blamed[0]} looks wrong or odd."
        examples, accept_keys = [], [key]
    if rule and any(quoted(name) in rule for name in table.withheld):
        rule = None
    if rule and cases and table.space.value(f"SELECT count(*) FROM {table.result} WHERE {rule}") != row_count:
        rule = None  # the page promises these rows and no other
    rows = [_flagged_row(table, each) for each in sorted(cases, key=lambda each: (-each.cause.score, each.position))]
    grade = listed["severity"], listed["evidence"]
    return Finding(key, *grade, row_count, summary, rule, examples, accept_keys, is_withheld, rows)


@quietly
def _flagged_row(table: Judged, case: Case) -> FlaggedRow:
    cause, row = case.cause, case.cause.hit.row
    if row.group and table.withholds(table.per):
        unnamed = Condition(f"the same {spoken_list(table.per)}", row.group.sql)
        cause = replace(cause, hit=cause.hit._replace(row=replace(row, group=unnamed)))
    return FlaggedRow(table.row_number(case.position), cause, *statements_of(case.detector, cause))
