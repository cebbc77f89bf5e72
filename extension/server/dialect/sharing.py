"""Keeps a nested expression from growing exponentially.

Macros and rules repeat their operands. An operand that has grown large is computed once, and passed to a lambda.
"""

from collections.abc import Callable

from sqlglot import exp

from oddduck.server.dialect.nodes import OWN, call, is_own, type_of, typed
from oddduck.server.errors import past_limit

_REPEATS = 6  # about how often a macro uses an argument
_LARGE = 2_000  # nodes. A lambda is slow, and everyday expressions stay below this.
_MOST_NODES = 5_000_000


def with_shared_operands(node: exp.Expr, translate: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
    """Translate a node that needs all its operands, and gives one value."""
    large = [each for each in node.iter_expressions() if "type" in each.meta and size(each) > _LARGE]
    fields = []
    for number, operand in enumerate(large):
        name = f"operand{number}"
        operand.replace(typed(exp.column(name, "shared"), type_of(operand)))
        fields.append(exp.PropertyEQ(this=exp.to_identifier(name), expression=operand))
    result = translate(node)
    if not large:
        return result
    function = exp.Lambda(this=result, expressions=[exp.to_identifier("shared")])
    results = call("list_transform", exp.Array(expressions=[exp.Struct(expressions=fields)]), function)
    return typed(call("list_extract", results, 1), type_of(result))


def size(node: exp.Expr) -> int:
    """About how many nodes it has once DuckDB has expanded its macros."""
    if "size" not in node.meta:
        is_macro = isinstance(node, exp.Anonymous) and node.name.startswith(OWN) and not is_own(node, "quotient")
        repeats = node.meta.get("repeats") or (_REPEATS if is_macro else 1)
        node.meta["size"] = 1 + repeats * sum(map(size, node.iter_expressions()))
    if node.meta["size"] > _MOST_NODES:
        raise past_limit("The statement is nested too deeply.")
    return node.meta["size"]
