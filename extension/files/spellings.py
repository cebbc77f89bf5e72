"""SQL that reads the text `_cell` in each way that people write values, and gives NULL for any other."""

from datetime import date

from oddduck.udfs.profile.numbers import MISSING
from oddduck.udfs.sqlgen.literals import quoted, string

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_MOMENT = _ISO_DATE + r"([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
_FULL_WIDTH = "".join(chr(ord(each) + 0xFEE0) for each in "0123456789.,-")
_CURRENCY = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL"
# Letters that touch a number make it a code, unless they are a common unit.
UNIT = rf"^({_CURRENCY}) ?|[\s\x{{a0}}]+[\pL°][\pL°/²³.]{{0,9}}$|(°[CF]?|kg|mg|km|cm|mm|ms|ml|kWh|[KMG]B)$"
SIGN = "[$€£¥₹%]"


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
HUGE_INTEGER = _cast_if(WHOLE, "HUGEINT")
DOUBLE = _cast_if(r"[-+]?(((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))", "DOUBLE")
_IN_MICROSECONDS = _ISO_MOMENT.replace(r"\d+", r"\d{1,6}0*")
ZONED = _cast_if(_ISO_MOMENT + r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)", "TIMESTAMPTZ")
# As programs write values, narrowest first.
PLAIN = (
    INTEGER,
    HUGE_INTEGER,
    DOUBLE,
    _cast_if("(?i)true|false", "BOOLEAN"),
    _cast_if(_ISO_DATE, "DATE"),
    _cast_if(_IN_MICROSECONDS, "TIMESTAMP"),
    _cast_if(_ISO_MOMENT, "TIMESTAMP_NS"),
    ZONED,
    _cast_if(r"([01]?\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?", "TIME"),
)


def without_unit(has_unit: bool) -> str:
    text = f"translate(_cell, '{_FULL_WIDTH}', '0123456789.,-')"
    return f"regexp_replace({text}, {string(UNIT)}, '')" if has_unit else text


def is_cut_by_double(number: str) -> str:
    """Whether the text `number` has digits that its nearest double does not give back."""

    def digits(text: str) -> str:
        return rf"trim(regexp_replace({text}, '[eE].*|\D', '', 'g'), '0')"

    double, written = f"TRY_CAST({number} AS DOUBLE)", digits(number)
    as_long = f"printf('%.' || greatest(least(length({written}), 60) - 1, 0) || 'e', {double})"
    return f"""CASE WHEN length({number}) <= 15 OR {double}::VARCHAR = {number} THEN false
        ELSE {written} NOT IN ({digits(as_long)}, {digits(f"{double}::VARCHAR")}) END"""


_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_CLEAR_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d-%b-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y年%m月%d日"),
)
_ORDERED_DAYS = {
    "day-first": ("%d/%m/%Y", "%d-%m-%Y"),
    "month-first": ("%m/%d/%Y", "%m-%d-%Y"),
}
DATE_ORDERS = tuple(_ORDERED_DAYS)
_VERSION = r"\d\.\d+\.\d\d?|\d+\.\d\.\d\d?|\d+\.\d+\.(\d|\d{3})"
_SHORT_DATE = r"^(\d\d?[-/.](?:\d\d?|[A-Za-z]{3})[-/.])(\d\d)(\D|$)"
SHORT_YEAR = f"TRY_CAST(regexp_extract(_cell, {string(_SHORT_DATE)}, 2) AS INTEGER)"


def last_short_year() -> int:
    """Tables hold dates of birth far more often than plans for more than ten years ahead."""
    return date.today().year + 10


def moment(order: str) -> str:
    century = f"if({SHORT_YEAR} > {last_short_year() - 2000}, '19', '20')"
    in_full = rf"regexp_replace(_cell, {string(_SHORT_DATE)}, '\1' || {century} || '\2\3')"

    def parsed(days: tuple[str, ...]) -> str:
        formats = ", ".join(string(day + clock) for clock in _CLOCKS for day in days)
        return rf"try_strptime(regexp_replace(replace({in_full}, ',', ''), '(\d)T(\d)', '\1 \2'), [{formats}])"

    year_first = tuple(day for day in _CLEAR_DAYS if day.startswith("%Y"))
    others = tuple(day for day in _CLEAR_DAYS if day not in year_first) + _ORDERED_DAYS[order]
    return rf"""CASE
        WHEN {matches(_VERSION)} OR NOT regexp_matches(_cell, '\d\D+\d') THEN NULL
        WHEN regexp_matches(_cell, '^\d{{4}}') THEN {parsed(year_first)}
        WHEN regexp_matches({in_full}, '\d{{4}}') THEN {parsed(others)}
    END"""
