"""Those of Postgres's date functions whose type or SQL depends on a constant."""

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import formats, intervals, overloads
from oddduck.server.dialect.casts import convert, number
from oddduck.server.dialect.constants import constant_text, required_text
from oddduck.server.dialect.nodes import Rule, call, cast, own, type_of, typed
from oddduck.server.errors import unsupported
from oddduck.udfs.old_duckdb import IS_DUCKDB_1

_UNBOUNDED_FIELDS = {"epoch", "year", "isoyear", "decade", "century", "millennium"}
_MICROSECOND_IN = {"second": "0.000001", "millisecond": "0.001", "epoch": "0.000001"}


def _extract(field: exp.Expr, value: exp.Expr) -> exp.Expr:
    """Translate `extract`, which gives a numeric with the fraction of its seconds."""
    word = (field.name if isinstance(field, exp.Var) else required_text(field, "A unit", "day")).lower()
    unit, kind = intervals.UNITS.get(word, word), type_of(value)
    if unit in ("julian", "j", "jd"):
        raise unsupported("Julian days are not supported.")
    if unit in _UNBOUNDED_FIELDS and kind.is_moment:  # DuckDB would give NULL
        value = own("finite_moment", value)
    if unit in ("year", "isoyear") and kind.is_moment:
        return cast(own("skipping_year_0", call("date_part", unit, value)), pg.decimal(12, 0))
    if unit == "epoch" and kind.among(pg.DATE):
        return cast(call("epoch", value), pg.decimal(18, 0))
    if unit not in _MICROSECOND_IN:
        return cast(call("date_part", unit, value), pg.decimal(12, 0))
    if unit != "epoch":
        microseconds = call("microsecond", value)
    else:
        microseconds = own("interval_epoch", value) if kind.among(pg.INTERVAL) else call("epoch_us", value)
    factor = number(_MICROSECOND_IN[unit])
    whole_digits = 13 if unit == "epoch" else 5
    product = exp.Mul(this=cast(microseconds, pg.decimal(19, 0)), expression=factor)
    return cast(product, pg.decimal(whole_digits, type_of(factor).scale))


def _date_trunc(*arguments: exp.Expr) -> exp.Expr:
    truncated = overloads.function("date_trunc", *arguments)
    # DuckDB 1.5 rewrites a comparison with a bare date_trunc, and may make a NULL true.
    return typed(call("greatest", truncated), type_of(truncated)) if IS_DUCKDB_1 else truncated


def _make_timestamptz(*fields: exp.Expr) -> exp.Expr | None:
    """Translate `make_timestamptz` where it has a seventh argument, the zone."""
    if len(fields) != 7:
        return None
    if (constant_text(fields[6]) or "").startswith(("+", "-")):
        raise unsupported("make_timestamptz takes a zone by its name on this server.")
    return overloads.function("timezone", fields[6], typed(call("make_timestamp", *fields[:6]), pg.TIMESTAMP))


FUNCTIONS: dict[str, Rule] = {
    "date": lambda value: convert(value, pg.DATE),
    "date_part": lambda field, value: cast(_extract(field, value), pg.FLOAT8),
    "date_trunc": _date_trunc,
    "extract": _extract,
    "make_timestamptz": _make_timestamptz,
    "to_char": formats.to_char,
    "to_date": lambda text, template: cast(formats.to_timestamp(text, template), pg.DATE),
    "to_timestamp": lambda text, template: cast(formats.to_timestamp(text, template), pg.TIMESTAMPTZ),
}
