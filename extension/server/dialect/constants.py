"""Reads the constants among a call's arguments."""

from sqlglot import exp

from oddduck.server.dialect.nodes import type_of
from oddduck.server.errors import unsupported


def constant_text(node: exp.Expr) -> str | None:
    """The text of a string constant, also under the casts that drivers add. None for anything else."""
    while isinstance(node, exp.Paren) or (isinstance(node, exp.Cast) and node.to.is_type("text", "varchar")):
        node = node.this
    return node.name if node.is_string else None


def is_awaited(node: exp.Expr) -> bool:
    """Whether it holds a parameter whose value has not come yet."""
    return any(each.meta.get("is_awaited") for each in node.find_all(exp.Null))


def required_text(node: exp.Expr, what: str, example: str = "") -> str:
    """The text of what must be a constant. `example` stands in for an awaited parameter."""
    if is_awaited(node):
        return example
    text = constant_text(node)
    if text is None:
        raise unsupported(f"{what} must be a constant string on this server.")
    return text


def constant_integer(node: exp.Expr) -> int | None:
    while isinstance(node, exp.Paren) or (isinstance(node, exp.Cast) and type_of(node).is_integer):
        node = node.this
    if isinstance(node, exp.Neg):
        positive = constant_integer(node.this)
        return None if positive is None else -positive
    return int(node.name) if isinstance(node, exp.Literal) and node.name.removeprefix("-").isdecimal() else None
