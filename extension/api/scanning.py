"""Judges a source's tables one at a time, for the terminal and the report. One fit gives rows, findings and roles."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import duckdb

from oddduck.api.calling import stored
from oddduck.api.several import SharedParameters
from oddduck.connection.registration import registration_of
from oddduck.files.file import File
from oddduck.files.loaded import Loaded
from oddduck.files.reading import load
from oddduck.reporting.profile import ColumnRole
from oddduck.udfs.bridge import calls
from oddduck.workspace import Workspace, cause

if TYPE_CHECKING:  # it would load Numba
    from oddduck.udfs.detector.columns.reading import Reading

_NO_USABLE_COLUMN = "can be used by default"  # an error loses its class on the way through SQL
_UNUSABLE = "none of its columns can be used"


@dataclass(frozen=True)
class Scanned:
    space: Workspace  # has the table's own notes, and its scratch tables
    file: File | None
    loaded: Loaded
    parameters: Mapping[str, Any]  # as they applied to this table
    result: str  # a table of what `outliers` gave
    findings: str  # a table as `outlier_findings` gives it
    flagged: int  # rows, which `top` may have cut from the result
    roles: list[ColumnRole]
    readings: Sequence["Reading"]  # how the detector read each column


@dataclass(frozen=True)
class Skipped:
    file: File
    why: str
    has_failed: bool = False  # rather than having nothing to judge


def scan_table(space: Workspace, loaded: Loaded, parameters: Mapping[str, Any], file: File | None = None) -> Scanned:
    # Only the whole result lines up with a source's text, which is held anyway, or gives the findings of a quota.
    if loaded.written or parameters.get("contamination") is not None:
        parameters = {name: value for name, value in parameters.items() if name != "top"}
    with calls.watching(registration_of(space.connection)) as made:
        result = stored(space, "outliers", loaded.table, parameters)
    judgement = made[-1].judgement
    findings = space.table(f"FROM {space.attach(judgement.findings())}")
    roles = [ColumnRole(*row.values()) for row in judgement.profile().to_pylist()]
    return Scanned(
        space, file, loaded, parameters, result, findings, judgement.flagged_count, roles, judgement.model.readings
    )


def scan_tables(
    space: Workspace, files: Sequence[File], parameters: Mapping[str, Any]
) -> Generator[Scanned | Skipped, None, None]:
    """Each table's scratch tables last until the next is asked for. Among several, one that fails stops no other."""
    if len(files) == 1:
        yield scan_table(space, load(space, files[0]), parameters, files[0])
        return
    shared = SharedParameters(parameters)
    for file in files:
        with space.nested() as own:
            yield _one_of_several(own, file, shared)
    shared.check_all_were_used()


def _one_of_several(space: Workspace, file: File, shared: SharedParameters) -> Scanned | Skipped:
    try:
        loaded = load(space, file)
        parameters = shared.for_table(list(space.types(loaded.table)))
        if not space.rows(f"SELECT 1 FROM {loaded.table} LIMIT 1"):
            return Skipped(file, "it has no rows")
        if parameters is None:
            return Skipped(file, "it has none of the columns named")
        scanned = scan_table(space, loaded, parameters, file)
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        if _NO_USABLE_COLUMN in str(error):
            return Skipped(file, _UNUSABLE)
        if "query was interrupted" in str(error):
            raise KeyboardInterrupt from None
        return Skipped(file, cause(error), has_failed=True)
    return scanned if scanned.flagged or any(each.is_used for each in scanned.roles) else Skipped(file, _UNUSABLE)
