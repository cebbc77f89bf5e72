"""Writes a file whole or not at all, and never over its input."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace

TABLE_SUFFIXES = (".csv", ".parquet")
# Spreadsheets run a cell that starts so as a formula. A leading apostrophe makes it text.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def check_target(target: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, a place that cannot or must not be written."""
    if target.is_dir():
        raise OddduckError(f"Cannot write {target}: it is a folder.")
    if not target.resolve().parent.is_dir():
        raise OddduckError(f"Cannot write {target}: there is no folder {target.parent}.")
    if target.exists() and any(target.samefile(each) for each in inputs):
        raise OddduckError(f"{target} is the input. Choose another name for the output.")
    if target.exists() and not target.is_file():
        raise OddduckError(f"Cannot write {target}: it is no ordinary file.")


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
            space.rows(f"COPY (FROM {table}) TO {string(str(draft))} (FORMAT parquet)")
        else:
            space.rows(f"COPY ({_inert(space, table)}) TO {string(str(draft))} (FORMAT csv, HEADER)")


def _inert(space: Workspace, table: str) -> str:
    """A query for the table in which no text, header included, can act as a formula."""

    def defused(text: str) -> str:
        return rf"regexp_replace({text}, {string(_FORMULA)}, '''\1')"

    values = []
    for name, sql_type in space.types(table).items():
        is_text = sql_type.startswith(("VARCHAR", "ENUM", "BLOB", "JSON", "UNION", "VARIANT"))
        value = defused(f"{quoted(name)}::VARCHAR") if is_text else quoted(name)
        values.append(f"{value} AS {quoted(space.value(f'SELECT {defused(string(name))}'))}")
    return f"SELECT {', '.join(values)} FROM {table}"
