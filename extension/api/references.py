"""Finds a database's foreign keys, declared or plain from names and values, and the rows that break them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from oddduck.api.key_names import FOR_A_HINT, Candidate, candidates_by_name, key_of
from oddduck.api.orphans import Orphans, Unchecked
from oddduck.connection.workspace import Workspace, cause
from oddduck.files.catalog import Database, Declared, ForeignKey
from oddduck.files.file import File
from oddduck.files.loaded import Loaded
from oddduck.files.reading import chosen_table
from oddduck.udfs.columns.column import Kind, kind_of
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.dialects import DUCKDB
from oddduck.udfs.sqlgen.literals import quoted, string

_NEARLY_UNIQUE = 0.9  # distinct values for each row of a key; a few copies of rows make it no less a key
# Where no name hints at a key, its values must be text, and so many must match that chance is ruled out.
_FEWEST_MATCHES = 20
_LONGEST_LOOKUP = 100_000  # rows of such a parent, since the keys of all are read
_ROWS_TRIED = 10_000  # of the child, to choose among them
_PLACE = "__oddduck_place"


class _Join(NamedTuple):
    orphans: Orphans
    rows: int  # of orphans
    repeats: bool  # the child's values do

    @property
    def share(self) -> float:
        """Of the rows with a value, those that have a match."""
        return 1 - self.rows / self.orphans.filled if self.orphans.filled else 0.0


class References:
    """The keys between one database's tables. What is read of a parent is kept for its other children."""

    def __init__(self, space: Workspace, database: Database) -> None:
        self._space, self._database = space, database
        self._parents: dict[tuple[str, tuple[str, ...]], str] = {}

    def broken(self, space: Workspace, file: File, loaded: Loaded, usable: list[str]) -> list[Orphans | Unchecked]:
        """The orphans of each key of a table among its `usable` columns, or why they could not be looked for."""
        try:
            catalog = self._catalog
        except OddduckError as error:  # other servers speak PostgreSQL's protocol without its whole catalog
            space.notes.append(f"Foreign keys are not checked. {error}")
            return []
        child = catalog.get(str(file.table)) or catalog.get(chosen_table(self._database.tables(), file))
        if child is None:
            return []
        found: list[Orphans | Unchecked] = []
        source = loaded.written or loaded.table
        for key in [*dict.fromkeys(child.foreign_keys), *self._undeclared(space, child, loaded, usable)]:
            if not set(key.columns) <= set(usable):
                continue
            try:
                was_read = (key.parent, key.parent_columns) in self._parents
                join = self._joined(space, child, source, key)
                if join.rows and was_read:  # a live database may have gained parents since
                    del self._parents[key.parent, key.parent_columns]
                    join = self._joined(space, child, source, key)
                found += [join.orphans] if join.rows else []
            except OddduckError as error:
                found.append(Unchecked(key, cause(error)))
        return found

    @cached_property
    def _catalog(self) -> dict[str, Declared]:
        return self._database.catalog()

    def _undeclared(self, space: Workspace, child: Declared, loaded: Loaded, usable: list[str]) -> Iterator[ForeignKey]:
        """For each column that plainly refers to some table and has orphans, the key that fits it best."""
        declared = {column for key in child.foreign_keys for column in key.columns}
        free = [name for name in usable if name not in declared]
        texts = [name for name, each in space.types(loaded.table).items() if name in free and each == "VARCHAR"]
        parents = {name: each for name, each in self._catalog.items() if each.schema == child.schema and each != child}
        source = loaded.written or loaded.table
        rivals = defaultdict(list)
        for each in (*candidates_by_name(child, parents, texts), *self._by_values(source, parents, texts)):
            if set(each.key.columns) <= set(free):
                rivals[each.key.columns].append(each)
        for candidates in rivals.values():
            joins = {each: join for each in candidates if (join := self._if_plain(space, child, source, each))}
            # The table that the name calls for goes first: another may be made from the child, and match it whole.
            named = [join for each, join in joins.items() if not each.must_repeat]
            best = max(named or joins.values(), key=lambda join: join.share, default=None)
            if best and best.rows:
                yield best.orphans.key

    def _if_plain(self, space: Workspace, child: Declared, source: str, candidate: Candidate) -> _Join | None:
        """The join, if the values bear out that the candidate is a key."""
        try:
            join = self._joined(space, child, source, candidate.key)
        except OddduckError:  # a guess at a table that cannot be read
            return None
        if join.share < candidate.least_share or (candidate.must_repeat and not join.repeats):
            return None
        rows, distinct = _counts(space, self._parent(candidate.key), candidate.key.parent_columns, "true")
        return join if distinct >= _NEARLY_UNIQUE * rows else None

    def _by_values(self, source: str, parents: Mapping[str, Declared], texts: list[str]) -> Iterator[Candidate]:
        """The keys of small tables that hold most of the values of a column of text, whatever its name."""
        for column in texts if parents and self._lookups else ():
            some = f"SELECT {quoted(column)}::VARCHAR AS value FROM {source} LIMIT {_ROWS_TRIED}"
            found = self._space.rows(
                f"""WITH tried AS (SELECT DISTINCT value FROM ({some}) WHERE value != '')
                SELECT parent, name FROM {self._lookups} JOIN tried USING (value) GROUP BY ALL
                HAVING count(DISTINCT value) >= greatest({_FEWEST_MATCHES}, {FOR_A_HINT} * (SELECT count(*) FROM tried))
                ORDER BY ALL ASC"""
            )
            keys = (ForeignKey((column,), parent, (name,), is_declared=False) for parent, name in found)
            yield from (Candidate(key, FOR_A_HINT, must_repeat=True) for key in keys if key.parent in parents)

    @cached_property
    def _lookups(self) -> str | None:
        """A table of the values of all small tables' keys of text, each with its table and column."""
        parts = []
        for table, declared in self._catalog.items():
            name, *others = key_of(declared)
            if others or name not in declared.texts:
                continue
            try:
                keys = self._database.stored(table, [name], _LONGEST_LOOKUP + 1)
            except OddduckError:
                continue
            if self._space.value(f"SELECT count(*) FROM {keys}") <= _LONGEST_LOOKUP:
                parts.append(
                    f"SELECT {string(table)} AS parent, {string(name)} AS name, #1::VARCHAR AS value FROM {keys}"
                )
        return self._space.table(" UNION ".join(parts)) if parts else None

    def _parent(self, key: ForeignKey) -> str:
        name = key.parent, key.parent_columns
        if name not in self._parents:
            if key.parent not in self._catalog or not set(key.parent_columns) <= set(self._catalog[key.parent].columns):
                raise OddduckError(f"its key in {key.parent} is missing or cannot be read")
            self._parents[name] = self._database.stored(*name)
        return self._parents[name]

    def _joined(self, space: Workspace, child: Declared, source: str, key: ForeignKey) -> _Join:
        parent = self._parent(key)
        types, parent_types = space.types(source), list(space.types(parent).values())
        filled = list(_is_filled(child.name, key, types))

        def rule(parents: exp.Table) -> str:
            unmatched = exp.not_(exp.Exists(this=_matches(child.name, parents, key, types, parent_types)))
            return exp.and_(*filled, unmatched).sql(DUCKDB)

        columns = ", ".join(map(quoted, key.columns))
        numbered = f"(SELECT {columns}, row_number() OVER () AS {_PLACE} FROM {source}) AS {quoted(child.name)}"
        orphans = space.table(
            f"""SELECT {_PLACE} AS place, [{", ".join(f"{quoted(each)}::VARCHAR" for each in key.columns)}] AS texts
            FROM {numbered} WHERE {rule(exp.table_(parent))}"""
        )
        rows, distinct = _counts(space, numbered, key.columns, exp.and_(*filled).sql(DUCKDB))
        declared = self._catalog[key.parent]
        named = exp.table_(declared.name, db=None if key.parent == declared.name else declared.schema, quoted=True)
        are_texts = [kind_of(types[each]) is Kind.TEXT for each in key.columns]
        found = Orphans(key, orphans, are_texts, rows, rule(named))
        return _Join(found, space.value(f"SELECT count(*) FROM {orphans}"), distinct < _NEARLY_UNIQUE * rows)


