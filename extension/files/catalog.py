"""What a database declares of its tables: their columns, primary keys and foreign keys."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from oddduck.files.store import Store


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: str  # named as `Store.tables` would
    parent_columns: tuple[str, ...]
    caseless: tuple[str, ...] = ()  # the parent's columns in which 'a' equals 'A'
    is_declared: bool = True


@dataclass
class Declared:
    """One table."""

    schema: str
    name: str
    columns: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # the columns whose type is for text
    primary_key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)


@runtime_checkable
class Database(Store, Protocol):
    def catalog(self) -> dict[str, Declared]:
        """The tables, without views."""

    def stored(self, table: str, columns: Sequence[str], most_rows: int | None = None) -> str:
        """A scratch table or view of some columns, with their text as it is stored."""


def catalog_of(
    tables: Mapping[str, tuple[str, str]], columns: Iterable[Sequence[Any]], references: Iterable[Sequence[Any]]
) -> dict[str, Declared]:
    """Put a catalog together from the rows of two queries, each in the order of its columns.

    Args:
        tables: The schema and name of each table to describe.
        columns: Schema, table, column, whether it is for text, and whether it is in the primary key.
        references: Schema, table, constraint, column, the parent's schema, table and column, and whether that
            ignores case.
    """
    names = {path: name for name, path in tables.items()}
    found = {path: Declared(*path) for path in names}
    for schema, table, column, is_text, is_in_key in columns:
        if declared := found.get((schema, table)):
            declared.columns.append(column)
            declared.texts += [column] if is_text else []
            declared.primary_key += [column] if is_in_key else []
    pairs = defaultdict(list)
    for schema, table, constraint, column, parent_schema, parent, parent_column, is_caseless in references:
        parent = names.get((parent_schema, parent), parent if parent_schema == schema else f"{parent_schema}.{parent}")
        pairs[(schema, table), constraint, parent].append((column, parent_column, is_caseless))
    for (path, _, parent), own in pairs.items():
        child_columns, parent_columns, _ = zip(*own, strict=True)
        caseless = tuple(column for _, column, is_caseless in own if is_caseless)
        if path in found:
            found[path].foreign_keys.append(ForeignKey(child_columns, parent, parent_columns, caseless))
    return {names[path]: declared for path, declared in found.items() if declared.columns}


def limited(query: str, most_rows: int | None) -> str:
    return query if most_rows is None else f"{query} LIMIT {most_rows}"
