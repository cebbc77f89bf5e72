"""The columns and CTEs that a place in a query can see."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.headings import spelling
from oddduck.server.errors import PgError
from oddduck.udfs.columns.selection import folded


@dataclass(frozen=True)
class Column:
    name: str
    type: pg.Type


@dataclass
class Source:
    name: str  # empty if it has none
    columns: list[Column]

    def find(self, reference: exp.Expr) -> Column | None:
        found = [each for each in self.columns if folded(each.name) == folded(reference.name)]
        if len(found) > 1 and found[0].name != spelling(reference):  # DuckDB would take the first
            raise PgError("42702", f'"{reference.name}" is ambiguous: names match without regard to case here.')
        return found[0] if found else None


@dataclass
class Scope:
    outer: "Scope | None" = None
    ctes: dict[str, list[Column]] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    outputs: Source = field(default_factory=lambda: Source("", []))  # of the select list, as far as it is translated
    headings: set[str] = field(default_factory=set)  # of the whole select list, folded

    def cte(self, name: str) -> list[Column] | None:
        if folded(name) in self.ctes:
            return self.ctes[folded(name)]
        return self.outer.cte(name) if self.outer else None

    def inputs(self, reference: exp.Column) -> list[tuple[Source, Column]]:
        """The columns that a name may mean, in the nearest query that has any."""
        sources = [each for each in self.sources if folded(reference.table) in ("", folded(each.name))]
        found = [(source, column) for source in sources if (column := source.find(reference.this))]
        return found or (self.outer.inputs(reference) if self.outer else [])


def visible_ctes(place: exp.Expr) -> Iterator[exp.Expr]:
    """The CTEs that a place in a query can see, the nearest first."""
    yield from reversed(place.args["with_"].expressions if place.args.get("with_") else [])
    if isinstance(place.parent, exp.With) and place.parent.parent:
        yield from reversed(place.parent.expressions[: place.index])
        place = place.parent.parent
    if place.parent:
        yield from visible_ctes(place.parent)


def under_ctes(query: exp.Expr, ctes: Iterable[exp.Expr]) -> exp.Expr:
    """A copy of a query that stands alone, inside copies of some of its `visible_ctes`."""
    query = query.copy()
    for _, group in groupby(ctes, lambda cte: id(cte.parent)):
        siblings = list(group)[::-1]
        is_recursive = siblings[0].parent and siblings[0].parent.args.get("recursive")
        query = exp.select("*").from_(exp.Subquery(this=query), copy=False)
        query.set("with_", exp.With(expressions=[each.copy() for each in siblings], recursive=is_recursive))
    return query


def renamed(columns: list[Column], source: exp.Expr) -> list[Column]:
    """The columns of a source or CTE under its alias."""
    alias = source.args.get("alias")
    names = [spelling(each) for each in alias.columns] if isinstance(alias, exp.TableAlias) else []
    names += [column.name for column in columns[len(names) :]]
    return [Column(name, resolved(column.type)) for name, column in zip(names, columns, strict=False)]


def resolved(kind: pg.Type) -> pg.Type:
    return pg.TEXT if kind == pg.UNKNOWN else kind
