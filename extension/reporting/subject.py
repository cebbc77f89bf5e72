"""How a report's reader can query the table that it is about."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Any

import duckdb

from oddduck.connection.workspace import Workspace
from oddduck.files.file import File
from oddduck.files.reading import view_name
from oddduck.reporting.findings import Shown
from oddduck.scanning.outcome import Scanned
from oddduck.udfs.sqlgen.literals import quoted, string

_LONGEST_RULE = 4000  # characters


@dataclass(frozen=True)
class Subject:
    name: str  # as the first argument of a function
    from_item: str
    parameters: Mapping[str, Any]
    command: str = ""  # runs a query from standard input, in which `name` has its meaning
    remark: str = "Run it on a connection that has the table and oddduck's functions."

    def query(self, finding: Shown, is_split: bool) -> str | None:
        """Select all rows of a finding: by its rule, which needs no oddduck, or else by judging the table again.

        `is_split` says that its key has rows of another severity too.
        """
        if finding.rule and (len(finding.rule) <= _LONGEST_RULE or not finding.rows):
            return f"FROM {self.from_item}\nWHERE {finding.rule}"
        if not finding.rows:
            return None
        given = (f"{name} => {as_sql(value)}" for name, value in self.parameters.items() if value is not None)
        arguments, key = ", ".join([string(self.name), *given]), string(finding.key)
        if not is_split:
            return f"FROM outliers({arguments})\nWHERE is_outlier AND {key} IN [d.finding FOR d IN outlier_details]"
        return f"""FROM {self.from_item}
QUALIFY row_number() OVER () IN (
  SELECT outlier_row FROM outlier_cells({arguments}) WHERE outlier_finding = {key}
  GROUP BY outlier_row HAVING min(outlier_severity) = '{finding.severity}')"""


def as_sql(value: Any) -> str:
    if isinstance(value, str | date):
        return string(str(value))
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{string(key)}: {as_sql(each)}' for key, each in value.items())}}}"
    return f"[{', '.join(map(as_sql, value))}]" if hasattr(value, "__len__") else str(value)


def subject_of(scanned: Scanned, name: str | None) -> Subject:
    """`name` is that of a table that is in no file, if it has one."""
    space, file = scanned.space, scanned.file
    parameters = {key: value for key, value in scanned.parameters.items() if key != "explain"}
    if file is None and name:
        return Subject(name, quoted(name) if name.isidentifier() else space.named(name), parameters)
    if file is None:
        return Subject("data", "data", parameters, remark=f"It calls the table data. {Subject.remark}")
    if not space.notes and file == File(file.path) and _reads_alike(space, str(file.path), scanned.loaded.table):
        return Subject(file.name, string(file.name), parameters, "oddduck sql -")
    words = ["--file", "URL" if file.is_url else file.name]
    for each in fields(File)[1:]:
        if (value := getattr(file, each.name)) != each.default:
            words += [f"--{'' if value else 'no-'}header"] if each.name == "header" else [f"--{each.name}", str(value)]
    return Subject(view_name(file), quoted(view_name(file)), parameters, f"oddduck sql {shlex.join(words)} -")


def _reads_alike(space: Workspace, path: str, source: str) -> bool:
    """True if DuckDB on its own makes the same table of the file."""
    if not (Path(path).is_file() and path.endswith((".csv", ".tsv", ".json", ".parquet"))):
        return False
    if path.endswith(".parquet"):
        return True

    def digest(reader: Workspace, table: str) -> object:
        return [*reader.types(table).items()], reader.rows(f"SELECT count(*), sum(hash(*COLUMNS(*))) FROM {table}")

    # On a cursor, so that a failure leaves the caller's transaction alone.
    with suppress(duckdb.Error), space.connection.cursor() as cursor:
        return digest(Workspace(cursor, space.cleanups), string(path)) == digest(space, source)
    return False
