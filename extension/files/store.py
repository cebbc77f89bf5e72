"""What workbooks and databases have in common."""

from collections.abc import Iterable
from typing import Protocol

from oddduck.files.loaded import Loaded


class Store(Protocol):
    """Holds several tables, each under the name by which a person would ask for it."""

    def tables(self) -> list[str]: ...

    def read(self, table: str) -> Loaded: ...


def by_shortest_name(found: Iterable[tuple[str, str]], usual_schema: str) -> dict[str, tuple[str, str]]:
    """Each (schema, table), under a name that leaves out the usual schema."""
    return {name if schema == usual_schema else f"{schema}.{name}": (schema, name) for schema, name in found}
