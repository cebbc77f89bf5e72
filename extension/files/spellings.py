"""SQL that reads the text `_cell` in each way that people write values, and gives NULL for any other."""

from oddduck.udfs.columns.numeric_text import ACCOUNTING_NEGATIVE, DECORATION, MISSING, Notation
from oddduck.udfs.sqlgen.literals import quoted, string

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_MOMENT = _ISO_DATE + r"([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
_FULL_WIDTH = "".join(chr(ord(each) + 0xFEE0) for each in "0123456789.,-")
_CURRENCY = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL"
# Letters that touch a number make it a code, unless they are a common unit.
UNIT = rf"^({_CURRENCY}) ?|[\s\x{{a0}}]+[\pL°][\pL°/²³.]{{0,9}}$|(°[CF]?|kg|mg|km|cm|mm|ms|ml|kWh|[KMG]B)$"


def tidied(text: str, null: str | None) -> str:
    """Without padding, with accents in one form, and NULL if nothing is left."""
    tidy = f"nullif(nfc_normalize(trim(replace({text}, chr(0), ''))), '')"
    return tidy if null is None else f"nullif({tidy}, {string(null)})"


def applied(sql: str, column: str) -> str:
    return sql.replace("_cell", quoted(column))


def matches(pattern: str) -> str:
    return f"regexp_full_match(_cell, {string(pattern)})"


def _cast_if(pattern: str, sql_type: str) -> str:
    # DuckDB's casts alone take too much: 0x1f, 1_000 and 007 for numbers, 1-2-3 for a date.
    return f"CASE WHEN {matches(pattern)} THEN TRY_CAST(_cell AS {sql_type}) END"


IS_MISSING = f"regexp_matches(_cell, {string(MISSING)})"
WHOLE = r"[-+]?(0|[1-9]\d*)"
INTEGER = _cast_if(WHOLE, "BIGINT")
DOUBLE = _cast_if(r"[-+]?(((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))", "DOUBLE")
# As programs write values, narrowest first.
PLAIN = (
    INTEGER,
    _cast_if(WHOLE, "HUGEINT"),
    DOUBLE,
    _cast_if("(?i)true|false", "BOOLEAN"),
    _cast_if(_ISO_DATE, "DATE"),
    _cast_if(_ISO_MOMENT, "TIMESTAMP"),
    _cast_if(_ISO_MOMENT + r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)", "TIMESTAMPTZ"),
    _cast_if(r"([01]?\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?", "TIME"),
)


def without_unit(has_unit: bool) -> str:
    text = f"translate(_cell, '{_FULL_WIDTH}', '0123456789.,-')"
    return f"regexp_replace({text}, {string(UNIT)}, '')" if has_unit else text


def number(text: str, notation: Notation) -> str:
    """The number in `text` as DuckDB writes it, still as text."""
    bare = f"regexp_replace({text}, {string(DECORATION)}, '', 'g')"
    bare = rf"regexp_replace({bare}, {string(ACCOUNTING_NEGATIVE)}, '-\1\2\3')"
    point, group = notation.value
    plain = f"replace(replace({bare}, '{group}', ''), '{point}', '.')"
    return f"CASE WHEN regexp_matches({bare}, {string(notation.pattern)}) THEN {plain} END"


_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
# Each %y comes before its %Y, which would take 24 for the year 24.
_CLEAR_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%y", "%d.%m.%Y", "%d-%b-%y", "%d-%b-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y年%m月%d日"),
)
_ORDERED_DAYS = {
    "day-first": ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"),
    "month-first": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"),
}
DATE_ORDERS = tuple(_ORDERED_DAYS)
_VERSION = r"\d\.\d+\.\d\d?|\d+\.\d\.\d\d?|\d+\.\d+\.(\d|\d{3})"


def moment(order: str) -> str:
    def parsed(days: tuple[str, ...]) -> str:
        formats = ", ".join(string(day + clock) for clock in _CLOCKS for day in days)
        return rf"try_strptime(regexp_replace(replace(_cell, ',', ''), '(\d)T(\d)', '\1 \2'), [{formats}])"

    year_first = tuple(day for day in _CLEAR_DAYS if day.startswith("%Y"))
    others = tuple(day for day in _CLEAR_DAYS if day not in year_first) + _ORDERED_DAYS[order]
    return rf"""CASE
        WHEN {matches(_VERSION)} OR NOT regexp_matches(_cell, '\d\D+\d') THEN NULL
        WHEN regexp_matches(_cell, '^\d{{4}}') THEN {parsed(year_first)}
        ELSE {parsed(others)}
    END"""
