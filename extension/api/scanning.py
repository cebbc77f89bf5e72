"""Judges a source's tables one at a time, for the terminal and the report. One fit gives rows, findings and roles."""

from collections.abc import Generator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from oddduck.api.calling import stored
from oddduck.api.options import checked, names_in
from oddduck.api.orphans import OrphanFindings, Orphans, Unchecked
from oddduck.api.several import SharedParameters
from oddduck.connection.registration import registration_of
from oddduck.connection.workspace import Workspace, cause
from oddduck.files.file import File
from oddduck.files.loaded import Loaded
from oddduck.files.reading import database_of, load
from oddduck.reporting.profile import ColumnRole
from oddduck.reporting.scanned import Scanned, Skipped
from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.bridge import calls
from oddduck.udfs.bridge.schemas import FINDINGS, WITH_VERDICT
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.detector.decide.gate import Gate
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.functions.gating import GateOptions

if TYPE_CHECKING:  # they would load Numba and sqlglot
    from oddduck.api.references import References
    from oddduck.udfs.functions.judging import Judgement

# An error loses its class on the way through SQL.
_NO_USABLE_COLUMN = "can be used by default"
_NO_TIME = "since needs a date"
_UNUSABLE = "none of its columns can be used"


def scan_table(
    space: Workspace,
    loaded: Loaded,
    parameters: Mapping[str, Any],
    file: File | None = None,
    broken_keys: Sequence[Orphans | Unchecked] = (),
) -> Scanned:
    """Judge one table, and add the findings of its broken foreign keys."""
    # Only the whole result lines up with a source's text and its orphans, or gives the findings of a quota.
    if loaded.written or broken_keys or parameters.get("contamination") is not None:
        parameters = {name: value for name, value in parameters.items() if name != "top"}
    try:
        with calls.watching(registration_of(space.connection)) as made:
            result = stored(space, "outliers", loaded.table, parameters)
    except duckdb.Error as error:
        if not broken_keys or _NO_USABLE_COLUMN not in str(error):
            raise
        result, gate, judgement = _unjudged(space, loaded), _gate_of(parameters), None
    else:
        judgement = made[-1].judgement
        gate = judgement.gate

    orphans = OrphanFindings(space, gate, partial(_are_old, judgement))
    for each in broken_keys:
        orphans.add(each)
    result = orphans.marked(result, names_in(parameters.get("per")))
    findings = orphans.findings + (judgement.findings(with_notes=True).to_pylist() if judgement else [])
    listed, unlisted = _by_severity(space, findings, gate.least)
    flagged = space.value(f"SELECT count_if(is_outlier) FROM {result}") if broken_keys else 0
    flagged = flagged or (judgement.flagged_count if judgement else 0)
    roles = [ColumnRole(*row.values()) for row in judgement.profile().to_pylist()] if judgement else []
    excluded = names_in(parameters.get("exclude"))
    return Scanned(space, file, loaded, parameters, result, listed, unlisted, flagged, roles, judgement, excluded)


def scan_tables(
    space: Workspace, files: Sequence[File], parameters: Mapping[str, Any]
) -> Generator[Scanned | Skipped, None, None]:
    """Judge each table in turn. Among several, one that fails stops no other.

    A table's scratch tables last until the next is asked for.
    """
    references = _references(space, files[0])
    if len(files) == 1:
        loaded = load(space, files[0])
        yield scan_table(space, loaded, parameters, files[0], _broken(references, space, files[0], loaded, parameters))
        return
    shared, has_times = SharedParameters(parameters), False
    for file in files:
        with space.nested() as own:
            outcome = _one_of_several(own, file, shared, references)
            has_times |= outcome.has_failed if isinstance(outcome, Skipped) else "since" in outcome.parameters
            yield outcome
    shared.check_all_were_used(has_times)


def _one_of_several(
    space: Workspace, file: File, shared: SharedParameters, references: "References | None"
) -> Scanned | Skipped:
    try:
        loaded = load(space, file)
        parameters = shared.for_table(list(space.types(loaded.table)))
        if not space.rows(f"SELECT 1 FROM {loaded.table} LIMIT 1"):
            return Skipped(file, "it has no rows")
        if parameters is None:
            return Skipped(file, "it has none of the columns named")
        broken_keys = _broken(references, space, file, loaded, parameters)
        try:
            scanned = scan_table(space, loaded, parameters, file, broken_keys)
        except duckdb.Error as error:
            if _NO_TIME not in str(error):
                raise
            del parameters["since"]  # only the detector knows which columns hold times
            scanned = scan_table(space, loaded, parameters, file, broken_keys)
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        if _NO_USABLE_COLUMN in str(error):
            return Skipped(file, _UNUSABLE)
        if "query was interrupted" in str(error):
            raise KeyboardInterrupt from None
        return Skipped(file, cause(error), has_failed=True)
    is_judged = scanned.flagged or broken_keys or any(each.is_used for each in scanned.roles)
    return scanned if is_judged else Skipped(file, _UNUSABLE)


def _references(space: Workspace, file: File) -> "References | None":
    if (database := database_of(space, file)) is None:
        return None
    from oddduck.api.references import References

    return References(space, database)


def _broken(
    references: "References | None", space: Workspace, file: File, loaded: Loaded, parameters: Mapping[str, Any]
) -> Sequence[Orphans | Unchecked]:
    """The table's broken foreign keys, among the columns that `columns` and `exclude` leave in."""
    if references is None:
        return []
    named, excluded = ({folded(name) for name in names_in(parameters.get(each))} for each in ("columns", "exclude"))
    usable = [name for name in space.types(loaded.table) if folded(name) not in excluded]
    return references.broken(space, file, loaded, [name for name in usable if not named or folded(name) in named])


def _unjudged(space: Workspace, loaded: Loaded) -> str:
    """A result in the form of `outliers`, for a table of which only the foreign keys can be checked."""
    blank = space.attach(pa.Table.from_pylist([{"is_outlier": False}], WITH_VERDICT))
    return space.view(f"FROM {loaded.table} POSITIONAL JOIN (SELECT b.* FROM {blank} AS b, {loaded.table})")


def _gate_of(parameters: Mapping[str, Any]) -> Gate:
    options = checked(GateOptions, "outliers", parameters)
    return Gate(frozenset(options.accept or ()), options.least_severity)


def _are_old(judgement: "Judgement | None", positions: Ints) -> Bools:
    from oddduck.udfs.models.encoding import Encoded

    assert judgement, "only a judgement's gate has a `since`"
    return Encoded(judgement.replay.rows_at(positions), judgement.model.readings).is_before(judgement.gate.since)


def _by_severity(space: Workspace, findings: list[dict[str, Any]], least: Severity) -> tuple[str, str]:
    """Two tables, each with the gravest first: of the findings that reach a severity, and of the others."""

    def severity(finding: dict[str, Any]) -> Severity:
        return Severity[finding["severity"].upper()]

    findings = sorted(findings, key=severity, reverse=True)
    table, cut = pa.Table.from_pylist(findings, FINDINGS), sum(severity(each) >= least for each in findings)
    return space.table(f"FROM {space.attach(table[:cut])}"), space.table(f"FROM {space.attach(table[cut:])}")
