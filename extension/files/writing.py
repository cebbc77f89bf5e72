"""Writes a file whole or not at all, and never over its input."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from oddduck.connection.workspace import Workspace
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import HUGE_INTEGERS, quoted, string

TABLE_SUFFIXES = (".csv", ".parquet")
# Spreadsheets run a cell that starts so as a formula, and an apostrophe before it makes it text. One that expects
# another delimiter starts a cell after each semicolon, tab or line break, whatever the quotes.
_FORMULA = r'(^|[;\t\r\n])([\s\x{3000}"]*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}])|^([\t\r])'
# A number, an amount or a phone number names no function and no cell, and is written as it came.
_FIGURE = r" *[-+]([\d .,'()/%$€£¥₹\x{a0}\x{202f}-]*|[\d.,]+([eE][-+]?\d+)? ?[\pL°]*|(?i:inf(inity)?))"
# Parquet's intervals are whole milliseconds in 32 bits, and have no sign.
_IS_FINE_INTERVAL = r"regexp_matches({0}::VARCHAR, '-|\.\d{{4}}|\d{{4}}:')"


def check_target(target: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, a place that cannot or must not be written."""
    if target.is_dir():
        raise OddduckError(f"Cannot write {target}: it is a folder.")
    if not target.resolve().parent.is_dir():
        raise OddduckError(f"Cannot write {target}: there is no folder {target.parent}.")
    _refuse_inputs(target, inputs)
    if target.exists() and not target.is_file():
        raise OddduckError(f"Cannot write {target}: it is no ordinary file.")


def check_page_target(target: Path, inputs: Iterable[Path]) -> None:
    """Refuse to replace anything but a page with a report. It may be the data, however that was reached."""
    check_target(target, inputs)
    if target.exists() and target.resolve().suffix.lower() not in (".html", ".htm"):
        with target.open("rb") as stored:
            if stored.read(14).lower() not in (b"", b"<!doctype html"):
                raise OddduckError(f"{target} is no HTML page, and may be the input. Choose another name.")


def watch_inputs(space: Workspace, target: Path | None) -> Callable[[], None]:
    """Log each file that DuckDB opens on a connection of our own. Returns the check to make before writing `target`.

    No look at a query can tell what it reads: a view, a macro or a variable may name the file.
    """
    if target is None or not target.exists():
        return lambda: None
    space.rows("CALL enable_logging('FileSystem', storage = 'memory')")
    # This file is opened first and last. If the log lacks either, a statement has cleared or stopped it.
    witness = "SELECT octet_length(content) FROM read_blob(?)", [glob.escape(__file__)]
    space.rows(*witness)

    def check() -> None:
        space.rows(*witness)
        log = space.rows("SELECT path FROM duckdb_logs_parsed('FileSystem') WHERE op = 'OPEN'")
        opened = [Path(path) for (path,) in log]
        _refuse_inputs(target, {*opened, *space.database_files()})
        if opened.count(Path(__file__)) < 2:
            raise OddduckError(f"The query changed DuckDB's logging, so {target} may be its input. Choose a new name.")

    return check


def _refuse_inputs(target: Path, inputs: Iterable[Path]) -> None:
    if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
        raise OddduckError(f"{target} is the input. Choose another name for the output.")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to, which takes the target's place if all goes well."""
    final = target.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=final.parent, prefix=".oddduck-") as folder:
            draft = Path(folder) / "draft"
            yield draft
            if final.exists():
                shutil.copymode(final, draft)
            os.replace(draft, final)
    except OSError as error:
        raise OddduckError(f"Cannot write {target}: {error.strerror}.") from None


def write_table(space: Workspace, table: str, target: Path) -> None:
    with replacing(target) as draft:
        if target.suffix.lower() == ".parquet":
            space.rows(f"COPY ({_exact(space, table)}) TO {string(str(draft))} (FORMAT parquet)")
        else:
            space.rows(f"COPY ({_inert(space, table)}) TO {string(str(draft))} (FORMAT csv, HEADER)")


def _exact(space: Workspace, table: str) -> str:
    """A query for the table without the types that DuckDB rounds on their way into Parquet."""
    values = []
    for name, sql_type in space.types(table).items():
        column = value = quoted(name)
        if sql_type in HUGE_INTEGERS:
            is_too_long = space.value(f"SELECT bool_or(length(ltrim({column}::VARCHAR, '-')) > 38) FROM {table}")
            value = f"{column}::VARCHAR" + ("" if is_too_long else "::DECIMAL(38, 0)")
        elif re.search(r"HUGEINT[\[,)]", sql_type):
            value = f"{column}::" + re.sub(r"\bU?HUGEINT(?=[\[,)])", "VARCHAR", sql_type)
        elif sql_type == "TIME WITH TIME ZONE" or (
            sql_type == "INTERVAL" and space.value(f"SELECT bool_or({_IS_FINE_INTERVAL.format(column)}) FROM {table}")
        ):
            value = f"{column}::VARCHAR"
        values.append(f"{value} AS {column}")
    return f"SELECT {', '.join(values)} FROM {table}"


def _inert(space: Workspace, table: str) -> str:
    """A query for the table in which no text, header included, can act as a formula."""

    def defused(text: str) -> str:
        marked = rf"regexp_replace({text}, {string(_FORMULA)}, '\1''\2\3', 'g')"
        return f"if(regexp_full_match({text}, {string(_FIGURE)}), {text}, {marked})"

    values = []
    for name, sql_type in space.types(table).items():
        is_text = re.search("VARCHAR|ENUM|BLOB|JSON|UNION|VARIANT|STRUCT", sql_type)
        value = defused(f"{quoted(name)}::VARCHAR") if is_text else quoted(name)
        values.append(f"{value} AS {quoted(space.value(f'SELECT {defused(string(name))}'))}")
    return f"SELECT {', '.join(values)} FROM {table}"
