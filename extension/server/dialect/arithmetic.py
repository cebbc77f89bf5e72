"""Postgres's arithmetic. The type of a result follows from its operands', and decides how it divides and rounds."""

import re
from decimal import Decimal
from fractions import Fraction
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.datatypes import MOST_DIGITS, Type
from oddduck.server.dialect import overloads
from oddduck.server.dialect.casts import adopt, common_type, convert, number, rounded, widen
from oddduck.server.dialect.constants import constant_integer
from oddduck.server.dialect.nodes import Rule, call, cast, is_own, own, stored_as, type_of, typed
from oddduck.server.errors import unsupported

_DIGITS_IN_64_BITS = 18
_DIGITS_IN_A_DOUBLE = 15


def literal(node: exp.Literal) -> exp.Expr:
    if node.is_string:
        return typed(node, pg.UNKNOWN)
    if not node.name.isdecimal() or len(node.name) > MOST_DIGITS or int(node.name) >= 2**63:
        return number(node.name)
    return typed(node, pg.INT4 if int(node.name) < 2**31 else pg.INT8)


def operate(node: exp.Binary) -> exp.Expr | None:
    """Translate `+`, `-`, `*`, `/` and `%`."""
    left, right = node.left, node.right
    if any(type_of(each).is_moment or type_of(each).among(pg.TIME, pg.INTERVAL) for each in (left, right)):
        return _operate_on_times(type(node), left, right)
    left, right = adopt(left, type_of(right)), adopt(right, type_of(left))
    if type_of(left).is_number and type_of(right).is_number:
        result = combine(type(node), left, right)
        if node.meta.get("decides_rows") and is_own(result, "quotient"):
            result.set("expressions", exp.true(), 3)
        return result
    return call("divide", left, right) if isinstance(node, exp.Div) else None


def _operate_on_times(operator: type[exp.Binary], left: exp.Expr, right: exp.Expr) -> exp.Expr | None:
    sign = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}.get(operator, "/")
    result = None if operator is exp.Mod else overloads.operator(sign, left, right)
    return result or (overloads.operator(sign, right, left) if sign in "+*" else None)


def combine(operator: type[exp.Binary], left: exp.Expr, right: exp.Expr) -> exp.Expr:
    kind = operand_type(type_of(left), type_of(right))
    if kind.among(pg.NUMERIC) and kind.is_exact and (exact := _combine_decimals(operator, left, right, kind)):
        return exact
    kind = kind.plain()
    left, right = widen(left, kind), widen(right, kind)
    if operator is exp.Div:
        return typed(call("divide" if kind.is_integer else '"/"', left, _divisor(left, right)), kind)
    if operator is exp.Mod and kind.is_approximate:
        return typed(own("approximate_remainder", left, _divisor(left, right)), kind)
    if operator is not exp.Mul and kind.is_approximate:
        return typed(own("approximate_sum", left, right if operator is exp.Add else call('"-"', right)), kind)
    return typed(_binary(operator, left, right), kind)


def quotient(dividend: exp.Expr, divisor: exp.Expr) -> exp.Expr:
    """Divide exact numbers approximately. The operands stay in reach for where the digits are shown or rounded."""
    unit = 10 ** max(type_of(dividend).scale, type_of(divisor).scale)
    return typed(own("quotient", dividend, divisor, unit, False), pg.NUMERIC)


def _decimal_quotient(dividend: exp.Expr, divisor: exp.Expr) -> exp.Expr | None:
    """Divide a number that may be too long for a double by a constant such as 1000.0, whose reciprocal is a decimal."""
    kind, constant = type_of(dividend), _nonzero_constant(divisor)
    if constant is None or kind.whole_digits + kind.scale <= _DIGITS_IN_A_DOUBLE:
        return None
    if (10 ** (_DIGITS_IN_64_BITS - Fraction(kind.scale)) / Fraction(constant)) % 1:
        return None
    exact = combine(exp.Mul, dividend.copy(), number(f"{1 / constant:f}"))
    # Postgres keeps four places fewer for each base-10,000 digit of the quotient, which it guesses from the first ones.
    weight = constant.adjusted() // 4
    first_digit = int(abs(constant).scaleb(-4 * weight))
    result = exact
    for places in reversed(range(0, type_of(exact).scale, 4)):
        is_large = call("abs", dividend.copy()) >= number(f"{first_digit + 1}e{4 * weight + 16 - places}")
        shorter = rounded(exact.copy(), "round", max(places, kind.scale, type_of(divisor).scale))
        result = exp.case().when(is_large, stored_as(shorter, type_of(exact)), copy=False).else_(result, copy=False)
    return typed(own("decimal_quotient", dividend, divisor, result), type_of(exact))


