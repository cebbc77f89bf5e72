"""Turns a grid of text, from a delimited file or a sheet, into a table."""

import re
from collections.abc import Collection

from oddduck.files.file import File, excerpt
from oddduck.files.layout import Layout
from oddduck.files.loaded import Loaded, typed
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace

_TOTAL = re.compile(r"(?i)\s*((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|suma|合計|合计|итого):?\s*")


def places(layout: Layout) -> list[str]:
    """What the columns of a grid are called."""
    return [f"c{index}" for index in range(len(layout.header))]


def data_rows(space: Workspace, grid: str, layout: Layout) -> str:
    """A table of the rows that are neither blank nor the header again, with the columns named."""
    columns = list(zip(places(layout), layout.header, layout.names, strict=True))
    named = ", ".join(f"{place} AS {quoted(name)}" for place, _, name in columns)
    filled = ", ".join(f"nullif(trim(replace({place}, chr(0), '')), '')" for place, _, _ in columns)
    repeats = (f"trim({place}) IS NOT DISTINCT FROM {string(cell)}" for place, cell, _ in columns if cell)
    is_data = f"coalesce({filled}) IS NOT NULL AND NOT ({' AND '.join(repeats) or 'false'})"
    return space.table(f"SELECT {named} FROM (FROM {grid} WHERE {is_data})")


def read_rows(space: Workspace, rows: str, layout: Layout, file: File, exact: Collection[str] = ()) -> Loaded:
    # A delimiter at the end of every line leaves a column with neither name nor values.
    unnamed = {name for name, written in zip(layout.names, layout.header, strict=True) if not written}
    names = [
        quoted(name)
        for name in space.types(rows)
        if name not in unnamed or space.value(f"SELECT count(nullif(trim({quoted(name)}), '')) FROM {rows}")
    ]
    rows = space.view(f"SELECT {', '.join(names)} FROM {rows}")
    last = space.value(f"SELECT count(*) - 1 FROM {rows}")
    final = dict(zip(space.types(rows), space.rows(f"FROM {rows} OFFSET {last}")[0], strict=True)) if last > 0 else {}
    if label := next((cell for cell in final.values() if cell and _TOTAL.fullmatch(cell)), None):
        notes_before = len(space.notes)
        above = typed(space, space.view(f"FROM {rows} LIMIT {last}"), file, delimiter=layout.delimiter, exact=exact)
        if _adds_up(space, above.table, final):
            space.notes.append(f"The last row, {excerpt(label.strip())}, adds up the others, and is left out.")
            return above
        del space.notes[notes_before:]
    return typed(space, rows, file, delimiter=layout.delimiter, exact=exact)


def _adds_up(space: Workspace, table: str, final: dict[str, str | None]) -> bool:
    for name, sql_type in space.types(table).items():
        if sql_type.startswith(("BIGINT", "DOUBLE", "DECIMAL")):
            total = space.value(f"SELECT sum({quoted(name)})::DOUBLE FROM {table}")
            # Digits alone are compared: the total may be the only value of its column to need a thousands mark.
            # A spreadsheet's sum ends in rounding noise, past the twelfth.
            digits = re.sub(r"\D", "", final[name] or "")[:12]
            if total and any(digits == f"{abs(total):.{count}f}".replace(".", "")[:12] for count in range(13)):
                return True
    return False
