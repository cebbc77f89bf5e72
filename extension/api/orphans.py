"""Makes findings of the rows whose foreign key has no match, and adds them to what `outliers` gave."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from oddduck.connection.workspace import Workspace
from oddduck.files.catalog import ForeignKey
from oddduck.reporting.profile import counted
from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.bridge.schemas import EXPLANATION
from oddduck.udfs.detector.decide.gate import Gate, narrow_keys
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.findings import Extent, Finding, Limit
from oddduck.udfs.profile.secrets import VALUES_TRIED, are_secret_values, is_secret_name
from oddduck.udfs.sqlgen.literals import quoted, string

ORPHAN = "keys: orphan "
_SCORE = 8.0  # twice the threshold, as for other findings that are a matter of yes or no
_MOST_EXAMPLES = 3
_MOST_VALUES_ACCEPTED = 10  # one by one; more are accepted by their number of rows


@dataclass(frozen=True)
class Orphans:
    """The rows that break one foreign key."""

    key: ForeignKey
    rows: str  # a table of each one's `place` in the source, from 1, and its key's values as `texts`
    are_texts: Sequence[bool]  # for each of the key's columns
    filled: int  # the rows that have a value in the key, orphans or not
    rule: str


class Unchecked(NamedTuple):
    key: ForeignKey
    why: str


class OrphanFindings:
    """The findings of one table's keys, without what the gate lets pass."""

    def __init__(self, space: Workspace, gate: Gate, are_old: Callable[[Ints], Bools]) -> None:
        """`are_old` tells which of the rows at some positions, counted from 0, come before `since`."""
        self._space, self._gate, self._are_old = space, gate, are_old
        self.findings: list[dict[str, Any]] = []  # as rows of outlier_findings
        self._marks: list[str] = []  # a query for each finding's rows

    def add(self, found: Orphans | Unchecked) -> None:
        names = ", ".join(found.key.columns)
        if isinstance(found, Orphans):
            self._add_orphans(found, ORPHAN + names)
        elif (key := f"unchecked: orphans of {names}") not in self._gate.accepted:
            finding = {"finding": key, "evidence": "unchecked", "columns": found.key.columns, "row_count": 0}
            finding |= {"summary": f"Not checked, because {found.why.rstrip('.')}.", "severity": str(Severity.NOTE)}
            self.findings.append(finding | {"examples": [], "accept_keys": [key]})

    def marked(self, result: str, per: Sequence[str]) -> str:
        """A result of `outliers` with all rows, in which the orphans have their score, rank, flag and reason."""
        if not self._marks:
            return result
        severities = [str(each) for each in Severity]
        groups = f"PARTITION BY {', '.join(map(quoted, per))}" if per else ""
        # What the detector says of an orphan is kept only if it is a finding too.
        own = "if(r.outlier_severity IN ('error', 'warning'), r.{}, NULL)".format
        return self._space.table(
            f"""WITH marks AS (
                SELECT place, max(severity) AS severity, flatten(list(names ORDER BY turn ASC)) AS names,
                    string_agg(clause, '; also, ' ORDER BY turn ASC) AS reason,
                    list(detail ORDER BY turn ASC) AS details
                FROM ({" UNION ALL ".join(self._marks)}) GROUP BY place
            ), merged AS (
                SELECT r.* REPLACE (
                    if(m.place IS NULL, r.outlier_score, greatest(r.outlier_score, {_SCORE})) AS outlier_score,
                    if(m.place IS NULL, r.outlier_columns, m.names || coalesce(list_filter(
                        {own("outlier_columns")}, lambda __oddduck_name: NOT list_contains(m.names, __oddduck_name)
                    ), [])) AS outlier_columns,
                    r.is_outlier OR coalesce(m.severity >= {self._gate.least:d}, false) AS is_outlier,
                    coalesce(m.reason || coalesce('; also, ' || {own("outlier_reason")}, '.'), r.outlier_reason)
                        AS outlier_reason,
                    if(m.place IS NULL, r.outlier_details, list_concat(m.details, {own("outlier_details")}))
                        AS outlier_details,
                    {severities}[greatest(m.severity, list_position({severities}, r.outlier_severity))]
                        AS outlier_severity
                )
                FROM (SELECT *, row_number() OVER () AS __oddduck_place FROM {result}) AS r
                LEFT JOIN marks AS m ON m.place = r.__oddduck_place
            )
            SELECT * EXCLUDE (__oddduck_place) REPLACE (
                if(outlier_score IS NULL, NULL, rank() OVER ({groups} ORDER BY outlier_score DESC NULLS LAST))
                    AS outlier_rank
            )
            FROM merged ORDER BY __oddduck_place ASC"""
        )

    def _add_orphans(self, orphans: Orphans, key: str) -> None:
        rows = self._not_passed(orphans, key)
        count = self._space.value(f"SELECT count(*) FROM {rows}")
        by_count = Finding(key, "", extent=Extent(Limit.UP_TO, count))
        if not count or self._gate.accepts(by_count):
            return
        commonest = self._space.rows(
            f"SELECT shown, texts FROM {rows} GROUP BY ALL ORDER BY count(*) DESC, shown ASC LIMIT {VALUES_TRIED}"
        )
        columns, is_declared = orphans.key.columns, orphans.key.is_declared
        by_column = zip(*(texts for _, texts in commonest), strict=True)
        is_secret = any(map(is_secret_name, columns)) or any(map(are_secret_values, by_column))
        values = [] if is_secret else [shown for shown, _ in commonest]
        by_value = [Finding(key, "", instance=f"= {each}") for each in values]
        severity = Severity.ERROR if is_declared else Severity.WARNING
        parent = f"{orphans.key.parent}{'.' * (len(columns) == 1)}{_bracketed(orphans.key.parent_columns)}"
        claim = f"{_bracketed(columns)} has no match in {parent}"
        if values:
            claim += f" ({'such as ' * (len(values) > _MOST_EXAMPLES)}{', '.join(values[:_MOST_EXAMPLES])})"
        matched = orphans.filled - self._space.value(f"SELECT count(*) FROM {orphans.rows}")
        grounds = "it is declared a foreign key" if is_declared else f"it has one in {counted(matched, 'other row')}"
        self.findings.append(
            {
                "finding": key,
                "evidence": "keys",
                "columns": columns,
                "row_count": count,
                "score": _SCORE,
                "summary": f"In {counted(count, 'row')}, {claim}, though {grounds}.",
                "rule": orphans.rule,
                "severity": str(severity),
                "examples": [_bracketed(texts) for _, texts in commonest[: min(len(values), _MOST_EXAMPLES)]],
                "accept_keys": narrow_keys(key, by_value if 0 < len(values) <= _MOST_VALUES_ACCEPTED else [by_count]),
            }
        )
        shown = "'(secret)'" if is_secret else "shown"
        clause = f"{string(f'{_bracketed(columns)} is ')} || {shown} || {string(f', which has no match in {parent}')}"
        detail = {"column": string(columns[0]), "value": shown, "expected": string(f"a value of {parent}")}
        detail |= {"sampled": "false", "evidence": "'keys'", "finding": string(key)}
        fields = (each.name for each in EXPLANATION.field("outlier_details").type.value_type)
        self._marks.append(
            f"""SELECT place, {len(self._marks)} AS turn, {severity:d} AS severity, {clause} AS clause,
                [{", ".join(map(string, columns))}] AS names,
                {{{", ".join(f"{quoted(name)}: {detail.get(name, 'NULL')}" for name in fields)}}} AS detail
            FROM {rows}"""
        )

    def _not_passed(self, orphans: Orphans, key: str) -> str:
        """A table of the orphans that are neither old nor accepted by value, with that value as it is `shown`."""
        space, rows = self._space, orphans.rows
        if self._gate.since:
            places = space.connection.sql(f"SELECT place FROM {rows} ORDER BY place ASC").fetchnumpy()["place"]
            new = space.attach(pa.table({"place": places[~self._are_old(places - 1)]}))
            rows += f" SEMI JOIN {new} USING (place)"
        parts = [
            f"'''' || texts[{place}] || ''''" if is_text else f"texts[{place}]"
            for place, is_text in enumerate(orphans.are_texts, 1)
        ]
        shown = parts[0] if len(parts) == 1 else f"'(' || concat_ws(', ', {', '.join(parts)}) || ')'"
        accepted = [each.removeprefix(f"{key} = ") for each in self._gate.accepted if each.startswith(f"{key} = ")]
        return space.table(
            f"SELECT place, texts, {shown} AS shown FROM {rows} WHERE shown NOT IN (SELECT unnest(?::VARCHAR[]))",
            [accepted],
        )


def _bracketed(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
