"""Each finding of `outlier_findings`, with the facts of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from oddduck.reporting.judged import Judged
from oddduck.scanning.outcome import Finding, counted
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
class Shown(Finding):
    """A finding without what the page may not show."""

    is_withheld: bool  # its wrong cells are secrets
    rows: list[FlaggedRow]  # the strongest first; none if the detector did not find it


def shown_finding(table: Judged, finding: Finding, cases: Sequence[Case] = ()) -> Shown:
    rule, row_count = finding.rule, finding.row_count
    blamed = [each.cause.cell.name for each in cases if each.cause.cell] or finding.columns[:1]
    is_withheld = row_count > 0 and table.withholds(blamed)
    if is_withheld:
        summary = f"In {counted(row_count, 'row')}, {blamed[0]} looks wrong or odd."
        finding = replace(finding, summary=summary, examples=[], accept_keys=[finding.key])
    if rule and any(quoted(name) in rule for name in table.withheld):
        rule = None
    if rule and cases and table.space.value(f"SELECT count(*) FROM {table.result} WHERE {rule}") != row_count:
        rule = None  # the page promises these rows and no other
    rows = [_flagged_row(table, each) for each in sorted(cases, key=lambda each: (-each.cause.score, each.position))]
    return Shown(**vars(replace(finding, rule=rule)), is_withheld=is_withheld, rows=rows)


@quietly
def _flagged_row(table: Judged, case: Case) -> FlaggedRow:
    cause, row = case.cause, case.cause.hit.row
    if row.group and table.withholds(table.per):
        unnamed = Condition(f"the same {spoken_list(table.per)}", row.group.sql)
        cause = replace(cause, hit=cause.hit._replace(row=replace(row, group=unnamed)))
    return FlaggedRow(table.row_number(case.position), cause, *statements_of(case.detector, cause))
