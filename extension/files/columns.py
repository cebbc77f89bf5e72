"""Gives a type to one column of text, by the reader that text in SQL goes through."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from oddduck.connection.workspace import Workspace
from oddduck.files.file import File, excerpt, option
from oddduck.udfs.columns.column import Column, Field
from oddduck.udfs.columns.roles import name_words
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.profile.dates import DateNotation, last_short_year
from oddduck.udfs.profile.notations import TextNotation
from oddduck.udfs.profile.numbers import Notation
from oddduck.udfs.profile.tally import TextTally
from oddduck.udfs.profile.verdict import Verdict
from oddduck.udfs.sqlgen.literals import string

# The point of a number that the source stores as a number, among text. Unicode keeps this character for such uses.
STORED_POINT = "\ufdd0"
_DATE_WORDS = frozenset({"date", "day", "datetime", "timestamp", "datum", "fecha"})
_DOUBLE_DIGITS, _BIGINT_DIGITS, _DECIMAL_DIGITS = 15, 18, 38  # that each type always holds
_CELLS_AT_ONCE = 200_000


@dataclass(eq=False)
class TextColumn:
    space: Workspace
    table: str
    name: str
    cell: str  # SQL for its text
    stored: int = 0  # cells with a STORED_POINT
    is_lossy: bool = False  # its text says more than its values, such as a unit or a time zone

    @cached_property
    def tally(self) -> TextTally:
        return TextTally(Field(self.name, "VARCHAR"))

    @cached_property
    def verdict(self) -> Verdict[TextNotation] | None:
        """How to read its values, or None for labels and codes."""
        verdict = self.tally.verdict()
        return None if verdict and verdict.holds_numbers and self.tally.code_example() else verdict

    def spelled(self, point: str = ".") -> str:
        """SQL for its text, with this mark in stored numbers."""
        return f"replace({self.cell}, '{STORED_POINT}', '{point}')" if self.stored else self.cell

    def first(self, condition: str) -> str | None:
        """A value that meets the condition. The scan ends there."""
        markers = ", ".join(map(string, ["", *self.tally.numbers.markers]))
        where = f"{self.cell} NOT IN ({markers}) AND ({condition})"
        return self.space.value(f"SELECT {self.spelled()} FROM {self.table} WHERE {where} LIMIT 1")

    def without_markers(self, cell: str, among: Collection[str] | None = None) -> str:
        """SQL for some form of its text, with NULL for those markers of a missing value that it has."""
        markers = sorted(each for each in self.tally.numbers.markers if among is None or each in among)
        return f"if({cell} IN ({', '.join(map(string, markers))}), NULL, {cell})" if markers else cell

    def note(self, remark: str) -> None:
        self.space.notes.append(f"Column '{self.name}' {remark}")

    def notation(self, file: File, proven: Collection[str], delimiter: str) -> TextNotation:
        """Choose its notation: in doubt by the options, then by what the file's other columns have `proven`."""
        verdict = self.verdict
        assert verdict
        given = file.decimal if verdict.holds_numbers else file.dates
        if given and given in verdict.ways and (verdict.doubt or given in verdict.shown):
            return verdict.ways[given]
        followed = [notation for way, notation in verdict.ways.items() if way in proven]
        if verdict.doubt and len(followed) == 1:
            return followed[0]
        # A file has semicolons because commas are decimal marks there, so a point may not be.
        is_suspect = verdict.doubt and (followed or (delimiter == ";" and "." in verdict.doubt))
        notation = verdict.notation
        if notation is None or is_suspect:
            doubt = "the day or the month may come first", option("dates", *verdict.ways)
            if verdict.holds_numbers:
                doubt = "the mark may stand for decimals or for thousands", option("decimal", "'.'", "','")
            raise OddduckError(
                f"In {excerpt(verdict.doubt or '')} of column '{self.name}', {doubt[0]}. Say which with {doubt[1]}."
            )
        if isinstance(notation, Notation) and notation.point == "," and 2 * self.stored > verdict.readable:
            return replace(notation, point=".", group="")  # the few with a comma were typed wrongly
        return notation

    def typed(self, notation: TextNotation) -> str | None:
        """SQL for its values, with NULL for what cannot be read. None if no type holds them."""
        if isinstance(notation, Notation):
            return self._numbers(notation)
        sql, count = notation.sql(self.cell), self.tally.dates.count
        if notation is DateNotation.ISO_WITH_ZONE:
            self.is_lossy = count(notation, "in UTC") < count(notation)
            return f"CASE WHEN {sql} IS NOT NULL THEN {self.cell}::TIMESTAMPTZ END"
        if notation is DateNotation.ISO and count(notation, "nanoseconds"):
            return f"CASE WHEN {sql} IS NOT NULL THEN TRY_CAST({self.cell} AS TIMESTAMP_NS) END"
        is_doubtful = f"year({sql}) NOT BETWEEN 2000 AND {date.today().year}"
        if "%y" in notation.value and (example := self.first(is_doubtful)):
            last = last_short_year()
            self.note(f"has two-digit years, as in {excerpt(example)}. They are read as {last - 99} to {last}.")
            self.is_lossy = True
        return sql if count(notation, "clock") else f"({sql})::DATE"

    def _numbers(self, notation: Notation) -> str | None:
        digits, verdict = notation.digits_sql(self.spelled(notation.point)), self.verdict
        is_all_read = verdict and verdict.notation == notation and verdict.readable == self.tally.numbers.present
        if notation == Notation() and is_all_read and not self.stored:
            digits = self.without_markers(self.cell)  # no pattern need pick them out
        shapes = self.tally.numbers.read_by(notation).values()
        if "zip" in self.name.lower() and {4, 5} <= set(map(len, shapes)) <= {3, 4, 5}:
            return None  # some may have lost their zeros, which only text can get back
        self.is_lossy = bool(notation.unit) or (notation.point == "." and self._has_telling_zeros(shapes))
        # A spreadsheet counts days from 1900, so these run from 1982 to 2064.
        is_no_serial = f"TRY_CAST({digits} AS DOUBLE) NOT BETWEEN 30000 AND 60000"
        if _DATE_WORDS.intersection(name_words(self.name)) and not self.first(is_no_serial):
            self.note("may hold a spreadsheet's serial dates. They are judged as numbers.")
        longest = max(map(len, shapes), default=0)
        if not self.stored and all(shape.lstrip("+-").isdecimal() for shape in shapes):
            for sql in (f"TRY_CAST({digits} AS BIGINT)", f"TRY_CAST({digits} AS HUGEINT)"):
                if longest <= _BIGINT_DIGITS or not self.first(f"{digits} IS NOT NULL AND {sql} IS NULL"):
                    return sql
        if longest <= _DOUBLE_DIGITS or not self.first(_is_cut_by_double(digits)):
            return f"({digits})::DOUBLE"
        [(whole, scale, has_exponent)] = self.space.rows(
            f"""SELECT max(length(ltrim(split_part(n, '.', 1), '-+0'))), max(length(split_part(n, '.', 2))),
                bool_or(regexp_matches(n, '[^-+.0-9]'))
            FROM (SELECT {digits} AS n FROM {self.table})"""
        )
        fits = not has_exponent and whole + scale <= _DECIMAL_DIGITS
        return f"({digits})::DECIMAL({_DECIMAL_DIGITS}, {scale})" if fits else None

    def _has_telling_zeros(self, shapes: Iterable[str]) -> bool:
        """Whether trailing zeros may matter. Programs pad all numbers alike, so 1.10 beside 1.9 may not be 1.1."""
        fractions = {shape.partition(".")[2] for shape in shapes} - {""}
        if len(set(map(len, fractions))) < 2 or not any(re.fullmatch(r"\d+0", each) for each in fractions):
            return False
        padded = self.first(rf"regexp_matches({self.cell}, '[.]\d+0$')") or ""
        if shorter := self.first(f"{self.cell} = {string(padded.rstrip('0'))}"):
            self.note(f"has both {excerpt(shorter)} and {excerpt(padded)}, which are judged as one number.")
        return True

    def plainly(self, notation: TextNotation) -> str:
        """SQL for its text, with the cells that can be read written as programs write them."""
        if isinstance(notation, Notation):  # 1.2340 cannot be taken for a thousand
            plain = rf"regexp_replace({notation.digits_sql(self.spelled(notation.point))}, '([.]\d{{3}})$', '\10')"
        elif notation.sql_type == "TIMESTAMP" and notation not in (DateNotation.ISO, DateNotation.ISO_WITH_ZONE):
            plain = f"regexp_replace(({notation.sql(self.cell)})::VARCHAR, ' 00:00:00$', '')"
        else:
            return self.spelled()
        return f"coalesce({plain}, {self.spelled()})"

    def as_text(self, notation: TextNotation) -> str:
        """SQL for its text as it is written, unless the detector would misread that for want of the options."""
        alone = tallied([TextColumn(self.space, self.table, self.name, self.spelled())])[0] if self.stored else self
        own = alone.verdict and alone.verdict.notation
        is_alike = own == notation
        if isinstance(own, Notation) and isinstance(notation, Notation):
            is_alike = own.point == notation.point and not (self.stored and own.point == ",")
        return self.spelled() if is_alike else self.plainly(notation)


