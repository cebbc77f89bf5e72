"""Postgres's date format codes, for to_char, to_date and to_timestamp."""

import re

from sqlglot import exp, parse_one

from oddduck.server import datatypes as pg
from oddduck.server.dialect.constants import required_text
from oddduck.server.dialect.nodes import call, type_of, typed
from oddduck.server.errors import unsupported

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
# A code is in capitals or in small letters. Only a word may begin with a capital.
_PIECE = re.compile(rf'(FM|fm)?(Month|Mon|Day|Dy|{_CODES}|{_CODES.lower()})|"([^"]*)"|(.)', re.DOTALL)
# Those that strptime reads as Postgres does.
_READABLE = {"YYYY", "MM", "DD", "HH24", "HH12", "HH", "MI", "SS", "US", "MONTH", "MON", "AM", "PM"}


def to_char(value: exp.Expr, template: exp.Expr) -> exp.Expr:
    if type_of(value).is_number:
        raise unsupported("Number formats are not supported. Use round(), or DuckDB's format().")
    if type_of(value).among(pg.INTERVAL, pg.TIME):
        raise unsupported("to_char takes a date or a timestamp on this server.")
    pieces = [
        _written(value, code, bool(trimmed)) if code else exp.Literal.string(quoted or plain)
        for trimmed, code, quoted, plain in _pieces(template)
    ]
    joined = call("concat", *pieces or [exp.Literal.string("")])
    return typed(exp.case().when(call("isfinite", value), joined), pg.TEXT)


def to_timestamp(text: exp.Expr, template: exp.Expr) -> exp.Expr:
    pieces = _pieces(template)
    codes = {code.upper() for _, code, _, _ in pieces if code}
    if "YYYY" not in codes or codes - _READABLE:
        raise unsupported(f"A format for reading needs YYYY, and can have only {', '.join(sorted(_READABLE))}.")
    if bool(codes & {"HH", "HH12"}) != bool(codes & {"AM", "PM"}):
        raise unsupported("A format for reading needs HH24, or else HH12 with AM.")
    pattern = "".join(
        _strftime_code(code) if code else (quoted or plain).replace("%", "%%") for _, code, quoted, plain in pieces
    )
    return call("strptime", text, exp.Literal.string(pattern))


def _pieces(template: exp.Expr) -> list[tuple[str, str, str, str]]:
    return _PIECE.findall(required_text(template, "A format", "YYYY"))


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
        return exp.cast(exp.cast(text, "int"), "text") if trimmed and name not in ("MS", "US") else text
    if code.isupper() or code.islower():
        text = call("upper" if code.isupper() else "lower", text)
    return text if trimmed else call("rpad", text, exp.Literal.number(_WORDS[name]), exp.Literal.string(" "))
