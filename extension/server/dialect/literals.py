"""Reads text as Postgres's types do, where DuckDB's casts would read it otherwise."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from oddduck.server import datatypes as pg
from oddduck.server.datatypes import Type
from oddduck.server.dialect import intervals, zones
from oddduck.server.errors import PgError, bad_input

NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?"
_SPACE = " \t\n\r\v\f"
_BOOLEANS = dict.fromkeys(["true", "yes", "on", "1"], "true") | dict.fromkeys(["false", "no", "off", "0"], "false")
_LONGEST_MOMENT = 128
_DAY = r"""(?P<year>\d{4,6})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)
    | (?P<us_month>\d\d?)/(?P<us_day>\d\d?)/(?P<us_year>\d{4}) | (?P<packed>\d{8})"""
_CLOCK = r"(?P<clock>\d\d?:\d\d?(?::\d\d?)?)(?P<fraction>(?<=:\d\d:\d\d)\.\d+)?\s*(?P<half>[ap]m\b)?"
_ZONE = r"(?P<offset>[-+]\d\d?(?::?\d\d){0,2}) | (?P<zone>(?!bc$)[a-z][-+\w/:]*)"
_MOMENT = re.compile(rf"(?:{_DAY})? (?:(?:^|t|\s+){_CLOCK})? \s*(?:{_ZONE})? (?P<era>\s+bc)?", re.VERBOSE | re.I)
_ARRAY_TOKEN = re.compile(r'\s*(?:([{},])|"((?:[^"\\]|\\.)*)"|((?:[^{},"\\]|\\.)+))\s*', re.DOTALL | re.ASCII)


def for_duckdb(text: str, kind: Type) -> str:
    """Text that DuckDB's cast reads as Postgres would read this."""
    try:
        found = _bytes(text) if kind.among(pg.BYTEA) else _read(text, kind)
    except (ValueError, OverflowError):
        found = None
    if found is None:
        raise bad_input(kind.name, text)
    return found


def array_items(text: str) -> list[Any]:
    """The items of '{a,"b c",NULL}', in lists as deep as the braces."""
    tokens = list(_ARRAY_TOKEN.finditer(text))
    shape = "".join(token[1] or "i" for token in tokens)
    count = 1
    while count:
        shape, count = re.subn(r"\{(i(,i)*|a(,a)*)?\}", "a", shape)
    if shape != "a" or sum(len(token[0]) for token in tokens) != len(text):
        raise PgError("22P02", f'malformed array literal: "{text}"')
    levels: list[list[Any]] = [[]]
    for mark, in_quotes, bare in (token.groups() for token in tokens):
        if mark == "{":
            levels.append([])
        elif mark == "}":
            levels[-2].append(levels.pop())
        elif mark is None:
            item = bare.rstrip(_SPACE) if bare else in_quotes
            is_null = bare and item.upper() == "NULL"
            levels[-1].append(None if is_null else re.sub(r"(?s)\\(.)", r"\1", item))
    return levels[0][0]


def _read(padded: str, kind: Type) -> str | None:
    text = padded.strip(_SPACE)
    if kind.is_number:
        form = r"[-+]?[0-9]+" if kind.is_integer else rf"{NUMBER}|(?i:nan|[-+]?inf(inity)?)"
        return text if re.fullmatch(form, text) else None
    if kind.among(pg.BOOL):  # by any beginning of a word that is not ambiguous
        meanings = {meaning for word, meaning in _BOOLEANS.items() if word.startswith(text.lower())}
        return meanings.pop() if len(meanings) == 1 else None
    if kind.among(pg.INTERVAL):
        return "{} months {} days {} microseconds".format(*intervals.read(text))
    return _moment(text, kind) if kind.is_moment or kind.among(pg.TIME) else padded


def _bytes(text: str) -> str | None:
    if text.startswith("\\x"):
        digits = re.sub(r"\s", "", text[2:])
        return re.sub("..", r"\\x\g<0>", digits) if re.fullmatch(r"([0-9a-fA-F]{2})*", digits) else None
    if not re.fullmatch(r"([^\\]|\\\\|\\[0-3][0-7][0-7])*", text):
        return None
    data = text.encode().decode("unicode_escape").encode("latin-1")
    return "".join(f"\\x{byte:02x}" for byte in data)


def _moment(text: str, kind: Type) -> str | None:
    if text.lower() in ("infinity", "-infinity", "epoch"):
        return text
    if len(text) > _LONGEST_MOMENT or not (found := _MOMENT.fullmatch(text)):
        return None
    day, clock = _day(found), _clock(found)
    if kind.among(pg.DATE):
        return day
    if (clock if kind.among(pg.TIME) else day) is None:
        return None
    moment = f"{day or '2000-01-01'} {clock or '00:00:00'}"
    microseconds = round(Decimal(found["fraction"] or 0) * 10**6)
    if microseconds == 10**6:
        moment, microseconds = str(datetime.fromisoformat(moment) + timedelta(seconds=1)), 0
    if kind.among(pg.TIME):
        return f"{moment[-8:]}.{microseconds:06}"
    return f"{moment}.{microseconds:06}{_zone(found) if kind.among(pg.TIMESTAMPTZ) else ''}"


def _day(found: re.Match[str]) -> str | None:
    if packed := found["packed"]:
        year, month, day = packed[:4], packed[4:6], packed[6:]
    else:
        year, month, day = (found[part] or found[f"us_{part}"] for part in ("year", "month", "day"))
    if not year or not int(year):
        return None
    return f"{year}-{month:0>2}-{day:0>2}" + " (BC)" * bool(found["era"])


def _clock(found: re.Match[str]) -> str | None:
    if not found["clock"]:
        return None
    hour, minute, second, *_ = map(int, [*found["clock"].split(":"), "0"])
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    return f"{hour:02}:{minute:02}:{second:02}"


def _zone(found: re.Match[str]) -> str:
    if offset := found["offset"]:
        digits = re.sub(r"^\d(?=:|$|\d\d$)", r"0\g<0>", offset[1:]).replace(":", "")
        return offset[0] + ":".join(re.findall("..", digits))
    if not found["zone"]:
        return ""
    seconds = zones.zone_offset(found["zone"])
    return f" {found['zone']}" if seconds is None else zones.iso_offset(seconds)
