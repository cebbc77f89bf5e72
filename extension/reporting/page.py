"""Writes the report: one HTML page that needs no other file, no network and no script."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from oddduck.api.options import names_in
from oddduck.api.scanning import Scanned, Skipped
from oddduck.files.writing import replacing
from oddduck.reporting.charts import chart_of
from oddduck.reporting.charts.shapes import Chart, Plot
from oddduck.reporting.findings import PLACE, Finding, findings_of
from oddduck.reporting.judged import Judged
from oddduck.reporting.listing import listed_rows
from oddduck.reporting.profile import ColumnRole, counted
from oddduck.reporting.quantities import worked_out
from oddduck.reporting.subject import Subject, subject_of
from oddduck.reporting.wording import fault_of, plain_sentence, role_in_words, shortened

# With the cuts in the templates, these keep any page under 5 MB.
_ROOM = 3_000_000  # bytes, for all tables' sections
_LEAST_SHARE = 150_000  # of that room for one table, while it lasts
_MOST_TABLES = 500
_MOST_FINDINGS = 100  # of a table
_CLOSEST_CALLS = 3


class _Card(NamedTuple):
    anchor: str
    fault: str
    summary: str
    column: str  # the one most to blame
    html: Markup


@dataclass
class _Part:
    """What the page says of one table."""

    name: str
    anchor: str
    skipped: Skipped | None = None
    rows: int = 0
    flagged: int = 0
    findings: int = 0
    html: Markup = field(default_factory=Markup)


class Report:
    def __init__(self, title: str, tables: int = 1) -> None:
        self._title, self._tables = title, tables
        self._parts: list[_Part] = []
        self._room = _ROOM

    def add(self, outcome: Scanned | Skipped, name: str | None = None) -> None:
        """Reads all that it needs at once. `name` is that of a table that is in no file."""
        anchor = f"table-{len(self._parts) + 1}"
        if isinstance(outcome, Skipped):
            self._parts.append(_Part(str(outcome.file.table), anchor, outcome))
            return
        space = outcome.space
        rows, findings = (space.value(f"SELECT count(*) FROM {each}") for each in (outcome.result, outcome.findings))
        name_in_file = outcome.file.table if outcome.file else None
        part = _Part(name_in_file or self._title, anchor, None, rows, outcome.flagged, findings)
        if self._room > 0:
            share = max(self._room // (self._tables - len(self._parts)), min(self._room, _LEAST_SHARE))
            part.html = self._section(outcome, subject_of(outcome, name), part, share)
            self._room -= _size(part.html)
        self._parts.append(part)

    def write(self, target: Path) -> None:
        parts = sorted(self._parts, key=lambda part: (not part.flagged, bool(part.skipped)))
        page = _render(
            "report.html", title=self._title, parts=parts, most_tables=_MOST_TABLES, version=version("oddduck")
        )
        with replacing(target) as draft:
            draft.write_text(page, "utf-8", errors="replace")

    def _section(self, scanned: Scanned, subject: Subject, part: _Part, room: int) -> Markup:
        table, cards = Judged(scanned), list[_Card]()
        with closing(findings_of(table, scanned.findings)) as findings:
            for number, finding in zip(range(1, _MOST_FINDINGS + 1), findings, strict=False):
                cards.append(_card(finding, subject, number, f"{part.anchor}-finding-{number}"))
                if (room := room - _size(cards[-1].html) - _size(cards[-1].summary)) < 0:
                    break
        return _render(
            "table.html",
            part=part,
            is_alone=self._tables == 1,
            cards=cards,
            closest=_closest_calls(table) if self._tables == 1 and not scanned.flagged else [],
            notes=table.notes,
            uses=_uses(scanned.roles),
            accepted=names_in(scanned.parameters.get("accept")),
            subject=subject,
        )


def _card(finding: Finding, subject: Subject, number: int, anchor: str) -> _Card:
    quantity = worked_out(finding)
    chart = chart_of(finding, quantity)
    fault, summary = fault_of(finding.evidence), plain_sentence(finding.summary)
    examples = chart.examples if isinstance(chart, Chart) else finding.examples(1)
    if finding.is_secret:
        summary, examples = f"In {counted(finding.row_count, 'row')}, {finding.columns[0]} looks wrong or odd.", []
    html = _render(
        "finding.html",
        finding=finding,
        number=number,
        anchor=anchor,
        fault=fault,
        summary=summary,
        chart=chart,
        examples=[each for each in examples if each.sentence],
        rows=listed_rows(finding, quantity),
        query=subject.query(finding.key, None if finding.is_secret else finding.rule),
    )
    return _Card(anchor, fault.name, summary, "".join(finding.columns[:1]), html)


def _closest_calls(table: Judged) -> list[tuple[int, str]]:
    found = table.space.rows(
        f"""SELECT {PLACE}, outlier_reason, outlier_columns
        FROM (SELECT *, row_number() OVER () AS {PLACE} FROM {table.result})
        WHERE len(outlier_columns) > 0 ORDER BY outlier_score DESC, {PLACE} ASC LIMIT {_CLOSEST_CALLS}"""
    )
    return [(place, reason) for place, reason, columns in found if not table.has_secret(columns)]


def _uses(roles: list[ColumnRole]) -> Mapping[str, list[str]]:
    names = defaultdict(list)
    for each in sorted(roles, key=lambda each: not each.is_used):
        names[role_in_words(each.role)].append(each.name)
    return names


def _size(text: str) -> int:
    return len(Markup.escape(text).encode(errors="replace"))


def _render(template: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(template).render(values))


def _cut(text: object, most: int) -> str:
    """Short, and with control characters made visible."""
    return re.sub(r"[\x00-\x08\x0b-\x1f]", lambda match: chr(0x2400 + ord(match[0])), shortened(str(text), most))


@cache
def _environment() -> jinja2.Environment:
    folder = files("oddduck.reporting") / "templates"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cut": _cut, "counted": counted, "grouped": "{:,}".format, "plain": plain_sentence}
    environment.tests["plot"] = lambda panel: isinstance(panel, Plot)
    return environment
