"""Keeps an output from taking the place of a file that the work reads.

No look at a query can tell what it reads: a view, a macro or a variable may name the file. So DuckDB logs
each file that it opens, and that list decides.
"""

import glob
from collections.abc import Callable, Iterable
from pathlib import Path

from oddduck.connection.workspace import Workspace
from oddduck.udfs.errors import OddduckError


def refuse_inputs(target: Path, inputs: Iterable[Path]) -> None:
    if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
        raise OddduckError(f"{target} is the input. Choose another name for the output.")


def watch_inputs(space: Workspace, target: Path | None) -> Callable[[], None]:
    """Start to log, on a connection of our own. Returns the check to make before `target` is replaced."""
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
        refuse_inputs(target, {*opened, *space.database_files()})
        if opened.count(Path(__file__)) < 2:
            raise OddduckError(f"The query changed DuckDB's logging, so {target} may be its input. Choose a new name.")

    return check
