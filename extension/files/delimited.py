"""Reads CSV and its kin. DuckDB parses every cell as text, and `columns` gives the types."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from oddduck.files.columns import conversions
from oddduck.files.file import File, excerpt, option
from oddduck.files.layout import Layout, find_layout
from oddduck.files.spellings import applied, tidied
from oddduck.files.text import plain_copy, text_of
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace

_HEAD_LINES = 200
_MOST_STRAY_LINES = 10_000
_TOTAL = re.compile(r"(?i)((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|suma|合計|合计|итого):?")


def read_delimited(space: Workspace, paths: Sequence[Path], file: File) -> str:
    parts = [_cells(space, path, file) for path in paths]
    table, layout = parts[0]
    if len(parts) > 1:
        table = space.table(" UNION ALL BY NAME ".join(f"FROM {each}" for each, _ in parts))
    # A delimiter at the end of every line leaves a column with neither name nor values.
    unnamed = {name for name, written in zip(layout.names, layout.header, strict=True) if not written}
    names = [
        name
        for name in space.types(table)
        if name not in unnamed or space.value(f"SELECT count({quoted(name)}) FROM {table}")
    ]
    typed = _without_totals(space, table, names, file, layout.delimiter) or _typed(
        table, names, conversions(space, table, names, file, layout.delimiter)
    )
    result = space.table(typed)
    for each in {table, *(each for each, _ in parts)}:
        space.rows(f"DROP TABLE {each}")
    return result


def _typed(table: str, names: Sequence[str], chosen: dict[str, str]) -> str:
    values = (f"{applied(chosen.get(name, '_cell'), name)} AS {quoted(name)}" for name in names)
    return f"SELECT {', '.join(values)} FROM {table}"


def _cells(space: Workspace, path: Path, file: File) -> tuple[str, Layout]:
    """A table of the file's data rows, as trimmed text."""
    with text_of(path, file.encoding) as text:
        head = list(itertools.islice(text, _HEAD_LINES + (file.skip or 0)))
        if head and 4 * head[0].count("\0") > len(head[0]):
            raise OddduckError(f"{path} is not {file.encoding} text. Try {option('encoding', 'utf-16-le')}.")
        layout = find_layout(head, file)
        if layout is None:
            raise OddduckError(f"{path} is empty.")
        copy = plain_copy(space, text, head[layout.skip :])
    space.notes += layout.notes
    places = [f"c{index}" for index in range(len(layout.header))]
    rejects, scans = space.reserve(), space.reserve()
    reader = f"""read_csv(
        {string(str(copy))}, auto_detect = false, header = false, new_line = '\\n',
        delim = {string(layout.delimiter)}, quote = '"', escape = '"', hive_partitioning = false,
        columns = {{{", ".join(f"{place}: 'VARCHAR'" for place in places)}}},
        rejects_table = '{rejects}', rejects_scan = '{scans}', rejects_limit = {_MOST_STRAY_LINES}
    )"""
    trimmed = ", ".join(f"{tidied(place, file.null)} AS {place}" for place in places)
    named = ", ".join(f"{place} AS {quoted(name)}" for place, name in zip(places, layout.names, strict=True))
    repeats_header = " AND ".join(
        f"{place} IS NOT DISTINCT FROM {string(name)}"
        for place, name in zip(places, layout.header, strict=True)
        if name
    )
    table = space.table(
        f"""SELECT {named} FROM (FROM (SELECT {trimmed} FROM {reader})
            WHERE coalesce({", ".join(places)}) IS NOT NULL AND NOT ({repeats_header or "false"}))"""
    )
    _check_rejects(space, rejects, path, layout, space.value(f"SELECT count(*) FROM {table}"))
    return table, layout


def _check_rejects(space: Workspace, rejects: str, path: Path, layout: Layout, rows_read: int) -> None:
    """Blank lines and remarks may be left out, but never a row."""
    found = space.rows(f"SELECT line + {layout.skip}, csv_line, error_type::VARCHAR FROM {rejects} ORDER BY line ASC")
    if len(found) >= _MOST_STRAY_LINES:
        found = found[:1]
    elif not (found := [each for each in found if each[1].strip(f' \t\n`"{layout.delimiter}')]):
        return
    elif rows_read and all(layout.delimiter not in text and "MISSING" in why for _, text, why in found):
        others = f", like {count - 1:,} more," if (count := len({line for line, _, _ in found})) > 1 else ""
        line, text, _ = found[0]
        space.notes.append(f"Line {line}, {excerpt(text.strip())}{others} is no row of the table, and is left out.")
        return
    line, text, why = next((each for each in found if layout.delimiter in each[1]), found[0])
    fault = {
        "MISSING COLUMNS": f"has fewer than the header's {len(layout.header)} fields",
        "TOO MANY COLUMNS": f"has more than the header's {len(layout.header)} fields",
        "UNQUOTED VALUE": "has a quote that is never closed, or not doubled",
    }.get(why, f"cannot be read ({why.lower()})")
    raise OddduckError(
        f"Line {line} of {path} {fault}: {excerpt(text.strip())}. Mend the line, or give "
        f"{option('delimiter', 'X')} or {option('skip', 'N')} if the table was misjudged."
    )


def _without_totals(space: Workspace, table: str, names: Sequence[str], file: File, delimiter: str) -> str | None:
    """The typed rows above the last one, if that is labelled as a total and adds up."""
    last = space.value(f"SELECT count(*) - 1 FROM {table}")
    final = f"(FROM {table} OFFSET {max(last, 0)})"
    label = next((cell for row in space.rows(final) for cell in row if cell and _TOTAL.fullmatch(cell)), None)
    if label is None or not last:
        return None
    above, notes_before = f"(FROM {table} LIMIT {last})", len(space.notes)
    chosen = conversions(space, above, names, file, delimiter)
    typed = _typed(above, names, chosen)
    for name, sql_type in space.types(f"({typed})").items():
        if sql_type in ("BIGINT", "DOUBLE"):
            total = space.value(f"SELECT sum({quoted(name)})::DOUBLE FROM ({typed})")
            # The total may be the only value of its column to need a thousands mark.
            written = space.value(f"SELECT {quoted(name)} FROM {final}") or ""
            digits = re.sub(r"\D", "", written)
            if total and any(digits == f"{abs(total):.{places}f}".replace(".", "") for places in range(10)):
                space.notes.append(f"The last row, {excerpt(label)}, adds up the others, and is left out.")
                return typed
    del space.notes[notes_before:]
    return None
