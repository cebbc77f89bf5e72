"""Gives the text columns of a file their types.

A column with two readings follows the file's other columns. If they do not settle it, reading stops.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from oddduck.files import spellings
from oddduck.files.file import File, excerpt, option
from oddduck.files.spellings import IS_MISSING
from oddduck.udfs.columns.numeric_text import Notation, NumberTally
from oddduck.udfs.columns.roles import name_words
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace

_SAMPLE_ROWS = 2000
_DATE_SHARE = 0.9
_IS_SPREADSHEET_ERROR = spellings.matches(r"#[A-Z/0]+[!?]")
_DATE_WORDS = frozenset({"date", "day", "datetime", "timestamp", "datum", "fecha"})
_EXAMPLES = {"decimal": ("'.'", "','"), "dates": spellings.DATE_ORDERS}
_DOUBTS = {
    "decimal": "the mark may stand for decimals or for thousands",
    "dates": "the day or the month may come first",
}


@dataclass
class Reading:
    """How a column's cell `_cell` becomes a value."""

    ways: dict[str, str]  # SQL, by the value of `option` that asks for it
    option: str = ""  # of File
    proofs: dict[str, str] = field(default_factory=dict)  # for a way, a value that only it can read
    doubt: str | None = None  # a value that the ways read differently
    usual: str | None = None  # the way to take when nothing in the file speaks for any
    is_complete: bool = False  # every value is known to be read


def _plainly(sql: str) -> Reading:
    return Reading({"": sql}, is_complete=True)


class TextColumn:
    def __init__(self, space: Workspace, table: str, name: str) -> None:
        self.space, self.name = space, name
        self.cells = f"(SELECT {quoted(name)} AS _cell FROM {table} WHERE {quoted(name)} IS NOT NULL)"

    def first(self, condition: str) -> str | None:
        """A value that meets the condition. The scan ends there, so a wrong guess costs little."""
        return self.space.value(f"FROM {self.cells} WHERE CASE WHEN {condition} THEN NOT {IS_MISSING} END LIMIT 1")

    def share(self, condition: str) -> float:
        """Among the first values."""
        head = f"(FROM {self.cells} WHERE NOT {IS_MISSING} LIMIT {_SAMPLE_ROWS})"
        return self.space.value(f"SELECT avg(({condition})::INTEGER) FROM {head}")

    def reading(self, delimiter: str) -> Reading | None:
        """None for a column that stays text."""
        if (example := self.first("true")) is None:
            return None
        fits = ", ".join(f"{sql} IS NOT NULL" for sql in spellings.PLAIN)
        [possible] = self.space.rows(f"SELECT {fits} FROM (SELECT ? AS _cell)", [example])
        for sql, is_possible in zip(spellings.PLAIN, possible, strict=True):
            if is_possible and self.first(f"{sql} IS NULL") is None:
                return self._points(delimiter) if sql == spellings.DOUBLE else _plainly(sql)
        if self.first(r"regexp_matches(_cell, '\pN')") is None:
            return None
        return self._dates() or self._numbers()

    def _points(self, delimiter: str) -> Reading:
        """Plain decimals, unless every point could as well separate thousands."""
        has_point, is_grouped = "contains(_cell, '.')", spellings.matches(Notation.COMMA.pattern)
        reading = Reading({".": spellings.DOUBLE}, "decimal", is_complete=True)
        if proof := self.first(f"{has_point} AND NOT {is_grouped}"):
            reading.proofs["."] = proof
        elif doubt := self.first(has_point):
            reading.ways[","] = f"{spellings.number('_cell', Notation.COMMA)}::BIGINT"
            reading.doubt, reading.usual = doubt, None if delimiter == ";" else "."
        return reading

    def _dates(self) -> Reading | None:
        ways = {order: spellings.moment(order) for order in spellings.DATE_ORDERS}
        day, month = ways.values()
        if self.share(r"regexp_matches(_cell, '^\D{0,10}\d+\D{1,11}\d')") < _DATE_SHARE:
            return None
        if self.share(f"coalesce({day}, {month}) IS NOT NULL") < _DATE_SHARE:
            return None
        reading = Reading(ways, "dates")
        if self.first(spellings.matches(r"\d\d?[-/]\d\d?[-/].*")):
            for order, (this, other) in zip(ways, ((day, month), (month, day)), strict=True):
                if proof := self.first(f"{this} IS NOT NULL AND {other} IS NULL"):
                    reading.proofs[order] = proof
            reading.doubt = self.first(f"{day} != {month}")
        if self.first("contains(_cell, ':')") is None:
            reading.ways = {order: f"({sql})::DATE" for order, sql in ways.items()}
        return reading

    def _numbers(self) -> Reading | None:
        unit = f"trim(regexp_extract(_cell, {string(spellings.UNIT)}))"
        text = spellings.without_unit(self.share(f"{unit} != ''") > 0.5)
        ways = {each.value[0]: spellings.number(text, each) for each in Notation}
        if self.share(f"coalesce({', '.join(ways.values())}) IS NOT NULL") < 0.25:
            return None
        if text != spellings.without_unit(False):
            units = self.space.rows(
                f"SELECT DISTINCT {unit} AS unit FROM {self.cells} "
                f"WHERE unit != '' AND NOT {IS_MISSING} ORDER BY unit ASC LIMIT 2"
            )
            if len(units) > 1:
                both = " and ".join(excerpt(each) for (each,) in units)
                self.space.notes.append(f"Column '{self.name}' mixes units, such as {both}, so it stays text.")
                return None
        tally = NumberTally()
        counted = self.space.connection.sql(
            f"SELECT {text}, count(*) FROM {self.cells} WHERE NOT {_IS_SPREADSHEET_ERROR} GROUP BY ALL"
        )
        for batch in counted.to_arrow_reader():
            tally.add(*batch.columns)
        code = tally.code_example()
        if tally.mostly_numbers and code and not tally.counts["zero"]:
            self.space.notes.append(
                f"Column '{self.name}' stays text: {excerpt(code)} among its numbers marks it as a code."
            )
        if not tally.mostly_numbers or code:
            return None
        reading = Reading({}, "decimal")
        point, comma = ways.values()
        for mark, label, this, other in ((".", "point", point, comma), (",", "comma", comma, point)):
            if tally.counts[label]:
                reading.proofs[mark] = self.first(f"{this} IS NOT NULL AND {other} IS NULL") or ""
            is_whole = (
                self.first(f"contains({this}, '.') OR TRY_CAST({this} AS BIGINT) IS NULL AND {this} IS NOT NULL")
                is None
            )
            reading.ways[mark] = f"({this})::{'BIGINT' if is_whole else 'DOUBLE'}"
        if tally.counts["either"]:
            reading.doubt = self.first(f"{point} != {comma}")
        return reading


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


