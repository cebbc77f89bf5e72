"""How a report's reader can query the table that it is about."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Any

import duckdb

from oddduck.connection.workspace import Workspace
from oddduck.files.file import File
from oddduck.files.reading import view_name
from oddduck.reporting.findings import Finding
from oddduck.reporting.scanned import Scanned
from oddduck.udfs.sqlgen.literals import quoted, string

_LONGEST_RULE = 4000  # characters


@dataclass(frozen=True)
class Subject:
    name: str  # as the first argument of a function
    from_item: str
    parameters: Mapping[str, Any]
    command: str = ""  # runs a query from standard input, in which `name` has its meaning
    remark: str = "Run it on a connection that has the table and oddduck's functions."

    def query(self, finding: Finding, is_split: bool) -> str | None:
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
        is_plain = all(part.isidentifier() for part in name.split(".")) and not _is_keyword(space, name)
        return Subject(name, name if is_plain else space.named(name), parameters)
    if file is None:
        return Subject("data", "data", parameters, remark=f"It calls the table data. {Subject.remark}")
    if not space.notes and file == File(file.path) and _reads_alike(space, str(file.path), scanned.loaded.table):
        return Subject(file.name, string(file.name), parameters, "oddduck sql -")
    words = ["--file", "URL" if file.is_url else file.name]
    for each in fields(File)[1:]:
        if (value := getattr(file, each.name)) != each.default:
            words += [f"--{'' if value else 'no-'}header"] if each.name == "header" else [f"--{each.name}", str(value)]
    name = view_name(file)
    from_item = quoted(name) if _is_keyword(space, name) or not name.isidentifier() else name
    return Subject(name, from_item, parameters, f"oddduck sql {shlex.join(words)} -")


def _is_keyword(space: Workspace, name: str) -> bool:
    found = "FROM duckdb_keywords() WHERE keyword_name = lower(?) AND keyword_category != 'unreserved'"
    return bool(space.rows(found, [name]))


def _reads_alike(space: Workspace, path: str, source: str) -> bool:
    """True if DuckDB on its own makes the same table of the file."""
    if not (Path(path).is_file() and path.endswith((".csv", ".tsv", ".json", ".parquet"))):
        return False
    digest = "SELECT count(*), sum(hash(*COLUMNS(*))) FROM {}"
    try:
        with space.connection.cursor() as cursor:  # so that a failure leaves the caller's transaction alone
            alone = Workspace(cursor, space.cleanups)
            if list(alone.types(string(path)).items()) != list(space.types(source).items()):
                return False
            return path.endswith(".parquet") or alone.rows(digest.format(string(path))) == space.rows(
                digest.format(source)
            )
    except duckdb.Error:
        return False
