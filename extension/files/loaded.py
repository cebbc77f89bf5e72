"""A table that was read from text, together with that text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from oddduck.files.columns import conversions
from oddduck.files.file import File
from oddduck.files.spellings import applied, tidied
from oddduck.udfs.columns.selection import ADDED_COLUMNS, folded
from oddduck.udfs.sqlgen.literals import quoted
from oddduck.workspace import Workspace


@dataclass(frozen=True)
class Loaded:
    table: str  # the values to judge
    written: str | None = None  # the same rows in the same order, as the source spells them
    texts: Sequence[str] = ()  # the columns that were read from text
    intact: Collection[str] = ()  # those of them whose typed values say all that their text does


def typed(
    space: Workspace,
    written: str,
    file: File,
    texts: Sequence[str] | None = None,
    *,
    delimiter: str = "",
    exact: Collection[str] = (),
) -> Loaded:
    """Give types to the columns `texts`, which by default are all that hold text."""
    if texts is None:
        texts = [name for name, sql_type in space.types(written).items() if sql_type == "VARCHAR"]
    if not texts:
        return Loaded(written)
    # Tidying is slow and seldom needed, and each column is about to be read several times.
    tidy = {name: tidied(quoted(name), file.null) for name in texts}
    changes = ", ".join(f"bool_or({sql} IS DISTINCT FROM {quoted(name)})" for name, sql in tidy.items())
    [is_untidy] = space.rows(f"SELECT {changes} FROM {written}")
    cells = _replaced(written, {name: tidy[name] for name, needs in zip(texts, is_untidy, strict=True) if needs})
    chosen = conversions(space, f"({cells})", texts, file, delimiter, exact)
    table = space.table(_replaced(f"({cells})", {name: applied(each.sql, name) for name, each in chosen.items()}))
    return Loaded(table, written, texts, {name for name, each in chosen.items() if not each.is_lossy})


def _replaced(table: str, values: dict[str, str]) -> str:
    changed = ", ".join(f"{sql} AS {quoted(name)}" for name, sql in values.items())
    return f"SELECT * REPLACE ({changed}) FROM {table}" if values else f"FROM {table}"


def as_written(space: Workspace, loaded: Loaded, result: str, keep_types: bool) -> str:
    """`result` holds all of the table's rows in order. Gives them with the source's own text in place of its reading.

    With `keep_types`, only where the reading lost something.
    """
    wanted = [name for name in loaded.texts if not (keep_types and name in loaded.intact)]
    if not (names := [quoted(name) for name in wanted if folded(name) not in ADDED_COLUMNS]):
        return result
    numbered = "(SELECT *, row_number() OVER () AS __oddduck_place FROM {})"
    return space.table(
        f"""SELECT r.* EXCLUDE (__oddduck_place) REPLACE ({", ".join(f"w.{name} AS {name}" for name in names)})
        FROM {numbered.format(result)} AS r JOIN {numbered.format(loaded.written)} AS w USING (__oddduck_place)
        ORDER BY __oddduck_place ASC"""
    )
