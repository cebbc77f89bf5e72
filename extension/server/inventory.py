"""What the served file holds, and which of it clients may use.

A stored view, macro or generated column is SQL like a client's, and passes the same guard. One
that fails is withheld, with everything that is built on it.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import duckdb

from oddduck.server.errors import PgError, refusal
from oddduck.server.guard import Path, Uses, check_unreserved, examine
from oddduck.udfs.columns.selection import RESERVED_PREFIX, folded
from oddduck.udfs.errors import OddduckError

_HARMLESS_TABLE_FUNCTIONS = {"generate_series", "json_each", "json_tree", "pg_get_keywords", "range", "unnest"}
# DuckDB 2 gives `year` the same stability as `now`, so its own labels cannot single these out.
_READS_CLOCK_OR_SESSION = re.compile(
    r"current_.*|get_current_.*|now|today|age|ago|transaction_timestamp|txid_current|pg_.*_time"
)
_VIEW_HEAD = re.compile(r'^CREATE (?:"[^"]*"|[^"])*? AS ')


@dataclass(frozen=True)
class Relation:
    schema: str
    name: str
    is_view: bool

    @property
    def served_schema(self) -> str:
        return "public" if self.schema == "main" else self.schema


@dataclass(frozen=True)
class Reach:
    """What a piece of SQL comes to, through all the views and macros that it names."""

    calls_oddduck: bool
    is_volatile: bool


Stored = Relation | str  # a macro goes by its bare name, so that no qualifier can dodge its check


class Inventory:
    def __init__(self, cursor: duckdb.DuckDBPyConnection, database: str) -> None:
        self.database = database
        self.relations: dict[tuple[str, str], Relation] = {}
        self.withheld: dict[str, str] = {}  # the reason, by name
        self.functions: dict[str, list[str]] = {}  # oddduck's own, with their parameters
        self.macros: set[str] = set()
        self.table_functions: set[str] = set()  # all that there are, harmless or not
        self._volatile: set[str] = set()
        self._built_in: set[str] = set()
        self._table_macros: set[str] = set()
        self._definitions: dict[Stored, list[str]] = defaultdict(list)
        self._read_functions(cursor)
        self._read_relations(cursor)
        self._uses: dict[Stored, list[Uses]] = {}
        self._faults: dict[Stored, str] = {}
        self._vet(cursor)

    def resolve(self, path: Path) -> Relation | None:
        """The stored table or view that a client's or DuckDB's name means."""
        *qualifiers, name = path
        if qualifiers[:1] == [folded(self.database)] and (qualifiers[0], name) not in self.relations:
            qualifiers.pop(0)
        if qualifiers == ["public"]:
            return self.relations.get(("public", name)) or self.relations.get(("main", name))
        if not qualifiers:
            return self.relations.get(("main", name)) or self.relations.get(("public", name))
        is_here = qualifiers[:-1] in ([], [folded(self.database)])
        return self.relations.get((qualifiers[-1], name)) if is_here else None

    def served(self) -> list[Relation]:
        return [each for each in self.relations.values() if each not in self._faults]

    def check(self, uses: Uses, also_readable: Collection[Path] = ()) -> Reach:
        """Raise unless clients may use everything that is named."""
        for path in sorted(uses.relations):
            if path not in also_readable and not self.resolve(path):
                raise PgError("42P01", f'relation "{".".join(path)}" does not exist')
        return self._follow([uses], client_uses=uses)

    def _follow(self, waiting: list[Uses], client_uses: Uses | None = None) -> Reach:
        seen: set[Stored] = set()
        calls_oddduck = is_volatile = False
        while waiting:
            uses = waiting.pop()
            allowed = _HARMLESS_TABLE_FUNCTIONS | self.functions.keys() | self._table_macros
            if others := uses.table_functions - allowed:
                raise refusal(f"The table function {min(others)} is not available on this server.")
            for name in uses.maybe_ctes:  # out of the CTE's scope, these would mean a file or DuckDB's view
                if "." in name or name in self._system_views:
                    raise refusal(f"A CTE cannot be named {name} on this server.")
            calls_oddduck |= bool(uses.table_functions & self.functions.keys())
            is_volatile |= uses.is_volatile or bool(uses.functions & self._volatile)
            paths = uses.relations | {(name,) for name in uses.maybe_ctes}
            named: set[Stored] = set(filter(None, map(self.resolve, paths)))
            if uses is not client_uses:  # a view looks in its own schema first, so any namesake may be meant
                named.update(each for path in paths if len(path) == 1 for each in self._namesakes.get(path[0], ()))
            for stored in (named | uses.functions) - seen:
                if stored in self._faults:
                    raise refusal(f"{_label(stored)} is not served. {self._faults[stored]}")
                seen.add(stored)
                waiting += self._uses.get(stored, [])
        return Reach(calls_oddduck, is_volatile)

    def _read_functions(self, cursor: duckdb.DuckDBPyConnection) -> None:
        for database, name, kind, parameters, body, stability in cursor.execute(
            "SELECT database_name, function_name, function_type, parameters, macro_definition, "
            "stability FROM system.main.duckdb_functions()"
        ).fetchall():
            name = folded(name)
            self.table_functions.update([name] * kind.startswith("table"))
            if database == self.database:
                self._definitions[name].append(body if kind == "table_macro" else f"SELECT {body}")
                self.macros.add(name)
                self._table_macros.update([name] * (kind == "table_macro"))
                continue
            self._built_in.add(name)
            if database == "temp" and kind == "table_macro" and not name.startswith(RESERVED_PREFIX):
                self.functions[name] = parameters
            if (stability == "VOLATILE" and name != "error") or _READS_CLOCK_OR_SESSION.fullmatch(name):
                self._volatile.add(name)
        # A stored macro lends its name no trust: a qualifier would reach the built-in function.
        self._table_macros -= self._built_in

    def _read_relations(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._namesakes: dict[str, list[Relation]] = defaultdict(list)
        for schema, name, view_sql, expressions in cursor.execute(
            """
            SELECT schema_name, view_name, sql, [] FROM system.main.duckdb_views() WHERE database_name = $1
            UNION ALL
            SELECT t.schema_name, t.table_name, NULL, list(column_default) FILTER (
                contains(t.sql, ' GENERATED ALWAYS AS') AND column_default NOT LIKE 'nextval(''%'')')
            FROM system.main.duckdb_tables() t
            JOIN system.main.duckdb_columns() USING (database_name, table_oid)
            WHERE database_name = $1 GROUP BY ALL ORDER BY 1, 2
            """,
            [self.database],
        ).fetchall():
            relation = Relation(schema, name, view_sql is not None)
            self.relations[folded(schema), folded(name)] = relation
            self._namesakes[folded(name)].append(relation)
            self._definitions[relation] = [f"SELECT {each}" for each in expressions or []]
            if view_sql is not None:
                self._definitions[relation].append(_VIEW_HEAD.sub("", view_sql, count=1))
        internal = cursor.execute(
            "SELECT view_name FROM system.main.duckdb_views() WHERE internal AND schema_name != 'information_schema'"
        )
        self._system_views = {name for (name,) in internal.fetchall()} - self._namesakes.keys()

    def _vet(self, cursor: duckdb.DuckDBPyConnection) -> None:
        for stored, definitions in self._definitions.items():
            try:
                check_unreserved(_label(stored))
                in_macro = isinstance(stored, str)
                self._uses[stored] = [examine(cursor, sql, self.functions, in_macro) for sql in definitions]
                for path in (path for uses in self._uses[stored] for path in uses.relations):
                    if not self.resolve(path) and (len(path) > 1 or path[0] not in self._namesakes):
                        raise refusal(f"It reads {'.'.join(path)}, which is no table or view of this file.")
            except PgError as error:
                self._faults[stored] = error.message
        for stored, own_uses in self._uses.items():
            try:
                self._follow(list(own_uses))
            except PgError as error:
                self._faults.setdefault(stored, error.message)
        for stored, why in self._faults.items():
            if stored in self._built_in:  # DuckDB and oddduck would call it without any client naming it
                raise OddduckError(f"The stored macro {stored} hides a built-in function. {why} Drop it.")
            self.withheld[_label(stored)] = why


def _label(stored: Stored) -> str:
    return f"{stored}()" if isinstance(stored, str) else f"{stored.served_schema}.{stored.name}"
