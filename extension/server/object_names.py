"""Postgres's `reg` types are a number and a name at once. The number is what is stored."""

import re
from collections.abc import Iterable

from oddduck.server.dialect.scalars import parse_ident
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.sqlgen.literals import quoted

# The words that Postgres quotes as names: all its keywords but the unreserved ones.
_KEYWORDS = re.compile(
    "all|analy[sz]e|and|any|array|asc?|a?symmetric|authorization|between|(big|small)?int|integer|binary|bit|boolean|both"
    "|case|cast|n?char|character|check|coalesce|collat(e|ion)|column|concurrently|constraint|create|cross|dec|decimal"
    "|current_(catalog|date|role|schema|time|timestamp|user)|default|deferrable|desc|distinct|do|else|end|except|exists"
    "|extract|false|fetch|float|for|foreign|freeze|from|full|grant|greatest|group(ing)?|having|i?like|in|initially"
    "|inner|inout|intersect|interval|into|is|isnull|join|lateral|leading|least|left|limit|(local)?time(stamp)?|national"
    "|natural|none|normalize|not|notnull|null|nullif|numeric|offset|on|only|or|order|out|outer|overlaps|overlay|placing"
    "|position|precision|primary|real|references|returning|right|row|select|session_user|setof|similar|some|substring"
    "|table(sample)?|then|to|trailing|treat|trim|true|union|unique|user|using|values|varchar|variadic|verbose|when"
    "|where|window|with"
)


class ObjectNames:
    def __init__(self, objects: Iterable[tuple[str, str, str, int]]) -> None:
        """Takes the kind, schema, name and number of each."""
        self._ids: dict[tuple[str, str, str], int] = {}
        self._names = {0: "-"}
        for kind, schema, name, oid in objects:
            self._ids[kind, folded(schema), folded(name)] = oid
            parts = [name] if schema in ("public", "pg_catalog") else [schema, name]
            self._names.setdefault(oid, name if kind == "regtype" else ".".join(map(quote_ident, parts)))

    def object_id(self, kind: str, text: str, search_path: list[str]) -> int | None:
        if text.isdecimal():
            return int(text)
        is_phrase = kind == "regtype" and '"' not in text  # such as `double precision[]`
        *schemas, name = text.split(".") if is_phrase else parse_ident(text)
        keys = [(kind, folded(schema), folded(name)) for schema in schemas[-1:] or ["pg_catalog", *search_path]]
        return next((self._ids[key] for key in keys if key in self._ids), None)

    def object_name(self, oid: int) -> str:
        return self._names.get(oid, str(oid))


def quote_ident(name: str) -> str:
    is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", name) and not _KEYWORDS.fullmatch(name)
    return name if is_plain else quoted(name)
