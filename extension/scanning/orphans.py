"""Makes findings of the rows whose foreign key has no match, and marks them in what `outliers` gave."""

from collections.abc import Sequence

import pyarrow as pa

from oddduck.connection.workspace import Workspace
from oddduck.scanning.outcome import Finding, counted
from oddduck.scanning.references import Orphans, Unchecked
from oddduck.udfs.bridge.schemas import EXPLANATION, sql_type
from oddduck.udfs.detector import findings as detected
from oddduck.udfs.detector.decide.gate import narrow_keys
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.functions.judging import Judgement
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.profile.secrets import VALUES_TRIED, are_secret_values, is_secret_name
from oddduck.udfs.sqlgen.literals import quoted, string

_SCORE = 8.0  # twice the threshold, as for other findings that are a matter of yes or no
_MOST_EXAMPLES = 3
_MOST_VALUES_ACCEPTED = 10  # one by one; more are accepted by their number of rows
_DETAILS = sql_type(EXPLANATION.field("outlier_details").type)


def with_orphans(
    space: Workspace, result: str, judgement: Judgement, broken: Sequence[Orphans | Unchecked]
) -> tuple[str, list[Finding]]:
    """A whole result of `outliers` in which the orphans are marked too, and their findings."""
    marked = space.table(f"SELECT *, row_number() OVER () AS __oddduck_place FROM {result}")
    findings: list[Finding] = []
    for each in reversed(broken):  # as each key's clause goes before the others
        columns = each.key.columns
        if isinstance(each, Orphans):
            findings[:0] = filter(None, [_finding(space, marked, judgement, each)])
        elif (key := f"unchecked: orphans of {', '.join(columns)}") not in judgement.gate.accepted:
            summary = f"Not checked, because {each.why.rstrip('.')}."
            findings.insert(0, Finding(key, "unchecked", columns, 0, None, summary, None, "note", [], [key]))
    per = ", ".join(quoted(each.name) for each in judgement.model.per)
    rank = f"rank() OVER ({per and 'PARTITION BY'} {per} ORDER BY outlier_score DESC NULLS LAST)"
    ranked = f"* EXCLUDE (__oddduck_place) REPLACE (if(outlier_score IS NULL, NULL, {rank}) AS outlier_rank)"
    return space.table(f"SELECT {ranked} FROM {marked} ORDER BY __oddduck_place ASC"), findings


def _finding(space: Workspace, marked: str, judgement: Judgement, orphans: Orphans) -> Finding | None:
    """Mark the orphans of one key that the gate does not let pass, and sum them up."""
    reference, columns = orphans.key, orphans.key.columns
    key = f"keys: orphan {', '.join(columns)}"
    rows = _not_passed(space, judgement, orphans, key)
    count = space.value(f"SELECT count(*) FROM {rows}")
    by_count = detected.Finding(key, "", extent=detected.Extent(detected.Limit.UP_TO, count))
    if not count or judgement.gate.accepts(by_count):
        return None
    commonest = space.rows(
        f"SELECT shown, texts FROM {rows} GROUP BY ALL ORDER BY count(*) DESC, shown ASC LIMIT {VALUES_TRIED}"
    )
    by_column = zip(*(texts for _, texts in commonest), strict=True)
    if any(map(is_secret_name, columns)) or any(map(are_secret_values, by_column)):
        commonest, rows = [], space.view(f"SELECT place, '(secret)' AS shown FROM {rows}")
    values = [shown for shown, _ in commonest]
    parent = f"{reference.parent}{'.' * (len(columns) == 1)}{_bracketed(reference.parent_columns)}"
    claim = f"{_bracketed(columns)} has no match in {parent}"
    if values:
        claim += f" ({'such as ' * (len(values) > _MOST_EXAMPLES)}{', '.join(values[:_MOST_EXAMPLES])})"
    severity, grounds = Severity.WARNING, f"it has one in {counted(orphans.matched, 'other row')}"
    if reference.is_declared:
        severity, grounds = Severity.ERROR, "it is declared a foreign key"
    summary = f"In {counted(count, 'row')}, {claim}, though {grounds}."
    examples = [_bracketed(texts) for _, texts in commonest[:_MOST_EXAMPLES]]
    by_value = [detected.Finding(key, "", instance=f"= {each}") for each in values]
    accept_keys = narrow_keys(key, by_value if 0 < len(values) <= _MOST_VALUES_ACCEPTED else [by_count])
    finding = Finding(key, "keys", columns, count, _SCORE, summary, orphans.rule, str(severity), examples, accept_keys)
    _mark(space, marked, rows, finding, parent, is_flagged=severity >= judgement.gate.least)
    return finding


def _mark(space: Workspace, marked: str, rows: str, finding: Finding, parent: str, is_flagged: bool) -> None:
    names = f"[{', '.join(map(string, finding.columns))}]"
    opening, ending = f"{_bracketed(finding.columns)} is ", f", which has no match in {parent}"
    detail = f"""{{"column": {names}[1], value: {rows}.shown, expected: {string(f"a value of {parent}")},
        sampled: false, evidence: 'keys', finding: {string(finding.key)}}}"""
    # What else is said of an orphan is kept only if it is a finding too.
    kept = "if(outlier_severity IN ('error', 'warning'), {}, NULL)".format
    space.rows(
        f"""UPDATE {marked} SET
            outlier_score = greatest(outlier_score, {finding.score}),
            outlier_columns = list_concat(
                {names}, list_filter({kept("outlier_columns")}, lambda __oddduck_name: __oddduck_name NOT IN {names})
            ),
            is_outlier = is_outlier OR {is_flagged},
            outlier_reason = {string(opening)} || {rows}.shown || {string(ending)}
                || coalesce('; also, ' || {kept("outlier_reason")}, '.'),
            outlier_details = list_concat([{detail}]::{_DETAILS}, {kept("outlier_details")}),
            outlier_severity = if(outlier_severity = 'error', 'error', '{finding.severity}')
        FROM {rows} WHERE {rows}.place = __oddduck_place"""
    )


def _not_passed(space: Workspace, judgement: Judgement, orphans: Orphans, key: str) -> str:
    """A table of the orphans that are neither old nor accepted by value, with that value as it is `shown`."""
    gate, rows = judgement.gate, orphans.rows
    if gate.since:
        places = space.connection.sql(f"SELECT place FROM {rows} ORDER BY place ASC").fetchnumpy()["place"]
        are_old = Encoded(judgement.replay.rows_at(places - 1), judgement.model.readings).is_before(gate.since)
        rows += f" SEMI JOIN {space.attach(pa.table({'place': places[~are_old]}))} USING (place)"
    parts = [
        f"'''' || texts[{place}] || ''''" if is_text else f"texts[{place}]"
        for place, is_text in enumerate(orphans.are_texts, 1)
    ]
    shown = parts[0] if len(parts) == 1 else f"'(' || concat_ws(', ', {', '.join(parts)}) || ')'"
    accepted = [each.removeprefix(f"{key} = ") for each in gate.accepted if each.startswith(f"{key} = ")]
    query = f"SELECT place, texts, {shown} AS shown FROM {rows} WHERE shown NOT IN (SELECT unnest(?::VARCHAR[]))"
    return space.table(query, [accepted])


def _bracketed(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
