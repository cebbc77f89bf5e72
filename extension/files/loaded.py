"""Gives types to a table that was read as text, and keeps that text.

A column gets a type only if every cell can be read. Otherwise it stays text, and the detector flags those cells.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from oddduck.connection.workspace import Workspace
from oddduck.files.columns import STORED_POINT, TextColumn, tallied
from oddduck.files.file import File, excerpt
from oddduck.udfs.arrays import Ints
from oddduck.udfs.columns.selection import ADDED_COLUMNS, folded
from oddduck.udfs.errors import listed
from oddduck.udfs.sqlgen.literals import quoted, string


@dataclass(frozen=True)
class Loaded:
    table: str  # the values to judge
    written: str | None = None  # the same rows in the same order, as the source spells them
    texts: Sequence[str] = ()  # the columns that were read from text
    intact: Collection[str] = ()  # those of them whose typed values say all that their text does
    lines: Ints | None = None  # each row's own number in its sheet or file, counted from 1, if that is known
    plain: str | None = None  # for a model: `table` with numbers and dates that stay text in one notation


def no_rows(space: Workspace) -> Loaded:
    """Stands in for a table without columns, which DuckDB cannot have."""
    return Loaded(space.view("SELECT NULL AS nothing WHERE false"))


def typed(
    space: Workspace, written: str, file: File, texts: Sequence[str] | None = None, delimiter: str = ""
) -> Loaded:
    """Give types to the columns `texts`, which by default are all that hold text."""
    if texts is None:
        texts = [name for name, sql_type in space.types(written).items() if sql_type == "VARCHAR"]
    if not texts:
        return Loaded(written)
    columns = tallied([_tidied(space, written, name, file.null) for name in texts])
    proven = {each.verdict.proven for each in columns if each.verdict and each.verdict.proven}
    notations = {each: each.notation(file, proven, delimiter) for each in columns if each.verdict}
    values = {each: sql for each, notation in notations.items() if (sql := each.typed(notation))}
    values |= {each: f"TRY_CAST({each.cell} AS BOOLEAN)" for each in columns if _holds_booleans(each)}
    labels = [each for each in columns if each not in values]
    for each in labels:
        if units := each.tally.numbers.mixed_units():
            each.note(f"mixes units, such as {units}, so it stays text.")
    markers = {marker for each in values for marker in each.tally.numbers.markers}
    chosen = {each.name: each.spelled() for each in labels} | {each.name: sql for each, sql in values.items()}
    chosen |= _blanked(space, labels, markers) if file.null is None else {}
    table = space.table(_replaced(written, chosen))

    [counts] = space.rows(f"SELECT {', '.join(f'count({quoted(name)})' for name in texts)} FROM {table}")
    unread = {each: each.tally.numbers.present - count for each, count in zip(columns, counts, strict=True)}
    plain = {}
    for each in [each for each in notations if each in values and unread[each] > 0]:
        example = excerpt(each.first(f"({values.pop(each)}) IS NULL") or "")
        each.note(f"stays text, as {unread[each]:,} of its values cannot be read, such as {example}.")
        chosen[each.name] = each.without_markers(each.as_text(notations[each]))
        plain[each.name] = each.without_markers(each.plainly(notations[each]))
    if plain:
        space.rows(f"CREATE OR REPLACE TEMP TABLE {table} AS {_replaced(written, chosen)}")
    for_model = space.view(_replaced(written, chosen | plain)) if plain else None
    if stored := [each.name for each in columns if each.stored]:
        spelled = {name: f"replace({quoted(name)}, '{STORED_POINT}', '{file.decimal or '.'}')" for name in stored}
        written = space.view(_replaced(written, spelled))
    return Loaded(table, written, texts, {each.name for each in values if not each.is_lossy}, plain=for_model)


def _tidied(space: Workspace, table: str, name: str, null: str | None) -> TextColumn:
    """A column without NULs and blank cells, and without the padding and loose accents that are its custom.

    Where only a few cells have those, they are faults for the detector to find.
    """
    cell = quoted(name)
    [figures] = space.rows(
        f"""WITH cells AS NOT MATERIALIZED (SELECT {cell} AS c FROM {table})
        SELECT (SELECT count(c) FROM cells), count_if(trim(replace(c, chr(0), '')) = ''), count_if(contains(c, chr(0))),
            count_if(ltrim(c) != c AND trim(c) != ''), count_if(rtrim(c) != c AND trim(c) != ''),
            count_if(strlen(c) != length(c)), count_if(nfc_normalize(c) != c), count_if(contains(c, '{STORED_POINT}'))
        FROM cells WHERE c < '!' OR suffix(c, ' ') OR strlen(c) != length(c) OR contains(c, chr(0))"""
    )
    cells, blank, with_nul, led, trailed, foreign, loose, stored = (figure or 0 for figure in figures)
    cell = f"replace({cell}, chr(0), '')" if with_nul else cell
    cell = f"ltrim({cell})" if 2 * led > cells - blank else cell
    cell = f"rtrim({cell})" if 2 * trailed > cells - blank else cell
    cell = f"nfc_normalize({cell})" if 2 * loose > foreign else cell
    if blank or null:
        cell = f"CASE WHEN trim({cell}) NOT IN ('', {string(null or '')}) THEN {cell} END"
    return TextColumn(space, table, name, cell, stored)


def _labels(column: TextColumn, most: int) -> set[str]:
    """Some of its values, but no markers."""
    values = column.tally.values
    return set() if values is None else set(values[:most].to_pylist()) - column.tally.numbers.markers


def _holds_booleans(column: TextColumn) -> bool:
    labels = {label.lower() for label in _labels(column, 20)}
    return bool(labels) and labels <= {"true", "false"}


def _blanked(space: Workspace, labels: Sequence[TextColumn], markers: set[str]) -> dict[str, str]:
    """A marker that the file writes among its numbers counts in text too. But among codes, NA is Namibia."""
    chosen, used = {}, set()
    for column in labels:
        found = markers & column.tally.numbers.markers
        some = _labels(column, 1000) if found else ()
        if 2 * sum(bool(re.fullmatch("[A-Z]{2,5}", label)) for label in some) > len(some):
            found -= {"NA", "NAN", "NIL"}
        if found:
            chosen[column.name] = column.without_markers(column.spelled(), found)
            used |= found
    if chosen:
        space.notes.append(
            f"{' or '.join(map(excerpt, sorted(used)))} marks a missing number, "
            f"so it counts as missing in the text of {listed(chosen)} too."
        )
    return chosen


def _replaced(table: str, values: dict[str, str]) -> str:
    changed = ", ".join(f"{sql} AS {quoted(name)}" for name, sql in values.items())
    return f"SELECT * REPLACE ({changed}) FROM {table}"


def as_written(space: Workspace, loaded: Loaded, result: str, keep_types: bool) -> str:
    """Put the source's own text in place of the typed values in `result`, which has all the table's rows in order.

    With `keep_types`, only where the reading lost something.
    """
    wanted = [name for name in loaded.texts if not (keep_types and name in loaded.intact)]
    if not (names := [quoted(name) for name in wanted if folded(name) not in ADDED_COLUMNS]):
        return result
    numbered = "(SELECT *, row_number() OVER () AS __oddduck_place FROM {})"
    return space.table(
        f"""SELECT r.* EXCLUDE (__oddduck_place) REPLACE ({", ".join(f"w.{name} AS {name}" for name in names)})
        FROM {numbered.format(result)} AS r JOIN {numbered.format(loaded.written)} AS w USING (__oddduck_place)
        ORDER BY __oddduck_place ASC"""
    )
