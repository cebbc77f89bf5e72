"""The kinds of finding, and the keys by which `accept` names them."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.errors import OddduckError, suggestion


class Finding(StrEnum):
    """Each value is a key, with {} for its column."""

    EMPTY_PERIOD = "empty period"
    ROW_COUNT = "row count"
    PARTIAL_PERIOD = "partial period"
    REPEATED_PERIOD = "repeated period"
    REPEATED_ROWS = "repeated rows"
    STRAY_TIME = "stray time: {}"
    NULLS = "nulls: {}"
    INFINITY = "infinity: {}"
    LEVEL = "level: {}"
    SPREAD = "spread: {}"
    SIGNS = "signs: {}"
    LABELS = "labels: {}"
    REPEATED_KEYS = "repeated keys: {}"
    ADDED_COLUMN = "added column: {}"
    DROPPED_COLUMN = "dropped column: {}"
    RETYPED_COLUMN = "retyped column: {}"


class Accepted:
    """The keys of `accept`. One that no finding could have is refused, as it would accept nothing."""

    def __init__(self, keys: Iterable[str] | None, schema: Sequence[Field]) -> None:
        known = {folded(key): key for kind in Finding for field in schema for key in [kind.format(field.name)]}
        for key in keys or ():
            if folded(key) not in known:
                raise OddduckError(
                    f"accept names '{key}', but there is no such kind of finding or no such column."
                    + suggestion(key, known.values())
                )
        self._keys = {folded(key) for key in keys or ()}

    def has(self, kind: Finding, column: str) -> bool:
        return folded(kind.format(column)) in self._keys
