"""Turns a value of one Postgres type into another, and finds the type that several values share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.datatypes import MOST_DIGITS, Type
from oddduck.server.dialect import literals
from oddduck.server.dialect.constants import constant_text
from oddduck.server.dialect.nodes import call, cast, each_item, is_own, own, rewrite, stored_as, string, type_of, typed
from oddduck.server.dialect.output import exact_quotient, text_of
from oddduck.server.errors import unsupported

# Of two types in one of these, the later can stand for both.
_LADDERS = (
    [pg.INT2, pg.INT4, pg.OID, pg.INT8, pg.NUMERIC, pg.FLOAT4, pg.FLOAT8],
    [pg.DATE, pg.TIMESTAMP, pg.TIMESTAMPTZ],
    [pg.CHAR, pg.NAME, pg.BPCHAR, pg.VARCHAR, pg.TEXT],
)
# Text that DuckDB's own cast reads rightly, and so need not pass through Python.
_ISO_MOMENT = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?"
_PLAIN_TEXT = {
    pg.BOOL.oid: "true|false",
    **{kind.oid: r"-?\d+" for kind in (pg.INT2, pg.INT4, pg.INT8, pg.OID)},
    **{kind.oid: literals.NUMBER for kind in (pg.FLOAT4, pg.FLOAT8, pg.NUMERIC)},
    **{kind.oid: _ISO_MOMENT for kind in (pg.DATE, pg.TIMESTAMP, pg.TIMESTAMPTZ)},
    pg.TIME.oid: r"\d\d:\d\d:\d\d",
    pg.INTERVAL.oid: r"-?\d+ (year|month|week|day|hour|minute|second)s?",
    pg.BYTEA.oid: "[a-zA-Z0-9 ]*",
}
_OTHER_NAMES = {"int": pg.INT4, "decimal": pg.NUMERIC, "float": pg.FLOAT8, "xid": pg.OID, "object_id": pg.OID}
_LONGEST_DIVIDEND = Decimal(2**51)  # two bits short of a double's, for the errors of its conversion
_QUOTIENT = pg.decimal(22, 16)


def written_cast(node: exp.Cast) -> exp.Expr | None:
    target = node.meta.get("target") or _named_type(node.to)
    if target is None:
        return None
    value = convert(node.this, target)
    if target.among(pg.TIME, pg.TIMESTAMP, pg.TIMESTAMPTZ, pg.INTERVAL) and node.to.expressions:
        places = int(node.to.expressions[0].name)
        if target.among(pg.INTERVAL) and places < 6:
            raise unsupported("A cast to an interval with a precision is not supported. Use date_trunc.")
        return typed(own("to_precision", value, places), target)
    # A constant must not pass for a column's number in ORDER BY, or take another type later.
    return cast(value, type_of(value)) if isinstance(value.unnest(), exp.Literal) else value


def convert(value: exp.Expr, target: Type) -> exp.Expr:
    source = type_of(value)
    if source == pg.UNKNOWN:
        return _from_constant(value.unnest(), target)
    if isinstance(value, exp.Array) and target.element and not any(type_of(e).is_list for e in value.expressions):
        return _list([convert(each, target.element) for each in value.expressions], target.element)
    if source == target:
        return value
    if source == pg.OPAQUE:
        return cast(value, target)
    if target.is_text:
        return _to_text(value, target)
    if source.is_text and source.stored == "VARCHAR":
        text = constant_text(value)
        return _from_text(value, target) if text is None else _from_constant(string(text), target)
    if source.element and target.element:
        return each_item(value, lambda item: convert(item, target.element or target))
    if source.is_number and target.is_number:
        return _to_number(value, target)
    if source.among(pg.JSON, pg.JSONB) and target.is_number:
        return _from_text(cast(value, pg.TEXT), target)
    if source.among(pg.TIMESTAMPTZ) and target.among(pg.TIME):
        value = cast(value, pg.TIMESTAMP)
    return stored_as(value, target)


def adopt(value: exp.Expr, kind: Type) -> exp.Expr:
    """Give a string constant or a parameter the type that its place needs."""
    is_foreign = kind.among(pg.JSON, pg.TEXT) and kind.stored != kind.plain().stored  # such as a struct or an enum
    if type_of(value) != pg.UNKNOWN or kind in (pg.UNKNOWN, pg.OPAQUE) or is_foreign:
        return value
    return convert(value, kind.plain())


def common_type(types: Sequence[Type]) -> Type:
    """The type to which all of these convert, or OPAQUE to leave the choice to DuckDB."""
    known = list(dict.fromkeys(each for each in types if each != pg.UNKNOWN))
    if len(known) < 2:
        return known[0] if known else pg.UNKNOWN
    if elements := [each.element for each in known if each.element]:
        return common_type(elements).array if len(elements) == len(known) else pg.OPAQUE
    for ladder in _LADDERS:
        if all(each.among(*ladder) for each in known):
            highest = next(rung for rung in reversed(ladder) if rung.among(*known))
            if highest == pg.NUMERIC and all(each.is_exact for each in known):
                return pg.decimal(max(each.whole_digits for each in known), max(each.scale for each in known))
            return highest
    return pg.OPAQUE


def unify(values: Sequence[exp.Expr]) -> Type:
    """Convert values, in their places, to the type that they share. DuckDB's own choice may drop a decimal's places."""
    kind = common_type([type_of(each) for each in values])
    if any(type_of(each) == pg.UNKNOWN for each in values):
        # The constants may be longer than the others, or have more places.
        adopted = [rewrite(each, lambda value: adopt(value, kind)) for each in values]
        if all(type_of(each) != pg.UNKNOWN for each in adopted):
            return unify(adopted)
        return pg.TEXT if kind == pg.UNKNOWN else kind
    if kind in (pg.UNKNOWN, pg.OPAQUE):
        return pg.OPAQUE
    for each in values:
        rewrite(each, lambda value: widen(value, kind))
    return kind


def widen(value: exp.Expr, kind: Type) -> exp.Expr:
    """Convert to that very stored type, where `convert` would keep a cast to a bare `numeric` exact."""
    return stored_as(convert(value, kind), kind)


def number(text: str) -> exp.Expr:
    """A `numeric` with all its digits, or an approximate one where DuckDB's decimals are too narrow."""
    _, digits, exponent = Decimal(text).as_tuple()
    if isinstance(exponent, int):
        whole_digits, scale = max(len(digits) + exponent, 1), max(-exponent, 0)
        if whole_digits + scale <= MOST_DIGITS:
            plain, kind = f"{Decimal(text):f}", pg.decimal(whole_digits, scale)
            is_read_so = scale and not plain.startswith("-")  # by DuckDB, which spares long lists their casts
            return typed(exp.Literal(this=plain, is_string=False), kind) if is_read_so else cast(string(plain), kind)
    return cast(string(text), pg.NUMERIC)


