"""The facts of a finding, from which its key, its sentences, its rule and its picture are made."""

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # it would load Numba for all who read a key
    from oddduck.udfs.detector.exhibits import Exhibit


class Limit(StrEnum):
    """How a narrow key bounds what it accepts."""

    UP_TO = "up to"
    DOWN_TO = "down to"
    OFF_BY = "off by up to"


class Extent(NamedTuple):
    """How far a hit goes."""

    limit: Limit
    value: float
    sql: str | None = None  # computes that value for any row

    @property
    def badness(self) -> float:
        """The value, signed so that greater is worse."""
        return -self.value if self.limit is Limit.DOWN_TO else self.value


class Finding(NamedTuple):
    """The kind of problem that a hit is an instance of."""

    key: str  # the same with added rows and by a stored model: 'placeholder: temp = -999'
    claim: str  # true of every such row; it completes "In 12 rows, ..."
    rule: str | None = None  # in DuckDB's SQL, the rows that this check hits in this way
    given: str = ""  # what the claim is relative to; it completes "for its ..."
    # What sets this hit apart from others of its kind, so that it can be accepted without them:
    extent: Extent | None = None
    instance: str = ""  # such as "= 'Germnay'"


class Clause(NamedTuple):
    """One part of a reason, and the same facts for programs."""

    text: str
    expected: str | None = None
    peer_group: str | None = None  # a predicate over the source
    peer_count: int | None = None
    low: float | None = None
    high: float | None = None
    matching: int | None = None
    formula: str | None = None
    suggestion: str | None = None  # text that casts to the column's type, and is safe to write there unread
    exhibit: "Exhibit | None" = None