def operand_type(left: Type, right: Type) -> Type:
    """The type to which an operator converts both operands. A real with any other number makes two doubles."""
    kind = common_type([left, right])
    return pg.FLOAT8 if kind.among(pg.FLOAT4) and left != right else kind


def _combine_decimals(operator: type[exp.Binary], left: exp.Expr, right: exp.Expr, shared: Type) -> exp.Expr | None:
    """Apply an operator to exact numbers. None if the result has more places than a DuckDB decimal."""
    first, second = type_of(left), type_of(right)
    if operator is exp.Div:
        return _decimal_quotient(left, right) or quotient(left, typed(_divisor(left, right), second))
    if operator is exp.Mod:
        return typed(_binary(operator, stored_as(left, shared), stored_as(right, shared)), shared)
    if operator is exp.Mul:
        whole_digits, scale = first.whole_digits + second.whole_digits, first.scale + second.scale
    else:
        whole_digits, scale = shared.whole_digits + 1, shared.scale
    if whole_digits + scale > MOST_DIGITS and scale > MOST_DIGITS - _DIGITS_IN_64_BITS:
        return None
    # DuckDB would keep a result in 64 bits if its operands are, and overflow.
    is_wide = whole_digits + scale > _DIGITS_IN_64_BITS
    left = stored_as(left, pg.decimal(MOST_DIGITS if is_wide else first.whole_digits, first.scale))
    right = stored_as(right, pg.decimal(second.whole_digits, second.scale))
    return cast(_binary(operator, left, right), pg.decimal(whole_digits, scale))


def _binary(operator: type[exp.Binary], left: exp.Expr, right: exp.Expr) -> exp.Expr:
    right = _divisor(left, right) if operator is exp.Mod else right
    return exp.Paren(this=operator(this=left, expression=right))


def _divisor(dividend: exp.Expr, divisor: exp.Expr) -> exp.Expr:
    """The divisor, made to fail if it is zero. DuckDB would give NULL or infinity."""
    return divisor if _nonzero_constant(divisor) else own("nonzero", dividend.copy(), divisor)


def _nonzero_constant(node: exp.Expr) -> Decimal | None:
    constant = node.this if isinstance(node, exp.Cast) else node
    found = re.fullmatch(r"-?[1-9]\d*\.?(\d*)", constant.name) if isinstance(constant, exp.Literal) else None
    is_unrounded = found and (not type_of(node).is_exact or len(found[1]) <= type_of(node).scale)
    return Decimal(constant.name) if is_unrounded else None


def _negate(node: exp.Neg) -> exp.Expr | None:
    kind = type_of(node.this)
    if kind.is_number and kind.stored.startswith("U"):
        kind = kind.plain() if kind.is_integer else pg.decimal(MOST_DIGITS, 0)
        return typed(exp.Neg(this=cast(node.this, kind)), kind)
    return None if kind == pg.UNKNOWN else typed(node, kind)


def _round(function: str, value: exp.Expr, places: exp.Expr | None = None) -> exp.Expr | None:
    """Translate `round` and its like. Without places an integer counts as a double, whose halves go to even."""
    value = adopt(value, pg.FLOAT8 if places is None else pg.NUMERIC)
    kind = type_of(value)
    if not kind.is_number or (kind.is_float and places is not None):
        return None
    if places is None and not kind.among(pg.NUMERIC):
        value = convert(value, pg.FLOAT8)
        return typed(call("round_even", value, 0) if function == "round" else call(function, value), pg.FLOAT8)
    places = exp.Literal.number(0) if places is None else adopt(places, pg.INT4)
    if (count := constant_integer(places)) is not None:
        return rounded(value, function, count)
    if not places.find(exp.Null):
        raise unsupported(f"The places of {function} must be a constant on this server.")
    return cast(exp.null(), pg.NUMERIC)


def _abs(value: exp.Expr) -> exp.Expr | None:
    return typed(call("abs", value), type_of(value)) if type_of(value).is_number else None


def _div(dividend: exp.Expr, divisor: exp.Expr) -> exp.Expr:
    return rounded(combine(exp.Div, convert(dividend, pg.NUMERIC), convert(divisor, pg.NUMERIC)), "trunc", 0)


OPERATORS: dict[type[exp.Expr], Rule] = {
    **dict.fromkeys([exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod], operate),
    exp.Literal: literal,
    exp.Neg: _negate,
    exp.Pow: lambda node: overloads.function("power", node.left, node.right),
    exp.Sqrt: lambda node: overloads.function("sqrt", node.this),
}
FUNCTIONS: dict[str, Rule] = {
    **{name: partial(_round, name) for name in ("round", "trunc", "floor", "ceil")},
    "abs": _abs,
    "ceiling": partial(_round, "ceil"),
    "div": _div,
    "mod": lambda left, right: operate(exp.Mod(this=left, expression=right)),
}
