"""Postgres's functions for dates, times, intervals and zones."""

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.datatypes import Type
from oddduck.server.dialect import formats, intervals, zones
from oddduck.server.dialect.casts import convert, number
from oddduck.server.dialect.constants import constant_text, required_text
from oddduck.server.dialect.nodes import Rule, call, cast, own, stored_as, type_of, typed
from oddduck.server.errors import unsupported
from oddduck.udfs.old_duckdb import IS_DUCKDB_1

_OTHER_FIELDS = {"dow", "isodow", "doy", "isoyear", "epoch", "timezone", "timezone_hour", "timezone_minute"}
_UNBOUNDED_FIELDS = {"epoch", "year", "isoyear", "decade", "century", "millennium"}
_MICROSECOND_IN = {"second": "0.000001", "millisecond": "0.001", "epoch": "0.000001"}
_YEARS_IN = {"century": 100, "millennium": 1000}


def is_temporal(kind: Type) -> bool:
    return kind.is_moment or kind.among(pg.TIME, pg.INTERVAL)


def _unit(node: exp.Expr) -> str:
    """The usual spelling of a unit of time. A word that Postgres does not know is left for DuckDB."""
    word = (node.name if isinstance(node, exp.Var) else required_text(node, "A unit", "day")).lower()
    if word in ("julian", "j", "jd"):
        raise unsupported("Julian days are not supported.")
    return intervals.UNITS.get(word, word)


def _extract(field: exp.Expr, value: exp.Expr) -> exp.Expr:
    """Translate `extract`, which gives a numeric with the fraction of its seconds."""
    unit, kind = _unit(field), type_of(value)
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


def _date_trunc(field: exp.Expr, value: exp.Expr, zone: exp.Expr | None = None) -> exp.Expr:
    unit = _unit(field)
    if zone is not None:
        local = _at_time_zone(zone.copy(), convert(value, pg.TIMESTAMPTZ))
        if unit in ("hour", "minute", "second"):  # an hour that the clocks repeat keeps its offset
            dropped = call('"-"', local.copy(), _date_trunc(field, local))
            return typed(call('"-"', convert(value.copy(), pg.TIMESTAMPTZ), dropped), pg.TIMESTAMPTZ)
        return _at_time_zone(zone, _date_trunc(field, local))
    if type_of(value).among(pg.DATE, pg.UNKNOWN):
        value = convert(value, pg.TIMESTAMPTZ)
    if type_of(value).among(pg.TIME):
        value = typed(call("to_microseconds", call("epoch_us", value)), pg.INTERVAL)
    kind = type_of(value).plain() if is_temporal(type_of(value)) else pg.TIMESTAMP
    if unit in _OTHER_FIELDS or (unit == "week" and kind == pg.INTERVAL):
        raise unsupported(f'unit "{unit}" not supported for type {kind.name}')
    if unit in _YEARS_IN and kind.is_moment:  # these begin with a year that ends in 1
        return cast(own("first_day_of_age", value, _YEARS_IN[unit]), kind)
    truncated = cast(call("date_trunc", unit, value), kind)
    # DuckDB 1.5 rewrites a comparison with a bare date_trunc, and may make a NULL true.
    return typed(call("greatest", truncated), kind) if IS_DUCKDB_1 else truncated


def _at_time_zone(zone: exp.Expr, value: exp.Expr) -> exp.Expr:
    if type_of(value).among(pg.DATE, pg.UNKNOWN):
        value = convert(value, pg.TIMESTAMPTZ)
    if not type_of(value).is_moment:
        raise unsupported("AT TIME ZONE takes a timestamp or a date on this server.")
    is_instant = type_of(value).among(pg.TIMESTAMPTZ)
    value = stored_as(value, type_of(value).plain())
    result = pg.TIMESTAMP if is_instant else pg.TIMESTAMPTZ
    if (text := constant_text(zone)) is not None:
        found = zones.resolve(text)
        if isinstance(found, str):
            return typed(call("timezone", found, value), result)
        zone = typed(call("to_seconds", found), pg.INTERVAL)
    if not type_of(zone).among(pg.INTERVAL):
        return typed(call("timezone", own("zone_name", convert(zone, pg.TEXT)), value), result)
    if is_instant:
        return typed(call('"+"', own("in_utc", value), zone), result)
    return typed(call("timezone", "UTC", call('"-"', value, zone)), result)


def _make_timestamptz(*fields: exp.Expr) -> exp.Expr | None:
    """Translate `make_timestamptz` where it has a seventh argument, the zone."""
    if len(fields) != 7:
        return None
    if (constant_text(fields[6]) or "").startswith(("+", "-")):
        raise unsupported("make_timestamptz takes a zone by its name on this server.")
    return _at_time_zone(fields[6], typed(call("make_timestamp", *fields[:6]), pg.TIMESTAMP))


FUNCTIONS: dict[str, Rule] = {
    "date": lambda value: convert(value, pg.DATE),
    "date_part": lambda field, value: cast(_extract(field, value), pg.FLOAT8),
    "date_trunc": _date_trunc,
    "extract": _extract,
    "make_timestamptz": _make_timestamptz,
    "timezone": _at_time_zone,
    "to_char": formats.to_char,
    "to_date": lambda text, template: cast(formats.to_timestamp(text, template), pg.DATE),
    "to_timestamp": lambda text, template: cast(formats.to_timestamp(text, template), pg.TIMESTAMPTZ),
}
