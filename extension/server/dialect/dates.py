"""Postgres's operators and functions for dates, times, intervals and zones."""

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.datatypes import Type
from oddduck.server.dialect import formats, intervals, zones
from oddduck.server.dialect.casts import adopt, common_type, convert, number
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


def operate(operator: type[exp.Binary], left: exp.Expr, right: exp.Expr) -> exp.Expr | None:
    if operator in (exp.Mul, exp.Div):
        if operator is exp.Mul and not type_of(left).among(pg.INTERVAL):
            left, right = right, left
        return scale(left, adopt(right, pg.FLOAT8), operator is exp.Div) if type_of(left).among(pg.INTERVAL) else None
    if operator is exp.Sub:
        return _subtract(adopt(left, type_of(right)), adopt(right, type_of(left)))
    if operator is not exp.Add:
        return None
    if type_of(right).is_moment or not is_temporal(type_of(left)):
        left, right = right, left
    return _add(left, adopt(right, pg.INT4 if type_of(left).among(pg.DATE) else pg.INTERVAL))


def scale(interval: exp.Expr, factor: exp.Expr, divide: bool) -> exp.Expr:
    if type_of(factor).is_exact and not type_of(factor).scale and not divide:
        return typed(call('"*"', interval, stored_as(factor, pg.INT8)), pg.INTERVAL)
    macro = "interval_over" if divide else "interval_times"
    return typed(own(macro, interval, convert(factor, pg.FLOAT8)), pg.INTERVAL)


def _add(left: exp.Expr, right: exp.Expr) -> exp.Expr | None:
    first, second = type_of(left), type_of(right)
    if first.among(pg.DATE) and second.is_integer:
        return typed(call('"+"', left, stored_as(right, pg.INT4)), pg.DATE)
    if first.among(pg.TIMESTAMPTZ) and second.among(pg.INTERVAL):
        return typed(own("add_in_zone", stored_as(left, pg.TIMESTAMPTZ), right), pg.TIMESTAMPTZ)
    return call('"+"', left, right)


def _subtract(left: exp.Expr, right: exp.Expr) -> exp.Expr | None:
    first, second = type_of(left), type_of(right)
    if second.is_integer or second.among(pg.INTERVAL):
        return _add(left, typed(call('"-"', stored_as(right, second.plain())), second.plain()))
    if first.among(pg.DATE) and second.among(pg.DATE):
        return cast(call('"-"', left, right), pg.INT4)
    if first.among(pg.TIME) and second.among(pg.TIME):
        return typed(own("time_between", left, right), pg.INTERVAL)
    if not (first.is_moment and second.is_moment):
        return None
    kind = common_type([first, second]).plain()
    left, right = convert(left, kind), convert(right, kind)
    if kind == pg.TIMESTAMPTZ:  # DuckDB would count calendar days, where Postgres's days are of 24 hours
        left, right = own("in_utc", left), own("in_utc", right)
    return typed(call('"-"', left, right), pg.INTERVAL)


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
        value = typed(own("time_between", value, cast(exp.Literal.string("00:00"), pg.TIME)), pg.INTERVAL)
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


def _age(later: exp.Expr, earlier: exp.Expr) -> exp.Expr:
    """Translate `age`, which subtracts local times."""
    kind = common_type([type_of(later), type_of(earlier), pg.TIMESTAMP])
    local = [convert(adopt(each, kind), pg.TIMESTAMP) for each in (later, earlier)]
    return typed(call("age", *local), pg.INTERVAL)


def _date_bin(stride: exp.Expr, value: exp.Expr, origin: exp.Expr) -> exp.Expr:
    kind = common_type([type_of(value), type_of(origin)])
    kind = pg.TIMESTAMP if kind.among(pg.TIMESTAMP) else pg.TIMESTAMPTZ
    return typed(own("bin", convert(stride, pg.INTERVAL), convert(value, kind), convert(origin, kind)), kind)


def _make_timestamptz(*fields: exp.Expr) -> exp.Expr | None:
    """Translate `make_timestamptz` where it has a seventh argument, the zone."""
    if len(fields) != 7:
        return None
    if (constant_text(fields[6]) or "").startswith(("+", "-")):
        raise unsupported("make_timestamptz takes a zone by its name on this server.")
    return _at_time_zone(fields[6], typed(call("make_timestamp", *fields[:6]), pg.TIMESTAMP))


def _to_timestamp(value: exp.Expr, template: exp.Expr | None = None) -> exp.Expr:
    if template is None:
        return typed(call("to_timestamp", convert(value, pg.FLOAT8)), pg.TIMESTAMPTZ)
    return cast(formats.to_timestamp(value, template), pg.TIMESTAMPTZ)


OPERATORS: dict[type[exp.Expr], Rule] = {
    exp.AtTimeZone: lambda node: _at_time_zone(node.args["zone"], node.this),
    exp.Extract: lambda node: _extract(node.this, node.expression),
}
FUNCTIONS: dict[str, Rule] = {
    "age": _age,
    "date": lambda value: convert(value, pg.DATE),
    "date_bin": _date_bin,
    "date_part": lambda field, value: cast(_extract(field, value), pg.FLOAT8),
    "date_trunc": _date_trunc,
    "make_timestamptz": _make_timestamptz,
    "timezone": _at_time_zone,
    "to_char": formats.to_char,
    "to_date": lambda text, template: cast(formats.to_timestamp(text, template), pg.DATE),
    "to_timestamp": _to_timestamp,
}