def _counts(space: Workspace, source: str, columns: Sequence[str], condition: str) -> tuple[int, int]:
    """The rows that meet a condition, and their distinct values."""
    values = f"row({', '.join(map(quoted, columns))})"
    rows, distinct = space.rows(f"SELECT count(*), count(DISTINCT {values}) FROM {source} WHERE {condition}")[0]
    return rows, distinct


def _is_filled(child: str, key: ForeignKey, types: Mapping[str, str]) -> Iterator[exp.Expr]:
    """A row with a NULL in its key refers to nothing. Nor does one with empty text, unless the key is declared."""
    for name in key.columns:
        column = exp.column(name, child, quoted=True)
        yield column.neq("") if types[name] == "VARCHAR" and not key.is_declared else column.is_(exp.null()).not_()


def _matches(
    child: str, parents: exp.Table, key: ForeignKey, types: Mapping[str, str], parent_types: Sequence[str]
) -> exp.Select:
    """The query for a child row's parents."""
    alias = "referenced" if child.lower() == "parent" else "parent"
    equalities = []
    for name, parent_name, parent_type in zip(key.columns, key.parent_columns, parent_types, strict=True):
        sides: list[exp.Expr] = [exp.column(parent_name, alias, quoted=True), exp.column(name, child, quoted=True)]
        are_numbers = [kind_of(each) in (Kind.INTEGER, Kind.NUMBER) for each in (parent_type, types[name])]
        if parent_type != types[name] and not all(are_numbers):
            common = exp.DataType.build("DECIMAL(38, 9)" if any(are_numbers) else "TEXT")
            sides = [exp.TryCast(this=each, to=common.copy()) for each in sides]
        elif parent_name in key.caseless and parent_type == "VARCHAR":
            sides = [exp.Lower(this=each) for each in sides]
        equalities.append(sides[0].eq(sides[1]))
    return exp.select("1").from_(exp.alias_(parents, alias, table=True)).where(*equalities)
