"""Reads CSV and its kin. DuckDB parses every cell as text, and `columns` gives the types."""

import itertools
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from oddduck.connection.workspace import Workspace
from oddduck.files.file import File, excerpt, option
from oddduck.files.grid import LINE, data_rows, places, read_rows
from oddduck.files.layout import HEAD_LINES, Layout, find_layout
from oddduck.files.loaded import Loaded
from oddduck.files.text import lines_of, plain_copy
from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.sqlgen.literals import quoted, string

_MOST_STRAY_LINES = 10_000
_LONGEST_LINE = 64_000_000  # bytes; DuckDB holds a buffer of this size
# A blank row, unless a quote is still open. Then it is a fault, where DuckDB would drop the rest without a word.
_LAST_LINE = '\n"\0"\n'


def read_delimited(space: Workspace, paths: Sequence[Path], file: File) -> Loaded:
    parts = [_rows(space, path, file) for path in paths]
    rows, layout, has_lines = parts[0]
    if len(parts) > 1:
        rows = space.table(" UNION ALL BY NAME ".join(f"FROM {each}" for each, _, _ in parts))
        for each, _, _ in parts:
            space.rows(f"DROP TABLE {each}")
    return read_rows(space, rows, layout, file, has_lines and len(parts) == 1)


def _rows(space: Workspace, path: Path, file: File) -> tuple[str, Layout, bool]:
    """A table of the file's data rows as text, its layout, and whether each row is one line, with none skipped."""
    with closing(lines_of(path, file.encoding)) as lines:
        head = list(itertools.islice(lines, HEAD_LINES + (file.skip or 0)))
        if head and 4 * head[0].count("\0") > len(head[0]):
            raise OddduckError(f"{path} is not {file.encoding} text. Try {option('encoding', 'utf-16-le')}.")
        layout = find_layout(head, file)
        if layout is None:
            raise OddduckError(f"{path} is empty.")
        space.notes += layout.notes
        rejects, scans = space.reserve(), space.reserve()
        with plain_copy(itertools.chain(head[layout.skip :], lines, [_LAST_LINE])) as copy:
            last_line = layout.skip + _filled_lines(copy)
            longest = min(copy.stat().st_size + 1000, _LONGEST_LINE)
            # A second thread would have to guess where a row starts, and may take a cell's lines for rows.
            grid = f"""read_csv(
                {string(str(copy))}, auto_detect = false, header = false, new_line = '\\n',
                delim = {string(layout.delimiter)}, quote = '"', escape = '"', hive_partitioning = false,
                columns = {{{", ".join(f"{place}: 'VARCHAR'" for place in places(layout))}}},
                max_line_size = {longest}, buffer_size = {longest}, parallel = false,
                rejects_table = '{rejects}', rejects_scan = '{scans}', rejects_limit = {_MOST_STRAY_LINES}
            )"""
            rows = data_rows(space, grid, layout)
    [(count, last_row)] = space.rows(f"SELECT count(*), max({LINE}) FROM {rows}")
    _check_rejects(space, rejects, path, layout, count)
    if last_row != last_line:
        _note_stray_quotes(space, rows, layout)
    return rows, layout, last_row == last_line


def _filled_lines(copy: Path) -> int:
    """How many lines come before the blank ones at the end, and _LAST_LINE."""
    with copy.open("rb") as stored:
        breaks = sum(block.count(b"\n") for block in iter(lambda: stored.read(1 << 20), b""))
        stored.seek(max(stored.tell() - 4096, 0))
        tail = stored.read()
    return breaks + 1 - tail[len(tail.rstrip(b'\n"\0,;\t ')) :].count(b"\n")


def _note_stray_quotes(space: Workspace, rows: str, layout: Layout) -> None:
    """Note the cells that two stray quotes made of whole lines. They have a row's delimiters for each line."""
    cells = f"SELECT unnest([{', '.join(map(quoted, layout.names))}]) AS cell FROM {rows}"
    breaks, marks = (f"length(cell) - length(replace(cell, {string(each)}, ''))" for each in ("\n", layout.delimiter))
    holds_rows = f"{marks} = ({breaks}) * {len(layout.names) - 1} AND {marks} > 2"
    [(lines, example)] = space.rows(
        f"SELECT sum({breaks}), min(cell) FROM ({cells}) WHERE contains(cell, chr(10)) AND {holds_rows}"
    )
    if lines:
        space.notes.append(
            f"A quote before {excerpt(example)} takes {lines:,} more lines into its cell. Is it a stray?"
        )


def _check_rejects(space: Workspace, rejects: str, path: Path, layout: Layout, rows_read: int) -> None:
    """Raise if DuckDB rejected a row. Only blank lines and remarks may be left out."""
    found = space.rows(f"SELECT line + {layout.skip}, csv_line, error_type::VARCHAR FROM {rejects} ORDER BY line ASC")
    if len(found) >= _MOST_STRAY_LINES:
        found = found[:1]
    elif not (found := [each for each in found if each[1].strip(f' \t\n\0`"{layout.delimiter}')]):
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
        "LINE SIZE OVER MAXIMUM": f"is longer than {size_text(_LONGEST_LINE)}",
        "UNQUOTED VALUE": "has a quote that is never closed, or not doubled",
    }.get(why, f"cannot be read ({why.lower()})")
    raise OddduckError(
        f"Line {line} of {path} {fault}: {excerpt(text.partition(_LAST_LINE[:3])[0].strip())}. Mend the line, or give "
        f"{option('delimiter', 'X')} or {option('skip', 'N')} if the table was misjudged."
    )
