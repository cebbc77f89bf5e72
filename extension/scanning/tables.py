"""Judges a source's tables one at a time. One fit gives rows, findings and roles."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import duckdb

from oddduck.connection.macros import stored
from oddduck.connection.registration import registration_of
from oddduck.connection.workspace import Workspace, cause
from oddduck.files.file import File
from oddduck.files.loaded import Loaded
from oddduck.files.reading import load, store_of
from oddduck.scanning.orphans import with_orphans
from oddduck.scanning.outcome import Finding, Scanned, Skipped
from oddduck.scanning.references import Orphans, References, Unchecked
from oddduck.scanning.roles import ColumnRole
from oddduck.scanning.shared_parameters import SharedParameters
from oddduck.udfs.bridge import calls
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.functions.judging import Judgement

# An error loses its class on the way through SQL.
_NO_USABLE_COLUMN = "can be used by default"
_NO_TIME = "since needs a date"
_UNUSABLE = "none of its columns can be used"


def scan_tables(
    space: Workspace, files: Sequence[File], parameters: Mapping[str, Any]
) -> Generator[Scanned | Skipped, None, None]:
    """Judge each table of one source in turn. Among several, one that fails stops no other.

    A table's scratch tables last until the next is asked for.
    """
    first, *others = files
    if (store := store_of(space, first)) is None:
        yield scan_table(space, load(space, first), parameters, first)
        return
    references = References(space, store)
    if not others:
        table = store.chosen(first.table)
        loaded = store.read(space, table)
        yield scan_table(space, loaded, parameters, first, references.broken(space, table, loaded, parameters))
        return
    shared, has_times = SharedParameters(parameters), False
    for file in files:
        with space.nested() as own:
            outcome = _one_of_several(own, file, shared, references)
            has_times |= outcome.has_failed if isinstance(outcome, Skipped) else "since" in outcome.parameters
            yield outcome
    shared.check_all_were_used(has_times)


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
    result, judgement, roles = _judged(space, loaded.table, parameters, needs_columns=not broken_keys)
    flagged, findings = judgement.flagged_count, list[Finding]()
    if broken_keys:
        result, findings = with_orphans(space, result, judgement, broken_keys)
        flagged = space.value(f"SELECT count(*) FROM {result} WHERE is_outlier")
    findings += [Finding(*row.values()) for row in judgement.findings(with_notes=True).to_pylist()]
    findings.sort(key=_severity, reverse=True)
    cut = sum(_severity(each) >= judgement.gate.least for each in findings)
    return Scanned(space, file, loaded, parameters, result, findings[:cut], findings[cut:], flagged, roles, judgement)


def _judged(
    space: Workspace, table: str, parameters: Mapping[str, Any], needs_columns: bool = True
) -> tuple[str, Judgement, list[ColumnRole]]:
    """Run `outliers`. Unless it `needs_columns`, a table that has none to judge gets a result that flags nothing."""
    try:
        with calls.watching(registration_of(space.connection)) as made:
            result = stored(space, "outliers", table, parameters)
    except duckdb.Error as error:
        if needs_columns or _NO_USABLE_COLUMN not in str(error):
            raise
        padded = space.view(f"SELECT *, 0 AS oddduck_blank FROM {table}")
        result, judgement, _ = _judged(space, padded, {**parameters, "columns": ["oddduck_blank"], "explain": 0})
        unscored = "* EXCLUDE (oddduck_blank) REPLACE (NULL::DOUBLE AS outlier_score)"
        return space.view(f"SELECT {unscored} FROM {result}"), judgement, []
    judgement = made[-1].judgement
    return result, judgement, [ColumnRole(*row.values()) for row in judgement.profile().to_pylist()]


def _severity(finding: Finding) -> Severity:
    return Severity[finding.severity.upper()]


def _one_of_several(
    space: Workspace, file: File, shared: SharedParameters, references: References
) -> Scanned | Skipped:
    try:
        loaded = references.store.read(space, str(file.table))
        parameters = shared.for_table(list(space.types(loaded.table)))
        if not space.rows(f"SELECT 1 FROM {loaded.table} LIMIT 1"):
            return Skipped(file, "it has no rows")
        if parameters is None:
            return Skipped(file, "it has none of the columns named")
        broken_keys = references.broken(space, str(file.table), loaded, parameters)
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