def settled(value: exp.Expr) -> exp.Expr:
    """An approximate number without the noise in its last bits, which would tip a comparison."""
    is_noisy = type_of(value).is_approximate and not is_own(value.unnest(), "quotient")
    return typed(own("to_15_digits", value), pg.NUMERIC) if is_noisy else value


def rounded(value: exp.Expr, function: str, places: int) -> exp.Expr:
    """Apply `round`, `trunc`, `floor` or `ceil` to a numeric. Halves go away from zero."""
    kind = type_of(value)
    if abs(places) > MOST_DIGITS:
        raise unsupported(f"A number can be rounded to {MOST_DIGITS} places at most on this server.")
    result = pg.decimal(kind.whole_digits + 1, max(places, 0))
    if kind.is_exact:
        if places >= kind.scale:
            return stored_as(value, result)
        wide = stored_as(value, pg.decimal(kind.whole_digits + 1, kind.scale))
        return cast(call(function, wide, *[places] * bool(places)), result)
    unit = Decimal(10) ** -places
    if (exact := exact_quotient(value)) is None:
        units = own("to_15_digits", call('"*"', value, _double(1 / unit)))
        return _from_units(call(function, units), unit, result)
    # A double tells on which side of a half a quotient of whole numbers lies, as long as the dividend is short.
    dividend, divisor, one, _ = value.unnest().expressions
    dividend = call('"*"', own("in_units", dividend, one.copy()), _double(max(1 / unit, Decimal(1))))
    divisor = call('"*"', own("in_units", divisor, one), _double(max(unit, Decimal(1))))
    quick = _from_units(call(function, call('"/"', dividend.copy(), divisor)), unit, result)
    slow = rounded(cast(exact, _QUOTIENT if places <= _QUOTIENT.scale else result), function, places)
    is_long = call("abs", dividend) > _double(_LONGEST_DIVIDEND)
    return typed(exp.case().when(is_long, cast(slow, result)).else_(quick), result)


def _from_units(count: exp.Expr, unit: Decimal, kind: Type) -> exp.Expr:
    return cast(call('"*"', own("whole_number", count), number(f"{unit:f}")), kind)


def _double(value: Decimal) -> exp.Expr:
    return cast(string(str(value)), pg.FLOAT8)


