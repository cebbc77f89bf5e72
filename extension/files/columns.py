"""Gives the text columns of a file their types.

A column with two readings follows the file's other columns. If they do not settle it, reading stops.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from oddduck.files import spellings
from oddduck.files.file import File, excerpt, option
from oddduck.files.spellings import IS_MISSING
from oddduck.files.text_column import Reading, TextColumn
from oddduck.udfs.columns.roles import name_words
from oddduck.udfs.errors import OddduckError, listed
from oddduck.udfs.sqlgen.literals import string
from oddduck.workspace import Workspace

_DATE_WORDS = frozenset({"date", "day", "datetime", "timestamp", "datum", "fecha"})
_EXAMPLES = {"decimal": ("'.'", "','"), "dates": spellings.DATE_ORDERS}
_DOUBTS = {
    "decimal": "the mark may stand for decimals or for thousands",
    "dates": "the day or the month may come first",
}


@dataclass(frozen=True)
class Conversion:
    sql: str  # gives the value of a cell `_cell`
    is_lossy: bool


def _settle(name: str, reading: Reading, others: Sequence[Reading], file: File) -> str:
    if len(reading.ways) == 1:
        return next(iter(reading.ways.values()))
    remedy = f"Say which with {option(reading.option, *_EXAMPLES[reading.option])}."
    given = getattr(file, reading.option)
    if len(reading.proofs) == 1:
        return reading.ways[next(iter(reading.proofs))]
    if given:
        return reading.ways[given]
    if reading.proofs:
        both = " and ".join(map(excerpt, reading.proofs.values()))
        raise OddduckError(f"Column '{name}' is written in two ways, as in {both}. {remedy}")
    if reading.doubt is None:
        return next(iter(reading.ways.values()))
    proven = {way for other in others if other.option == reading.option for way in other.proofs}
    if len(proven) == 1:
        return reading.ways[proven.pop()]
    if reading.usual and not proven:
        return reading.ways[reading.usual]
    raise OddduckError(f"In {excerpt(reading.doubt)} of column '{name}', {_DOUBTS[reading.option]}. {remedy}")


def conversions(
    space: Workspace, table: str, names: Sequence[str], file: File, delimiter: str, exact: Collection[str]
) -> dict[str, Conversion]:
    """For those of the text columns `names` that need one.

    The columns in `exact` hold numbers that were stored as such, so their point is a decimal point.
    """
    columns = [TextColumn(space, table, name) for name in names]
    readings = {column: reading for column in columns if (reading := column.reading(delimiter))}
    chosen = {}
    for column, reading in readings.items():
        others = [] if column.name in exact else list(readings.values())
        sql = _settle(column.name, reading, others, file)
        has_unread = not reading.is_complete and _note_unread(column, sql)
        chosen[column.name] = Conversion(sql, reading.is_lossy or has_unread)
        if _DATE_WORDS & set(name_words(column.name)) and reading.option != "dates":
            _note_serial_dates(column)
    texts = [column for column in columns if column not in readings]
    if texts and file.null is None:
        chosen |= _blanked(space, texts, {marker for column in readings for marker in column.markers()})
    return chosen


def _blanked(space: Workspace, texts: Sequence[TextColumn], markers: set[str]) -> dict[str, Conversion]:
    """A marker that the file writes among its numbers counts in text too. But among codes, NA is Namibia."""
    chosen, used = {}, set()
    for column in texts if markers else ():
        found = markers & column.markers()
        if found and (column.share(spellings.matches("[A-Z]{2,5}")) or 0) > 0.5:
            found -= {"NA", "NAN", "NIL"}
        if found:
            sql = f"CASE WHEN _cell NOT IN ({', '.join(map(string, sorted(found)))}) THEN _cell END"
            chosen[column.name] = Conversion(sql, is_lossy=True)
            used |= found
    if chosen:
        space.notes.append(
            f"{' or '.join(map(excerpt, sorted(used)))} marks a missing number, "
            f"so it counts as missing in the text of {listed(chosen)} too."
        )
    return chosen


def _note_serial_dates(column: TextColumn) -> None:
    """A spreadsheet counts days from 1900, so these run from 1982 to 2064."""
    if column.first("NOT " + spellings.matches(r"[345]\d{4}([.,]\d+)?")) is None:
        column.note("may hold a spreadsheet's serial dates. They are judged as numbers.")


def _note_unread(column: TextColumn, sql: str) -> bool:
    [(count, example)] = column.space.rows(
        f"SELECT count(*), min(_cell) FROM {column.cells} WHERE ({sql}) IS NULL AND NOT {IS_MISSING}"
    )
    if count:
        values = "1 value" if count == 1 else f"{count:,} values"
        column.note(f"has {values} that cannot be read, such as {excerpt(example)}, taken as NULL.")
    return count > 0
