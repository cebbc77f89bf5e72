"""The name that Postgres gives to an item of a select list."""

from sqlglot import exp

from oddduck.server.dialect.aggregates import WRAPPERS

NAMELESS = "?column?"
_TYPE_NAMES = {
    "BOOLEAN": "bool", "SMALLINT": "int2", "INT": "int4", "BIGINT": "int8", "FLOAT": "float4", "DOUBLE": "float8",
    "DECIMAL": "numeric", "CHAR": "bpchar", "VARBINARY": "bytea", "object_id": "oid",
}  # fmt: skip
_SYNTAX = {"array": "array", "currenttime": "current_time", "exists": "exists", "explode": "unnest"}  # by sqlglot's key


def heading(item: exp.Expr) -> str:
    return _given_name(item) or _fallback(item.unnest() if isinstance(item, exp.Paren) else item)


def spelling(name: exp.Expr) -> str:
    return name.name if name.args.get("quoted") else name.name.lower()


def _given_name(item: exp.Expr) -> str | None:
    """A name that comes from a column or a function, and so shows through a cast."""
    if isinstance(item, exp.Alias):
        return spelling(item.args["alias"])
    if isinstance(item, exp.Column):
        return spelling(item.this)
    if isinstance(item, exp.Anonymous):
        return item.name.lower()
    if isinstance(item, exp.Dot):
        return _given_name(item.expression) or spelling(item.expression)
    if isinstance(item, exp.Subquery) and item.selects:
        return heading(item.selects[0])
    if isinstance(item, exp.Case):
        return _given_name(item.args["default"]) if item.args.get("default") else None
    if isinstance(item, (exp.Cast, exp.Paren, exp.Bracket, exp.Collate, *WRAPPERS)):
        return _given_name(item.this)
    return _SYNTAX.get(item.key)


def _fallback(item: exp.Expr) -> str:
    if not isinstance(item, exp.Cast) or "target" in item.meta:
        return "case" if isinstance(item, exp.Case) else NAMELESS
    to = item.to.expressions[0] if item.to.is_type("array") and item.to.expressions else item.to
    name = to.this.name if isinstance(to.this, exp.DType) and to.this != exp.DType.USERDEFINED else to.sql()
    return _TYPE_NAMES.get(name, name.lower().strip('"'))
