"""Decides whether one piece of DuckDB SQL only reads, and lists what it names.

The judgement rests on DuckDB's own parse of the very text that would run, so no second parser can
be led to see something else. What is not known to be harmless is refused.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import duckdb

from oddduck.server.errors import PgError, not_reading, refusal
from oddduck.udfs.columns.selection import RESERVED_PREFIX, folded
from oddduck.udfs.old_duckdb import NAME_PART

Path = tuple[str, ...]  # a name with its qualifiers, folded
Signatures = Mapping[str, list[str]]  # the parameters of each of oddduck's functions
Node = dict[str, Any]

_QUERIES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_SOURCES = {"BASE_TABLE", "TABLE_FUNCTION", "SUBQUERY", "JOIN", "PIVOT", "EXPRESSION_LIST", "EMPTY"}
_ACTING_SCALARS = {"json_serialize_plan", "nextval", "setseed", "setval", "write_log"}
_CLOCK_KEYWORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}


@dataclass
class Uses:
    relations: set[Path] = field(default_factory=set)  # without the piece's own CTEs
    maybe_ctes: set[str] = field(default_factory=set)  # names that a CTE in reach also has
    functions: set[str] = field(default_factory=set)
    table_functions: set[str] = field(default_factory=set)
    is_volatile: bool = False


def examine(cursor: duckdb.DuckDBPyConnection, sql: str, ours: Signatures, in_macro: bool = False) -> Uses:
    """What `sql` names. Raises unless it is a single query that does nothing but read."""
    parsed = json.loads(cursor.execute("SELECT system.main.json_serialize_sql(?)", [sql]).fetchall()[0][0])
    if parsed["error"] and parsed["error_type"] == "parser":
        raise PgError("42601", parsed["error_message"])
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise not_reading()
    uses = Uses()
    for node, ctes in _nodes(parsed):
        for path in _note(node, uses, ours, in_macro):
            if len(path) == 1 and path[0] in ctes:
                uses.maybe_ctes.add(path[0])
            else:
                uses.relations.add(path)
    if acting := uses.functions & _ACTING_SCALARS:
        raise refusal(f"The function {min(acting)} is not available on this server.")
    return uses


def check_unreserved(name: str) -> None:
    if RESERVED_PREFIX in folded(name):
        raise refusal(f"Names that contain {RESERVED_PREFIX} are reserved.")


def split_name(text: str) -> list[str]:
    """The parts of a table's name as given to a function, such as 'sales."Q1 orders"'."""
    if not re.fullmatch(rf"(?:{NAME_PART})(?:\.(?:{NAME_PART}))*", text):
        raise PgError("42602", f"'{text}' is not the name of a table, view or CTE.")
    return [part.removeprefix('"').removesuffix('"').replace('""', '"') for part in re.findall(NAME_PART, text)]


def names_a_table(parameters: list[str], position: int, name: str | None) -> bool:
    """Whether an argument, passed by position or else by name, is one that a function reads rows from."""
    parameter = folded(name) if name else parameters[min(position, len(parameters) - 1)]
    return parameter in (parameters[0], "model", "old")


def _nodes(parsed: Node) -> Iterator[tuple[Node, frozenset[str]]]:
    """Every node but the constants, with the names of the CTEs around it."""
    waiting: list[tuple[Any, frozenset[str]]] = [(parsed, frozenset())]
    while waiting:
        item, ctes = waiting.pop()
        if isinstance(item, str):
            check_unreserved(item)
        if isinstance(item, list):
            waiting += [(each, ctes) for each in item]
        elif isinstance(item, dict) and item.get("class") == "CONSTANT":
            waiting.append((item["alias"], ctes))
        elif isinstance(item, dict):
            if "cte_map" in item:
                ctes |= {folded(entry["key"]) for entry in item["cte_map"]["map"]}
            yield item, ctes
            waiting += [(each, ctes) for each in item.values() if each]


def _note(node: Node, uses: Uses, ours: Signatures, in_macro: bool) -> list[Path]:
    """Record a node's functions, and return the relations that it reads."""
    if "function_name" in node:
        uses.functions.add(folded(node["function_name"]))
    if node.get("class") == "COLUMN_REF" and folded(node["column_names"][-1]) in _CLOCK_KEYWORDS:
        uses.is_volatile = True
    if "cte_map" not in node and "sample" not in node:
        return []
    if node["type"] not in (_QUERIES if "cte_map" in node else _SOURCES):
        raise not_reading()
    uses.is_volatile |= bool(node.get("sample"))
    if node["type"] == "BASE_TABLE":
        parts = node["catalog_name"], node["schema_name"], node["table_name"]
        path = node["qualified_name"]["path"] if "qualified_name" in node else filter(None, parts)
        return [tuple(folded(part) for part in path)]
    if node["type"] != "TABLE_FUNCTION":
        return []
    name = folded(node["function"]["function_name"])
    uses.table_functions.add(name)
    if name not in ours:
        return []
    # DuckDB 2 wraps each argument, where 1.5 lists them bare.
    arguments = node["function"].get("arguments") or node["function"].get("children", [])
    tables = [
        each.get("expression", each)
        for position, each in enumerate(arguments)
        if names_a_table(ours[name], position, each.get("name") or each.get("alias"))
    ]
    return [_table_argument(name, each, in_macro) for each in tables if not _is_null(each)]


def _is_null(argument: Node) -> bool:
    """Whether the argument is NULL, as in `model => NULL`, and so names no table."""
    if argument["class"] != "CONSTANT":
        return False
    return argument["literal"].get("kind") == "NULL_LITERAL" if "literal" in argument else argument["value"]["is_null"]


def _table_argument(function: str, argument: Node, in_macro: bool) -> Path:
    if argument["class"] == "COLUMN_REF" and not in_macro:  # in a macro it could stand for anything
        return tuple(folded(part) for part in argument["column_names"])
    if argument["class"] == "CONSTANT":
        text = argument["literal"].get("text") if "literal" in argument else argument["value"].get("value")
        if isinstance(text, str) and text:
            return tuple(split_name(folded(text)))
    raise refusal(f"On this server {function} takes a table's name as a plain string, such as 'sales'.")
