"""What workbooks and databases have in common: tables, with columns and keys."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from oddduck.connection.workspace import Workspace
from oddduck.files.file import File, option
from oddduck.files.loaded import Loaded
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.errors import OddduckError, listed, suggestion
from oddduck.udfs.sqlgen.literals import quoted

ALL_ROWS = 2**63 - 1  # as a LIMIT
Rows = Iterable[Sequence[Any]]


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: str  # named as in `Store.tables`
    parent_columns: tuple[str, ...]
    caseless: tuple[str, ...] = ()  # the parent's columns in which 'a' equals 'A'
    is_declared: bool = True


@dataclass
class Declared:
    """One table, view or sheet."""

    schema: str
    name: str
    is_view: bool
    columns: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # the columns whose type is for text
    primary_key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)


class Store(ABC):
    """Holds several tables. `tables` has each one's schema and name, under the name by which a person would ask."""

    def __init__(self, file: File, tables: Rows, usual_schema: str) -> None:
        self.file = file
        self.tables = {
            name if schema == usual_schema else f"{schema}.{name}": (schema, name) for schema, name in tables
        }
        if not self.tables:
            raise OddduckError(f"{file.shown} holds no tables.")

    @abstractmethod
    def read(self, space: Workspace, table: str) -> Loaded:
        """Load a table to be judged."""

    def stored(self, space: Workspace, table: str, columns: Sequence[str], most_rows: int = ALL_ROWS) -> str:
        """A scratch table or view of some columns, in the form in which keys are compared."""
        unheard = Workspace(space.connection, space.cleanups)  # the table's notes are told when its own turn comes
        rows = self.as_stored(self.read(unheard, table))
        return space.view(f"SELECT {', '.join(map(quoted, columns))} FROM {rows} LIMIT {most_rows}")

    def as_stored(self, loaded: Loaded) -> str:
        """The rows that were read, in that form too. To a database, the key '07' is not 7."""
        return loaded.written or loaded.table

    @abstractmethod
    def _columns(self) -> Rows:
        """In order: schema, table, whether it is a view, column, whether it is for text, and in the primary key."""

    def _references(self) -> Rows:
        """In order: schema, table, constraint, column, the parent's schema, table and column, and if it is caseless."""
        return []

    @cached_property
    def catalog(self) -> dict[str, Declared]:
        names = {path: name for name, path in self.tables.items()}
        found: dict[tuple[str, str], Declared] = {}
        for schema, table, is_view, column, is_text, is_in_key in self._columns():
            declared = found.setdefault((schema, table), Declared(schema, table, is_view))
            declared.columns.append(column)
            declared.texts += [column] if is_text else []
            declared.primary_key += [column] if is_in_key else []
        pairs = defaultdict(list)
        for schema, table, constraint, column, parent_schema, parent, parent_column, is_caseless in self._references():
            unlisted = parent if parent_schema == schema else f"{parent_schema}.{parent}"
            parent = names.get((parent_schema, parent), unlisted)
            pairs[(schema, table), constraint, parent].append((column, parent_column, is_caseless))
        for (path, _, parent), own in pairs.items():
            child_columns, parent_columns, _ = zip(*own, strict=True)
            caseless = tuple(column for _, column, is_caseless in own if is_caseless)
            if path in found:
                found[path].foreign_keys.append(ForeignKey(child_columns, parent, parent_columns, caseless))
        return {name: found[path] for path, name in names.items() if path in found}

    def chosen(self, wanted: str | None) -> str:
        """The table that a name asks for, in any case; or else the only one."""
        if wanted is None:
            if len(self.tables) > 1:
                remedy = f"Choose one with {option('table', 'NAME')}."
                raise OddduckError(f"{self.file.shown} holds the tables {listed(self.tables)}. {remedy}")
            return next(iter(self.tables))
        if wanted in self.tables:
            return wanted
        for name, path in self.tables.items():
            if folded(wanted) in (folded(name), folded(".".join(path))):
                return name
        raise OddduckError(f"{self.file.shown} has no table '{wanted}'.{suggestion(wanted, self.tables)}")

    def _path(self, table: str) -> str:
        return ".".join(map(quoted, self.tables[table]))
