"""Turns a grid of text, from a delimited file or a sheet, into a table."""

import re
from dataclasses import replace

from oddduck.connection.workspace import Workspace
from oddduck.files.columns import STORED_POINT
from oddduck.files.file import File, excerpt
from oddduck.files.layout import Layout
from oddduck.files.loaded import Loaded, typed
from oddduck.udfs.profile.notations import NOTATIONS
from oddduck.udfs.sqlgen.literals import quoted, string

LINE = "__oddduck_line"
_TOTAL = re.compile(r"(?i)\s*((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|suma|合計|合计|итого):?\s*")


def places(layout: Layout) -> list[str]:
    """What the columns of a grid are called."""
    return [f"c{index}" for index in range(len(layout.header))]


def data_rows(space: Workspace, grid: str, layout: Layout) -> str:
    """A table of the rows that are neither blank nor the header again, with the columns named, and then LINE."""
    columns = list(zip(places(layout), layout.header, layout.names, strict=True))
    named = ", ".join(f"{place} AS {quoted(name)}" for place, _, name in columns)
    filled = ", ".join(f"nullif(trim(replace({place}, chr(0), '')), '')" for place, _, _ in columns)
    repeats = (f"trim({place}) IS NOT DISTINCT FROM {string(cell)}" for place, cell, _ in columns if cell)
    is_data = f"coalesce({filled}) IS NOT NULL AND NOT ({' AND '.join(repeats) or 'false'})"
    numbered = f"SELECT *, row_number() OVER () + {layout.skip} AS {LINE} FROM {grid}"
    return space.table(f"SELECT {named}, {LINE} FROM (FROM ({numbered}) WHERE {is_data})")


def read_rows(space: Workspace, rows: str, layout: Layout, file: File, has_lines: bool = True) -> Loaded:
    """Drop the total and the empty columns from a table that `data_rows` made, and give it types."""
    _drop_total(space, rows)
    lines = space.connection.sql(f"SELECT {LINE} FROM {rows}").fetchnumpy()[LINE] if has_lines else None
    # A delimiter at the end of every line leaves a column with neither name nor values.
    unnamed = [quoted(name) for name, written in zip(layout.names, layout.header, strict=True) if not written]
    tests = [f"bool_or(trim({name}) != '')" for name in unnamed]
    are_used = space.rows(f"SELECT {', '.join(tests)} FROM {rows}")[0] if unnamed else ()
    if empty := [name for name, is_used in zip(unnamed, are_used, strict=True) if not is_used]:
        space.rows(f"CREATE OR REPLACE TEMP TABLE {rows} AS SELECT * EXCLUDE ({', '.join(empty)}) FROM {rows}")
    space.rows(f"ALTER TABLE {rows} DROP {LINE}")
    return replace(typed(space, rows, file, delimiter=layout.delimiter), lines=lines)


def _drop_total(space: Workspace, rows: str) -> None:
    """Deletes the last row if it is called a total, and adds up the others in some column."""
    last = space.value(f"SELECT count(*) - 1 FROM {rows}")
    if last < 1:
        return
    final = dict(zip(space.types(rows), space.rows(f"FROM {rows} OFFSET {last}")[0], strict=True))
    line = final.pop(LINE)
    if not (label := next((cell for cell in final.values() if cell and _TOTAL.fullmatch(cell)), None)):
        return
    for name, cell in final.items():
        # Digits alone are compared: the total may be the only value of its column to need a thousands mark.
        # A spreadsheet's sum ends in rounding noise, past the twelfth.
        digits = re.sub(r"\D", "", cell or "")[:12]
        text = rf"regexp_replace(replace({quoted(name)}, '{STORED_POINT}', '.'), '^[A-Z]{{3}}|[\pL°]+$', '')"
        sums = ", ".join(f"sum({NOTATIONS[each].sql(text)})" for each in ("POINT", "COMMA"))
        totals = space.rows(f"SELECT {sums} FROM (FROM {rows} LIMIT {last})")[0] if digits else ()
        spelled = (f"{abs(total):.{count}f}" for total in totals if total for count in range(13))
        if digits in (each.replace(".", "")[:12] for each in spelled):
            space.notes.append(f"The last row, {excerpt(label.strip())}, adds up the others, and is left out.")
            space.rows(f"DELETE FROM {rows} WHERE {LINE} = {line} AND {quoted(name)} = ?", [cell])
            return
