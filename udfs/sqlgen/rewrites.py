"""What sqlglot would translate from DuckDB's SQL into something that fails, or that means something else.

Each rewrite takes a node and a dialect, and gives the node to write in its place.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from sqlglot import exp, parse_one

from oddduck.udfs.profile.patterns import portable
from oddduck.udfs.sqlgen import postgres_dates

Rewrite = Callable[[Any, str], Any]

_INT64 = range(-(2**63), 2**63)
_PLAIN_NUMBER = r"^\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*$"
# RE2's classes are ASCII. Those of Postgres follow the locale, and Java's \s has the vertical tab too.
_ASCII_CLASSES = {"postgres": {"d": "0-9", "s": r" \t\n\f\r", "w": "0-9A-Za-z_"}, "spark": {"s": r" \t\n\f\r"}}
_PATTERN_TOKEN = re.compile(r"(?s)\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]])*\]|.")
_WIDEST_INTEGER = {"postgres": "DECIMAL", "bigquery": "BIGDECIMAL"}
# These take NaN to equal itself. Spark's own isnan gives false for NULL.
_IS_NAN = dict.fromkeys(("postgres", "snowflake", "spark"), "(:x = CAST('NaN' AS DOUBLE))")
_IS_INFINITE = dict.fromkeys(("postgres", "snowflake", "spark"), "(ABS(:x) = CAST('inf' AS DOUBLE))")
# Spark would read a date or a plain timestamp in the session's zone.
_SECONDS_SINCE_1970 = {
    "spark": """(IF(TYPEOF(:x) = 'timestamp', UNIX_MICROS(CAST(:x AS TIMESTAMP_LTZ)),
        TIMESTAMPDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ), CAST(:x AS TIMESTAMP_NTZ))) / 1e6)""",
    "snowflake": "(DATE_PART(epoch_microsecond, :x) / 1e6)",
    "bigquery": "(UNIX_MICROS(CAST(:x AS TIMESTAMP)) / 1e6)",
}
_IN_UTC = {
    "postgres": "(:x AT TIME ZONE 'UTC')",
    "spark": "TIMESTAMPADD(MICROSECOND, UNIX_MICROS(:x), CAST('1970-01-01' AS TIMESTAMP_NTZ))",
    "snowflake": "CONVERT_TIMEZONE('UTC', :x)",
    "bigquery": "DATETIME(:x, 'UTC')",
}


def _filled(template: str, dialect: str, value: Any) -> Any:
    return exp.replace_placeholders(parse_one(template, read=dialect), x=value)


def _by_template(templates: dict[str, str]) -> Rewrite:
    return lambda node, dialect: _filled(templates[dialect], dialect, node.this) if dialect in templates else node


def _subscript(node: exp.Bracket, dialect: str) -> Any:
    """Mark an array's index as one. Some dialects count from 0, and sqlglot shifts only what it knows to be so."""
    node.this.type = exp.DataType.build("ARRAY<DOUBLE>")
    node.expressions[0].type = exp.DataType.build("INT")
    return node


def _whole_number(node: exp.Literal, dialect: str) -> Any:
    """Cast a literal beyond 64 bits for BigQuery, which has no bare one."""
    if dialect != "bigquery" or node.is_string or not node.name.lstrip("-").isdecimal():
        return node
    if (-int(node.name) if isinstance(node.parent, exp.Neg) else int(node.name)) in _INT64:
        return node
    return exp.cast(exp.Literal.string(node.name), "BIGDECIMAL")


def _cast(node: exp.Cast, dialect: str) -> Any:
    target, text = node.to.sql("duckdb"), node.this.name if node.this.is_string else None
    if target in ("INT128", "UINT128", "UBIGINT", "BIGNUM"):
        if text:
            return _whole_number(exp.Literal(this=text, is_string=False), dialect)
        node.set("to", exp.DataType.build(_WIDEST_INTEGER.get(dialect, "DECIMAL(38, 0)")))
    if text and target == "REAL":  # some have only doubles, and all compare singles with doubles exactly
        return exp.cast(exp.Literal.string(repr(float(np.float32(text)))), "DOUBLE")
    if target in ("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"):
        node.set("to", exp.DataType.build("TIMESTAMP", dialect="duckdb"))
    if target == "TIMESTAMPTZ" and text:
        node.set("this", exp.Literal.string(re.sub(r"\+00(?!:)", "+00:00", text)))
    if target == "TIMESTAMPTZ" and dialect == "spark":  # where a setting decides whether TIMESTAMP has a zone
        node.set("to", exp.DataType.build("TIMESTAMPLTZ"))
    return node


