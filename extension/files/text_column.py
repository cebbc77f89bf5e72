"""Finds the ways in which one column of text can be read as numbers, dates or the like."""

from dataclasses import dataclass, field
from datetime import date

from oddduck.files import spellings
from oddduck.files.file import excerpt
from oddduck.files.spellings import IS_MISSING
from oddduck.udfs.columns.roles import name_words
from oddduck.udfs.profile.numbers import Notation, NumberTally
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace

_SAMPLE_ROWS = 2000
_DATE_SHARE = 0.9
_IS_SPREADSHEET_ERROR = spellings.matches(r"#[A-Z/0]+[!?]")
_CODE_WORDS = frozenset({"version", "ver", "release", "build", "firmware", "sku", "code", "phone", "tel", "fax"})


@dataclass
class Reading:
    """How a column's cell `_cell` becomes a value."""

    ways: dict[str, str]  # SQL, by the value of `option` that asks for it
    option: str = ""  # of File
    proofs: dict[str, str] = field(default_factory=dict)  # for a way, a value that only it can read
    doubt: str | None = None  # a value that the ways read differently
    usual: str | None = None  # the way to take when nothing in the file speaks for any
    is_complete: bool = False  # every value is known to be read
    is_lossy: bool = False  # the text says more than the value, such as a unit or a time zone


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

    def markers(self) -> set[str]:
        """Its texts that may stand for a missing value."""
        return {marker for (marker,) in self.space.rows(f"SELECT DISTINCT _cell FROM {self.cells} WHERE {IS_MISSING}")}

    def reading(self, delimiter: str) -> Reading | None:
        """None for a column that stays text."""
        if (example := self.first("true")) is None:
            return None
        fits = ", ".join(f"{sql} IS NOT NULL" for sql in spellings.PLAIN)
        [possible] = self.space.rows(f"SELECT {fits} FROM (SELECT ? AS _cell)", [example])
        for sql, is_possible in zip(spellings.PLAIN, possible, strict=True):
            if is_possible and self.first(f"{sql} IS NULL") is None:
                return self._plainly(sql, delimiter)
        if self.first(r"regexp_matches(_cell, '\pN')") is None:
            return None
        return self._dates() or self._numbers()

    def note(self, remark: str) -> None:
        self.space.notes.append(f"Column '{self.name}' {remark}")

    def _plainly(self, sql: str, delimiter: str) -> Reading | None:
        if sql in (spellings.INTEGER, spellings.HUGE_INTEGER, spellings.DOUBLE) and self._is_code(sql):
            return None
        if sql == spellings.DOUBLE:
            return self._points(delimiter)
        has_offset = sql == spellings.ZONED and self.first("NOT " + spellings.matches(r".*(Z|UTC|\+00(:?00)?)"))
        return Reading({"": sql}, is_complete=True, is_lossy=bool(has_offset))

    def _is_code(self, as_number: str) -> bool:
        """Whether these only look like numbers, as phone +4915, SKU 11E2 and version 1.10 do."""
        is_named_so = _CODE_WORDS.intersection(name_words(self.name)[-1:])
        if is_named_so and self.first(f"({as_number})::VARCHAR IS DISTINCT FROM _cell"):
            return True
        if self.first("regexp_matches(_cell, '^-|[.,]')"):
            return False
        return self.first(spellings.matches(r"\+[\d ]{4,}|\d+[eE]\d+")) is not None

    def _fraction_type(self, number: str) -> str:
        """A type that holds every digit of the text `number`."""
        if self.first(spellings.is_cut_by_double(number)) is None:
            return "DOUBLE"
        [(whole, scale, has_exponent)] = self.space.rows(
            f"""SELECT max(length(ltrim(split_part(n, '.', 1), '-+0'))), max(length(split_part(n, '.', 2))),
                bool_or(regexp_matches(n, '[^-+.0-9]'))
            FROM (SELECT {number} AS n FROM {self.cells} WHERE NOT {IS_MISSING})"""
        )
        return "VARCHAR" if has_exponent or whole + scale > 38 else f"DECIMAL(38, {scale})"

    def _has_telling_zeros(self) -> bool:
        """Programs pad all numbers of a column alike, or none. So 1.10 beside 1.9 may not mean 1.1."""
        padded = self.first(f"suffix(_cell, '0') AND {spellings.matches(r'[^.]*[.][0-9]{2,}')}")
        if padded is None:
            return False
        places = len(padded.partition(".")[2])
        if self.first(f"length(split_part(_cell, '.', 2)) NOT IN (0, {places})") is None:
            return False
        shorter = padded.rstrip("0")
        if self.first(f"_cell = {string(shorter)}"):
            self.note(f"has both {excerpt(shorter)} and {excerpt(padded)}, which are judged as one number.")
        return True

    def _points(self, delimiter: str) -> Reading:
        """Plain decimals, unless every point could as well separate thousands."""
        has_point, is_grouped = "contains(_cell, '.')", spellings.matches(Notation.COMMA.pattern)
        sql = f"CASE WHEN NOT {IS_MISSING} THEN _cell::{self._fraction_type('_cell')} END"
        reading = Reading({".": sql}, "decimal", is_complete=True, is_lossy=self._has_telling_zeros())
        if proof := self.first(f"{has_point} AND NOT {is_grouped}"):
            reading.proofs["."] = proof
        elif doubt := self.first(has_point):
            reading.ways[","] = f"{Notation.COMMA.digits_sql('_cell')}::BIGINT"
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
        if doubtful := self.first(f"{spellings.SHORT_YEAR} > {date.today().year - 2000}"):
            last = spellings.last_short_year()
            self.note(f"has two-digit years, as in {excerpt(doubtful)}. They are read as {last - 99} to {last}.")
            reading.is_lossy = True
        if self.first("contains(_cell, ':')") is None:
            reading.ways = {order: f"({sql})::DATE" for order, sql in ways.items()}
        return reading

    def _numbers(self) -> Reading | None:
        word = f"trim(regexp_extract(_cell, {string(spellings.UNIT)}))"
        has_words = self.share(f"{word} != ''") > 0.5
        text = spellings.without_unit(has_words)
        ways = {each.value[0]: each.digits_sql(text) for each in Notation}
        if self.share(f"coalesce({', '.join(ways.values())}) IS NOT NULL") < 0.25:
            return None
        if self._is_code(ways["."]):
            return None
        unit = f"regexp_extract(_cell, {string(spellings.SIGN)})" + (f" || {word}" if has_words else "")
        units = self.space.rows(
            f"SELECT DISTINCT {unit} AS unit FROM {self.cells} "
            f"WHERE unit != '' AND NOT {IS_MISSING} ORDER BY unit ASC LIMIT 2"
        )
        if len(units) > 1:
            self.note(f"mixes units, such as {' and '.join(excerpt(each) for (each,) in units)}, so it stays text.")
            return None
        tally = NumberTally()
        counted = self.space.connection.sql(
            f"SELECT {text}, count(*) FROM {self.cells} WHERE NOT {_IS_SPREADSHEET_ERROR} GROUP BY ALL"
        )
        for batch in counted.to_arrow_reader():
            tally.add(*batch.columns)
        code = tally.code_example()
        if tally.mostly_numbers and code and not tally.counts["zero"]:
            self.note(f"stays text: {excerpt(code)} among its numbers marks it as a code.")
        if not tally.mostly_numbers or code:
            return None
        reading = Reading({}, "decimal", is_lossy=bool(units))
        point, comma = ways.values()
        for mark, label, this, other in ((".", "point", point, comma), (",", "comma", comma, point)):
            if tally.counts[label]:
                reading.proofs[mark] = self.first(f"{this} IS NOT NULL AND {other} IS NULL") or ""
            is_whole = (
                self.first(f"contains({this}, '.') OR TRY_CAST({this} AS BIGINT) IS NULL AND {this} IS NOT NULL")
                is None
            )
            reading.ways[mark] = f"({this})::{'BIGINT' if is_whole else self._fraction_type(this)}"
        if tally.counts["either"]:
            reading.doubt = self.first(f"{point} != {comma}")
            reading.usual = "." if tally.commas_group_thousands else None
        return reading