def _named_type(to: exp.DataType) -> Type | None:
    """The type that a cast names, or None for one that only DuckDB has."""
    if to.is_type("array"):
        element = _named_type(to.expressions[0]) if to.expressions else None
        return element.array if element and not element.element and not element.among(pg.JSON) else None
    name = re.sub(r"\(.*\)", "", to.sql("postgres")).strip().lower()
    if name.startswith("interval "):
        raise unsupported("A cast to an interval with fields is not supported. Use date_trunc.")
    name = {"char": "bpchar"}.get(name, name).strip('"')
    kind = pg.BY_NAME.get(name) or _OTHER_NAMES.get(name)
    sizes = [int(each.name) for each in to.expressions if each.name.isdecimal()]
    if to.this in (exp.DType.TINYINT, exp.DType.VARIANT) or kind is None:
        return None
    if kind == pg.NUMERIC and to.expressions:
        width, scale, *_ = *sizes, 0, 0
        if len(sizes) < len(to.expressions) or scale > min(width, MOST_DIGITS):
            raise unsupported(f"The type {to.sql('postgres').lower()} is not supported.")
        return pg.decimal(width - scale, scale)
    if to.is_type("char") and kind == pg.BPCHAR:
        sizes = sizes or [1]
    if kind in (pg.BPCHAR, pg.VARCHAR) and sizes:
        return replace(kind, modifier=sizes[0] + 4)
    return pg.FLOAT4 if kind == pg.FLOAT8 and sizes and sizes[0] <= 24 else kind


def _from_constant(constant: exp.Expr, target: Type) -> exp.Expr:
    if learn := constant.meta.get("learn_type"):
        learn(target)
    if isinstance(constant, exp.Null):
        # A cast keeps all the places of a numeric, so any scale will do.
        return cast(constant, pg.decimal(1, 0) if target == pg.NUMERIC else target)
    text = constant.name
    if target.is_text:
        return _to_text(typed(constant, pg.TEXT), target)
    if target.element and not text.startswith("["):
        items = text.split() if target.among(pg.INT2VECTOR) else literals.array_items(text)
        return list_of_constants(items, target.element)
    if target.is_object_name:
        return _from_text(constant, target)
    if target.among(pg.NUMERIC):
        exact = number(literals.for_duckdb(text, target))
        return exact if target == pg.NUMERIC else convert(exact, target)
    return cast(string(literals.for_duckdb(text, target)), target)


def list_of_constants(items: list[Any], element: Type) -> exp.Expr:
    if any(isinstance(item, list) for item in items):
        rows = [list_of_constants(item, element) for item in items]
        return typed(exp.Array(expressions=rows), type_of(rows[0]).array)
    return _list([convert(string(item), element) for item in items], element)


def _list(items: list[exp.Expr], element: Type) -> exp.Expr:
    array = exp.Array(expressions=items)
    if not items:
        return cast(array, element.array)
    return typed(array, unify(list(items)).array)


def _to_text(value: exp.Expr, target: Type) -> exp.Expr:
    source = type_of(value)
    if source.among(pg.BOOL) or (source.is_text and source.stored != "VARCHAR"):
        value = cast(value, pg.TEXT)
    elif not source.is_text:
        value = text_of(value)
    if target.modifier > 0 or target.among(pg.CHAR):
        value = call("substring", value, 1, max(target.modifier - 4, 1))
    if target.among(pg.BPCHAR):
        value = call("rtrim", value, " ")
    return typed(value, target)


def _from_text(text: exp.Expr, target: Type) -> exp.Expr:
    if target.is_object_name:
        return cast(own("object_id", target.name, text, exp.Placeholder(this="search_path")), target)
    if target.element:
        return convert(typed(call("postgres_array_items", text), pg.TEXT.array), target)
    if target.oid in _PLAIN_TEXT:
        text = own("readable", text, _PLAIN_TEXT[target.oid], target.oid)
    return cast(text, target)


def _to_number(value: exp.Expr, target: Type) -> exp.Expr:
    source = type_of(value)
    if source.is_float and target.among(pg.NUMERIC):
        digits = own("to_6_digits" if source.among(pg.FLOAT4) else "to_15_digits", value)
        return convert(typed(digits, pg.NUMERIC), target)
    if source.is_approximate and target.is_exact:
        return stored_as(rounded(value, "round", target.scale), target)
    if source.is_exact and target == pg.NUMERIC:
        return stored_as(value, pg.decimal(source.whole_digits, source.scale))
    return stored_as(value, target)
