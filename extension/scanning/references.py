"""Finds a store's foreign keys, declared or plain from names and values, and the rows that break them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from oddduck.connection.macros import is_selected
from oddduck.connection.workspace import Workspace, cause
from oddduck.files.loaded import Loaded
from oddduck.files.store import Declared, ForeignKey, Store
from oddduck.scanning.key_names import FOR_A_HINT, Candidate, candidates_by_name, key_of
from oddduck.udfs.columns.column import Kind, kind_of
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string

_NEARLY_UNIQUE = 0.9  # distinct values for each row of a key; a few copies of rows make it no less a key
# Where no name hints at a key, its values must be text, and so many must match that chance is ruled out.
_FEWEST_MATCHES = 20
_LONGEST_LOOKUP = 100_000  # rows of such a parent, since the keys of all are read
_ROWS_TRIED = 10_000  # of the child, to choose among them


class Orphans(NamedTuple):
    """The rows that break one foreign key."""

    key: ForeignKey
    rule: str
    rows: str  # a table of each one's `place` in the source, from 1, and its key's values as `texts`
    are_texts: Sequence[bool]  # for each of the key's columns
    unmatched: int  # their number
    matched: int  # the other rows that have a value in the key
    repeats: bool  # the child's values do

    @property
    def share(self) -> float:
        """Of the rows with a value, those that have a match."""
        return self.matched / (self.matched + self.unmatched or 1)


class Unchecked(NamedTuple):
    key: ForeignKey
    why: str


class References:
    """The keys between one store's tables."""

    def __init__(self, space: Workspace, store: Store) -> None:
        self._space, self.store = space, store
        self._guessed_parent = cache(partial(store.stored, space))  # many children may have the same candidate

    def broken(
        self, space: Workspace, table: str, loaded: Loaded, parameters: Mapping[str, Any]
    ) -> list[Orphans | Unchecked]:
        """The orphans of each key that `columns` and `exclude` leave in, or why they could not be looked for."""
        try:
            catalog = self.store.catalog
        except OddduckError as error:  # other servers speak PostgreSQL's protocol without its whole catalog
            space.notes.append(f"Foreign keys are not checked. {error}")
            return []
        if (child := catalog.get(table)) is None:
            return []
        usable = {name for name in space.types(loaded.table) if is_selected(name, parameters)}
        declared = [key for key in dict.fromkeys(child.foreign_keys) if set(key.columns) <= usable]
        found: list[Orphans | Unchecked] = []
        for key in [*declared, *self._undeclared(space, child, loaded, usable)]:
            try:
                if key.parent not in catalog or not set(key.parent_columns) <= set(catalog[key.parent].columns):
                    raise OddduckError(f"its key in {key.parent} is missing or cannot be read")
                # It is read after the child, since a live database may gain parents meanwhile.
                parent = self.store.stored(space, key.parent, key.parent_columns)
                orphans = self._joined(space, child, loaded, key, parent)
                found += [orphans] if orphans.unmatched else []
            except OddduckError as error:
                found.append(Unchecked(key, cause(error)))
        return found

    def _undeclared(self, space: Workspace, child: Declared, loaded: Loaded, usable: set[str]) -> Iterator[ForeignKey]:
        """For each column that plainly refers to some table and has orphans, the key that fits it best."""
        free = usable.difference(*(key.columns for key in child.foreign_keys))
        texts = [name for name, each in space.types(loaded.table).items() if name in free and each == "VARCHAR"]
        others = {name: each for name, each in self.store.catalog.items() if each is not child}
        parents = {name: each for name, each in others.items() if each.schema == child.schema}
        rivals: dict[tuple[str, ...], dict[Candidate, Orphans]] = defaultdict(dict)
        for each in (*candidates_by_name(child, parents, texts), *self._by_values(loaded, parents, texts)):
            with suppress(OddduckError):  # a guess at a table that cannot be read
                if set(each.key.columns) <= free and (orphans := self._if_plain(space, child, loaded, each)):
                    rivals[each.key.columns][each] = orphans
        for joins in rivals.values():
            # The table that the name calls for goes first: another may be made from the child, and match it whole.
            named = [orphans for each, orphans in joins.items() if not each.must_repeat]
            if (best := max(named or joins.values(), key=lambda orphans: orphans.share)).unmatched:
                yield best.key

    def _if_plain(self, space: Workspace, child: Declared, loaded: Loaded, candidate: Candidate) -> Orphans | None:
        """The candidate's orphans, if the values bear out that it is a key."""
        key = candidate.key
        parent = self._guessed_parent(key.parent, key.parent_columns)
        orphans = self._joined(space, child, loaded, key, parent)
        if orphans.share < candidate.least_share or (candidate.must_repeat and not orphans.repeats):
            return None
        _, repeats = _count(space, parent, key.parent_columns, "true")
        return None if repeats else orphans

    def _by_values(self, loaded: Loaded, parents: Mapping[str, Declared], texts: list[str]) -> Iterator[Candidate]:
        """The keys of small tables that hold most of the values of a column of text, whatever its name."""
        for column in texts if parents and self._lookups else ():
            some = f"SELECT {quoted(column)}::VARCHAR AS value FROM {self.store.as_stored(loaded)} LIMIT {_ROWS_TRIED}"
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
        for table, declared in self.store.catalog.items():
            name, *others = key_of(declared)
            if others or declared.is_view or name not in declared.texts:
                continue
            with suppress(OddduckError):
                keys = self.store.stored(self._space, table, [name], _LONGEST_LOOKUP + 1)
                if self._space.value(f"SELECT count(*) FROM {keys}") <= _LONGEST_LOOKUP:
                    parts.append(
                        f"SELECT {string(table)} AS parent, {string(name)} AS name, #1::TEXT AS value FROM {keys}"
                    )
        return self._space.table(" UNION ".join(parts)) if parts else None

    def _joined(self, space: Workspace, child: Declared, loaded: Loaded, key: ForeignKey, parent: str) -> Orphans:
        """The orphans of a key, given a table of its parent's columns."""
        source, own = self.store.as_stored(loaded), quoted(child.name)
        alias = "referenced" if child.name.lower() == "parent" else "parent"
        types, parent_types = space.types(source), space.types(parent).values()
        tests, equalities = [], []
        for name, parent_name, parent_type in zip(key.columns, key.parent_columns, parent_types, strict=True):
            sides = f"{alias}.{quoted(parent_name)}", f"{own}.{quoted(name)}"
            form = _common_form(parent_type, types[name], parent_name in key.caseless)
            equalities.append(" = ".join(map(form.format, sides)))
            # A NULL refers to nothing. Nor does empty text, unless the key is declared.
            may_be_empty = types[name] == "VARCHAR" and not key.is_declared
            tests.append(f"CAST({sides[1]} AS TEXT) <> ''" if may_be_empty else f"{sides[1]} IS NOT NULL")
        is_filled = " AND ".join(tests)

        def rule(parents: str) -> str:
            return f"{is_filled} AND NOT EXISTS (SELECT 1 FROM {parents} AS {alias} WHERE {' AND '.join(equalities)})"

        numbered = f"(SELECT *, row_number() OVER () AS __oddduck_place FROM {source}) AS {own}"
        texts = ", ".join(f"{quoted(name)}::VARCHAR" for name in key.columns)
        rows = space.table(f"SELECT __oddduck_place AS place, [{texts}] AS texts FROM {numbered} WHERE {rule(parent)}")
        unmatched = space.value(f"SELECT count(*) FROM {rows}")
        filled, repeats = _count(space, f"{source} AS {own}", key.columns, is_filled)
        schema, name = self.store.tables[key.parent]
        named = quoted(name) if key.parent == name else f"{quoted(schema)}.{quoted(name)}"
        are_texts = [kind_of(types[name]) is Kind.TEXT for name in key.columns]
        return Orphans(key, rule(named), rows, are_texts, unmatched, filled - unmatched, repeats)


def _count(space: Workspace, source: str, columns: Sequence[str], condition: str) -> tuple[int, bool]:
    """The rows that meet a condition, and whether more than a few of them repeat their values."""
    values = f"row({', '.join(map(quoted, columns))})"
    [(rows, distinct)] = space.rows(f"SELECT count(*), count(DISTINCT {values}) FROM {source} WHERE {condition}")
    return rows, distinct < _NEARLY_UNIQUE * rows


def _common_form(parent_type: str, child_type: str, is_caseless: bool) -> str:
    """SQL to put around values of these types, so that they can be compared."""
    are_numbers = [kind_of(each) in (Kind.INTEGER, Kind.NUMBER) for each in (parent_type, child_type)]
    if parent_type != child_type and not all(are_numbers):
        return "TRY_CAST({} AS DECIMAL(38, 9))" if any(are_numbers) else "TRY_CAST({} AS TEXT)"
    return "lower({})" if is_caseless and parent_type == "VARCHAR" else "{}"