def conversions(space: Workspace, table: str, names: Sequence[str], file: File, delimiter: str) -> dict[str, str]:
    """For those of the text columns `names` that need it, SQL that gives the value of a cell `_cell`."""
    columns = [TextColumn(space, table, name) for name in names]
    readings = {column: reading for column in columns if (reading := column.reading(delimiter))}
    chosen, markers = {}, set()
    for column, reading in readings.items():
        sql = chosen[column.name] = _settle(column.name, reading, list(readings.values()), file)
        if not reading.is_complete:
            _note_unread(column, sql)
        if _DATE_WORDS & set(name_words(column.name)) and reading.option != "dates":
            _note_serial_dates(column)
        if len(readings) < len(columns) and file.null is None:
            found = f"SELECT DISTINCT _cell FROM {column.cells} WHERE {IS_MISSING}"
            markers |= {marker for (marker,) in space.rows(found)}
    # 'NA' may be Namibia. It counts as missing only in a file that writes it among numbers too.
    if markers:
        blanked = f"CASE WHEN _cell NOT IN ({', '.join(map(string, sorted(markers)))}) THEN _cell END"
        chosen |= {column.name: blanked for column in columns if column not in readings}
    return chosen


def _note_serial_dates(column: TextColumn) -> None:
    """A spreadsheet counts days from 1900, so these run from 1982 to 2064."""
    if column.first("NOT " + spellings.matches(r"[345]\d{4}([.,]\d+)?")) is None:
        column.space.notes.append(
            f"Column '{column.name}' may hold a spreadsheet's serial dates. They are judged as numbers."
        )


def _note_unread(column: TextColumn, sql: str) -> None:
    [(count, example)] = column.space.rows(
        f"SELECT count(*), min(_cell) FROM {column.cells} WHERE ({sql}) IS NULL AND NOT {IS_MISSING}"
    )
    if count:
        values = "1 value" if count == 1 else f"{count:,} values"
        column.space.notes.append(
            f"Column '{column.name}' has {values} that cannot be read, such as {excerpt(example)}, taken as NULL."
        )
