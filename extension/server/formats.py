"""Postgres's date format codes, for to_char, to_date and to_timestamp."""

import re

from sqlglot import exp, parse_one

from oddduck.server.errors import unsupported
from oddduck.server.parsing import call

_STRFTIME = {
    "YYYY": "%Y", "IYYY": "%G", "YY": "%y", "MM": "%m", "DDD": "%j", "DD": "%d", "IW": "%V", "ID": "%u",
    "HH24": "%H", "HH12": "%I", "HH": "%I", "MI": "%M", "SS": "%S", "MS": "%g", "US": "%f",
    "MONTH": "%B", "MON": "%b", "DAY": "%A", "DY": "%a", "AM": "%p", "PM": "%p",
}  # fmt: skip
# Codes that strftime lacks: their SQL, and the width that they are padded to.
_COMPUTED = {
    "Q": ("quarter(?)", 1),
    "D": ("dayofweek(?) + 1", 1),
    "WW": ("(dayofyear(?) + 6) // 7", 2),
    "W": ("(day(?) + 6) // 7", 1),
    "CC": ("century(?)", 2),
}
_WORDS = {"MONTH": 9, "DAY": 9, "MON": 3, "DY": 3, "AM": 2, "PM": 2}
_LACKING = [
    *("SSSSS", "SSSS", "IDDD", "Y,YYY", "YYY", "IYY", "IY", "TZH", "TZM", "TZ", "OF", "RM", "BC", "AD", "TH"),
    *("FF", "FX", "TM", "A.M.", "P.M.", "Y", "I", "J"),
]
_CODES = "|".join(map(re.escape, sorted([*_STRFTIME, *_COMPUTED, *_LACKING], key=len, reverse=True)))
_PIECE = re.compile(rf'(?i:(FM)?({_CODES}))|"([^"]*)"|(.)', re.DOTALL)


def to_char(value: exp.Expr, template: exp.Expr) -> exp.Expr:
    pieces = [
        _written(value, code, bool(trimmed)) if code else exp.Literal.string(quoted or plain)
        for trimmed, code, quoted, plain in _pieces(template)
    ]
    joined = call("concat", *pieces or [exp.Literal.string("")])
    return exp.case().when(value.copy().is_(exp.null()).not_(), joined)


def to_timestamp(text: exp.Expr, template: exp.Expr) -> exp.Expr:
    pattern = "".join(
        _strftime_code(code) if code else (quoted or plain).replace("%", "%%")
        for _, code, quoted, plain in _pieces(template)
    )
    return call("strptime", text, exp.Literal.string(pattern))


def _pieces(template: exp.Expr) -> list[tuple[str, str, str, str]]:
    if not template.is_string:
        raise unsupported("A format must be a constant string on this server.")
    if re.fullmatch(r"(?i:FM)?[S$L]?[90,.GD ]*[90][90,.GD %]*(?i:MI|PR|S|EEEE)?", template.name):
        raise unsupported("Number formats are not supported. Use round(), or DuckDB's format().")
    return _PIECE.findall(template.name)


def _strftime_code(code: str) -> str:
    if code.upper() not in _STRFTIME:
        raise unsupported(f'The format code {code} is not supported. Put plain text in "double quotes".')
    return _STRFTIME[code.upper()]


def _written(value: exp.Expr, code: str, trimmed: bool) -> exp.Expr:
    name = code.upper()
    if name in _COMPUTED:
        sql, width = _COMPUTED[name]
        padded = f"lpad(({sql})::VARCHAR, {width}, '0')"
        text = exp.replace_placeholders(parse_one(padded, dialect="duckdb"), value.copy())
    else:
        text = call("strftime", value.copy(), exp.Literal.string(_strftime_code(code)))
    if name not in _WORDS:
        return exp.cast(exp.cast(text, "int"), "text") if trimmed else text
    if code.isupper() or code.islower():
        text = call("upper" if code.isupper() else "lower", text)
    return text if trimmed else call("rpad", text, exp.Literal.number(_WORDS[name]), exp.Literal.string(" "))
