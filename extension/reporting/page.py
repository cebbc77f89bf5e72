"""Writes the report: one HTML page that needs no other file, no network and no script."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from oddduck.files.writing import replacing
from oddduck.reporting.charts import panels_of
from oddduck.reporting.charts.shapes import Plot
from oddduck.reporting.findings import shown_finding
from oddduck.reporting.judged import Judged
from oddduck.reporting.listing import listed_rows
from oddduck.reporting.subject import Subject, as_sql, subject_of
from oddduck.reporting.wording import fault_of, percent, plain_sentence, role_in_words, shortened
from oddduck.scanning.outcome import Scanned, Skipped, counted
from oddduck.scanning.roles import ColumnRole

# With the cuts in the templates, these keep any page under 5 MB.
_ROOM = 3_000_000  # bytes, for all tables' sections
_LEAST_SHARE = 150_000  # of that room for one table, while it lasts
_MOST_TABLES = 500
_MOST_FINDINGS = 100  # of a table
_CLOSEST_CALLS = 3


@dataclass
class _Part:
    """What the page says of one table."""

    name: str
    anchor: str
    skipped: Skipped | None = None
    rows: int = 0
    flagged: int = 0
    wrong: int = 0  # rows with an error
    findings: Counter[str] = field(default_factory=Counter)  # by severity
    html: Markup = field(default_factory=Markup)

    @property
    def urgency(self) -> tuple[bool, float, float]:
        """Greater is worse: by the share of rows with an error, and then by the share flagged."""
        return not self.skipped, self.wrong / (self.rows or 1), self.flagged / (self.rows or 1)


class Report:
    def __init__(self, title: str, tables: int = 1) -> None:
        self._title, self._tables = title, tables
        self._parts: list[_Part] = []
        self._room = _ROOM

    def add(self, outcome: Scanned | Skipped, name: str | None = None) -> None:
        """Read all that the page needs of a table. `name` is that of one that is in no file."""
        anchor = f"table-{len(self._parts) + 1}"
        if isinstance(outcome, Skipped):
            self._parts.append(_Part(str(outcome.file.table), anchor, outcome))
            return
        [(rows, wrong)] = outcome.space.rows(
            f"SELECT count(*), count(*) FILTER (is_outlier AND outlier_severity = 'error') FROM {outcome.result}"
        )
        part = _Part((outcome.file and outcome.file.table) or self._title, anchor, None, rows, outcome.flagged, wrong)
        part.findings.update(each.severity for each in outcome.findings if each.row_count)
        if self._room > 0:
            share = max(self._room // (self._tables - len(self._parts)), min(self._room, _LEAST_SHARE))
            part.html = self._section(outcome, subject_of(outcome, name), part, share)
            self._room -= _size(part.html)
        self._parts.append(part)

    def write(self, target: Path) -> None:
        parts = sorted(self._parts, key=lambda part: part.urgency, reverse=True)
        findings = sum((part.findings for part in parts), Counter[str]())
        about = {"title": self._title, "most_tables": _MOST_TABLES, "version": version("oddduck")}
        with replacing(target) as draft:
            draft.write_text(_render("report.html", parts=parts, findings=findings, **about), "utf-8", errors="replace")

    def _section(self, scanned: Scanned, subject: Subject, part: _Part, room: int) -> Markup:
        table, cases, cards = Judged(scanned), scanned.judgement.cases(), list[dict[str, Any]]()
        flagging = [each for each in scanned.findings if each.row_count]
        severities = Counter(each.key for each in flagging)
        about = {"part": part, "is_alone": self._tables == 1, "subject": subject}
        for number, listed in enumerate(flagging[:_MOST_FINDINGS], 1):
            finding = shown_finding(table, listed, cases.get((listed.key, listed.severity), ()))
            card = {"finding": finding, "anchor": f"{part.anchor}-finding-{number}"}
            shown = {"panels": panels_of(table, finding), "rows": listed_rows(table, finding)}
            query = subject.query(finding, is_split=severities[finding.key] > 1)
            html = _render("finding.html", number=number, query=query, **card, **shown, **about)
            cards.append(card | {"html": html})
            if (room := room - _size(html) - _size(finding.summary)) < 0:
                break
        return _render(
            "table.html",
            cards=cards,
            harmless=[
                shown_finding(table, each) for each in scanned.findings + scanned.unlisted if each not in flagging
            ],
            closest=_closest_calls(table) if self._tables == 1 and not flagging else [],
            table=table,
            uses=_uses(scanned.roles),
            accepted=sorted(scanned.judgement.gate.accepted),
            **about,
        )


def _closest_calls(table: Judged) -> list[tuple[int, str]]:
    found = table.space.rows(
        f"""SELECT row_number() OVER () - 1, outlier_reason, outlier_columns FROM {table.result}
        QUALIFY len(outlier_columns) > 0 ORDER BY outlier_score DESC, 1 ASC LIMIT {_CLOSEST_CALLS}"""
    )
    return [(table.row_number(at), reason) for at, reason, names in found if not table.withholds(names + table.per)]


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
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oddduck.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cut": _cut, "counted": counted, "grouped": "{:,}".format, "plain": plain_sentence}
    environment.filters |= {"percent": percent, "sql": as_sql, "shell": shlex.quote, "fault": fault_of}
    environment.tests["plot"] = lambda panel: isinstance(panel, Plot)
    return environment
