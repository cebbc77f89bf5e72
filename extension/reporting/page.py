"""Writes the report: one HTML page that needs no other file, no network and no script."""

import base64
import re
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import jinja2

from oddduck.files.writing import replacing
from oddduck.reporting.findings import find_patterns
from oddduck.reporting.profile import column_roles, counted, naming_columns
from oddduck.reporting.rows import draw_row
from oddduck.reporting.scores import draw_scores
from oddduck.reporting.style import Picture, figure_text
from oddduck.reporting.subject import Subject
from oddduck.workspace import Workspace

# With the limits in `findings` and the cuts in the template, these keep any page under 5 MB.
_PICTURE_BYTES = 3_000_000
_ROLES_SHOWN = 300


def write_report(space: Workspace, subject: Subject, result: str, profile: str, target: Path) -> None:
    roles = column_roles(space, profile)
    [(rows, flagged, unscored)] = space.rows(
        f"SELECT count(*), count(*) FILTER (is_outlier), count(*) - count(outlier_score) FROM {result}"
    )
    naming = naming_columns(roles, subject.shown_types(space, result))
    patterns, pattern_count = find_patterns(space, subject, result, naming, flagged > 0)
    # Each pattern's first picture is drawn before any pattern's second.
    waiting = sorted(
        (place, number, each.row)
        for number, pattern in enumerate(patterns)
        for place, each in enumerate(pattern.findings)
    )
    pictures, room = {}, _PICTURE_BYTES
    for _, _, row in waiting:
        address = _address(draw_row(space, result, row))
        if (room := room - len(address)) < 0:
            break
        pictures[row] = address
    page = _template().render(
        subject=subject,
        rows=rows,
        flagged=flagged,
        unscored=unscored,
        notes=space.notes,
        scores=_address(draw_scores(space, result, (5.6, 3.0))) if rows else None,
        patterns=patterns,
        pattern_count=pattern_count,
        pictures=pictures,
        roles=roles,
        roles_shown=_ROLES_SHOWN,
        version=version("oddduck"),
    )
    with replacing(target) as draft:
        draft.write_text(page, "utf-8", errors="replace")


def _address(picture: Picture) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(picture.svg()).decode()


def _cut(text: object, most: int) -> str:
    """Short, and with control characters made visible."""
    whole = str(text)
    short = whole if len(whole) <= most else whole[: most - 1] + "…"
    return re.sub(r"[\x00-\x08\x0b-\x1f]", lambda match: chr(0x2400 + ord(match[0])), short)


@cache
def _template() -> jinja2.Template:
    folder = files("oddduck.reporting") / "templates"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cut": _cut,
        "counted": counted,
        "grouped": "{:,}".format,
        "score": lambda value: f"{value:.1f}" if value < 1000 else figure_text(value),
    }
    return environment.get_template("report.html")