def tallied(columns: Sequence[TextColumn]) -> Sequence[TextColumn]:
    """Fills the tallies of columns of one table, in one pass. A stored number shows nothing of how text is written."""
    cells = (
        f"if(contains({each.cell}, '{STORED_POINT}'), '1', {each.cell})" if each.stored else each.cell
        for each in columns
    )
    texts = columns[0].space.connection.sql(f"SELECT {', '.join(cells)} FROM {columns[0].table}")
    for batch in texts.to_arrow_reader(max(_CELLS_AT_ONCE // len(columns), 2048)):
        for column, values in zip(columns, batch.columns, strict=True):
            column.tally.add(Column(column.tally.field, values))
    for column in columns:
        column.tally.settle()
    return columns


def number_in(space: Workspace, table: str, cell: str) -> str | None:
    """SQL for the numbers in a column of text, if it holds them."""
    verdict = tallied([TextColumn(space, table, "", cell)])[0].verdict
    return verdict.notation.sql(cell) if verdict and verdict.holds_numbers and verdict.notation else None


def _is_cut_by_double(number: str) -> str:
    """SQL for whether the text `number` has digits that its nearest double does not give back."""

    def digits(text: str) -> str:
        return rf"trim(regexp_replace({text}, '[eE].*|\D', '', 'g'), '0')"

    double, written = f"TRY_CAST({number} AS DOUBLE)", digits(number)
    as_long = f"printf('%.' || greatest(least(length({written}), 60) - 1, 0) || 'e', {double})"
    return f"""CASE WHEN length({number}) <= {_DOUBLE_DIGITS} OR {double}::VARCHAR = {number} THEN false
        ELSE {written} NOT IN ({digits(as_long)}, {digits(f"{double}::VARCHAR")}) END"""
