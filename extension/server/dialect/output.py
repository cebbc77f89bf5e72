"""The SQL that writes a value as Postgres would."""

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.nodes import call, cast, each_item, is_own, own, type_of, typed

_MACROS = {
    pg.BOOL.oid: "bool_text",
    pg.BYTEA.oid: "bytea_text",
    pg.DATE.oid: "moment_text",
    pg.TIMESTAMP.oid: "moment_text",
    pg.TIMESTAMPTZ.oid: "moment_text",
    pg.INTERVAL.oid: "interval_text",
    pg.JSON.oid: "json_text",
}
_FIRST_WITH_EXPONENT = {pg.FLOAT4.oid: 10**6, pg.FLOAT8.oid: 10**15}


def text_of(value: exp.Expr) -> exp.Expr:
    return typed(_written(value), pg.TEXT)


def exact_quotient(value: exp.Expr) -> exp.Expr | None:
    """Postgres's digits as text, if the value is a quotient of exact numbers that are in reach."""
    is_numeric, value = type_of(value).among(pg.NUMERIC), value.unnest()
    is_quotient = is_own(value, "quotient") or is_own(value, "decimal_quotient")
    if not is_numeric or not is_quotient or value.meta.get("is_group_key"):
        return None
    dividend, divisor = (cast(each.copy(), pg.TEXT) for each in value.expressions[:2])
    return call("postgres_quotient", dividend, divisor)


def _written(value: exp.Expr) -> exp.Expr:
    kind = type_of(value)
    if kind.among(pg.INT2VECTOR):
        return call("array_to_string", value, " ")
    if kind.element:
        return own("array_text", each_item(value, text_of))
    if kind.is_object_name:
        return call("postgres_object_name", value)
    if exact := exact_quotient(value):
        return exact
    if kind.is_approximate:
        return own("approximate_text", value)
    if kind.is_float:
        return own("float_text", value, _FIRST_WITH_EXPONENT[kind.oid])
    if kind.among(pg.JSONB):
        return call("postgres_jsonb_text", value)
    if kind.among(pg.BPCHAR) and kind.modifier > 0:
        return call("rpad", value, kind.modifier - 4, " ")
    if kind.among(pg.TIME, pg.TIMESTAMP, pg.TIMESTAMPTZ) and kind.stored != kind.plain().stored:
        value = cast(value, kind.plain())  # to the microsecond
    if kind.oid in _MACROS:
        return own(_MACROS[kind.oid], value)
    return value if kind.stored == "VARCHAR" else cast(value, pg.TEXT)