def _try_cast(node: exp.TryCast, dialect: str) -> Any:
    """Translate TRY_CAST of text, which is all that Snowflake can try. Postgres cannot try, so it looks first."""
    if dialect == "snowflake":
        node.set("requires_string", True)
    if dialect == "postgres" and node.to.is_type(*exp.DataType.REAL_TYPES):
        is_number = exp.RegexpLike(this=node.this.copy(), expression=_pattern(_PLAIN_NUMBER, dialect))
        return exp.case().when(is_number, exp.cast(node.this, node.to))
    if dialect == "postgres" and node.to.sql("duckdb").startswith("TIMESTAMP"):
        return postgres_dates.guarded_cast(node.this, node.to)
    if dialect == "postgres" and node.to.is_type("time", "interval"):  # their patterns let only real ones through
        return exp.cast(node.this, node.to)
    return node


def _try_strptime(node: exp.Anonymous, dialect: str) -> Any:
    if dialect != "postgres" or node.name.lower() != "try_strptime":
        return node
    text, formats = node.expressions
    return postgres_dates.parsed(text, formats.expressions[0].name)


def _pattern(pattern: str, dialect: str) -> exp.Literal:
    """A pattern of RE2's, written so that Postgres and Spark match the same texts."""
    if dialect not in _ASCII_CLASSES:
        return exp.Literal.string(pattern)
    classes = _ASCII_CLASSES[dialect]
    tokens = {rf"\{letter}": f"[{members}]" for letter, members in classes.items()}
    tokens |= {rf"\{letter.upper()}": f"[^{members}]" for letter, members in classes.items()}
    if not re.match(r"\(\?i?s", pattern):  # Postgres's dot takes a newline, and Java's no carriage return
        tokens["."] = r"[^\n]"
    if dialect == "spark":  # Java's $ also matches before a final newline
        tokens["$"] = r"\z"

    def respelt(token: str) -> str:
        if token.startswith("["):
            return re.sub(r"\\(.)", lambda escape: classes.get(escape[1], escape[0]), token)
        return tokens.get(token, token)

    return exp.Literal.string("".join(map(respelt, _PATTERN_TOKEN.findall(pattern))))


def _replace_all(node: exp.RegexpReplace, dialect: str) -> Any:
    """Translate regexp_replace. Only Postgres needs the flag 'g': Snowflake would take it for a position."""
    node.set("expression", _pattern(node.expression.name, dialect))
    if dialect != "postgres":
        node.set("modifiers", None)
    if dialect == "spark" and (replacement := node.args["replacement"]).is_string:
        replacement.set("this", re.sub(r"\\(\d)", r"$\1", replacement.name))
    return node


def _match(node: exp.RegexpLike | exp.RegexpFullMatch, dialect: str) -> Any:
    """Translate a match. Snowflake takes flags only as a parameter, and its REGEXP_LIKE must match the whole text."""
    opening = re.match(r"\(\?([is]+)\)", node.expression.name)
    flags, pattern = (opening[1], node.expression.name[opening.end() :]) if opening else ("", node.expression.name)
    pattern = portable(pattern)
    if isinstance(node, exp.RegexpFullMatch):
        pattern = f"^({pattern})$"
    if dialect != "snowflake":
        return exp.RegexpLike(this=node.this, expression=_pattern(f"(?{flags})" * bool(flags) + pattern, dialect))
    if not flags and re.fullmatch(r"(?s)\^.*\$", pattern):
        return exp.RegexpLike(this=node.this, expression=exp.Literal.string(pattern))
    arguments = [pattern, 1, 1, 0, flags] if flags else [pattern]
    return exp.paren(exp.Anonymous(this="REGEXP_INSTR", expressions=[node.this, *map(exp.convert, arguments)]) > 0)


def _in_utc(node: exp.UnixToTime, dialect: str) -> Any:
    """Translate make_timestamp(epoch_us(x)), which is how DuckDB drops a zone without its ICU extension."""
    inner = node.this
    if isinstance(inner, exp.Anonymous) and inner.name.lower() == "epoch_us":
        return _filled(_IN_UTC[dialect], dialect, inner.expressions[0])
    return node


def _clock_part(node: exp.Func, dialect: str) -> Any:
    return exp.Extract(this=exp.var(node.sql_name()), expression=node.this)


REWRITES: dict[type, Rewrite] = {
    exp.Bracket: _subscript,
    exp.Literal: _whole_number,
    exp.Cast: _cast,
    exp.TryCast: _try_cast,
    exp.Anonymous: _try_strptime,
    exp.Collate: lambda node, dialect: node.this,  # only ever "binary", which is every dialect's default for =
    exp.IsNan: _by_template(_IS_NAN),
    exp.IsInf: _by_template(_IS_INFINITE),
    exp.RegexpReplace: _replace_all,
    exp.RegexpFullMatch: _match,
    exp.RegexpLike: _match,
    exp.TimeToUnix: _by_template(_SECONDS_SINCE_1970),
    exp.UnixToTime: _in_utc,
    exp.Hour: _clock_part,
    exp.Minute: _clock_part,
}
