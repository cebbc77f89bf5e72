"""The shape that every kind of evidence has: proposals, which are measured and settle into checks, which judge rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.rows import Row, Rows, Sample

FLAG_SCORE = 4.0  # a hit that scores more flags its row; chance gives a clean table next to none


class Precedence(IntEnum):
    """Of several hits on the same cell, the most direct is the cause, and the others are its effects."""

    CELL = auto()  # the value is wrong as it stands: a placeholder, a misspelling
    LAW = auto()  # it breaks what holds exactly in the other rows: a sum, an ordering, a dependency
    RANGE = auto()  # it is far from the rest of its column
    CONTEXT = auto()  # it is far from what other cells, or other times, lead one to expect
    ROW = auto()  # no cell is to blame, but the row as a whole


class Hits(NamedTuple):
    """The rows of which a check has something to say, each once."""

    rows: Ints
    scores: Floats
    facts: Sequence[Any] = ()  # arrays with an entry for each hit, which the check gets back in `Hit.facts`


NO_HITS = Hits(np.empty(0, np.int64), np.empty(0))


class Hit(NamedTuple):
    check: "Check"
    row: Row
    score: float
    facts: Sequence[Any]


class Cells(NamedTuple):
    suspects: Sequence[Feature]  # one of these is wrong: the first, unless other hits point to another
    witnesses: Sequence[Feature] = ()  # these merely expose it


class Finding(NamedTuple):
    """The kind of problem that a hit is an instance of."""

    key: str  # the same across seeds, added rows and a stored model: 'placeholder: temp = -999'
    claim: str  # true of every such row; it completes "In 12 rows, ..."
    rule: str | None = None  # in DuckDB's SQL, the rows that this check flags in this way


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
    suggestion: str | None = None  # text that casts to the column's type


class Summary(Protocol):
    """What some rows add up to. It must not depend on their order, nor on how they were split."""

    def merge(self, other: Self) -> None: ...


class Check(ABC):
    """Judges each row by its values alone. It is a frozen dataclass with `eq=False`; a model stores its fields."""

    evidence: ClassVar[str]  # its name in results
    is_always_told: ClassVar[bool] = False  # score_outliers gives its hits a reason, flagged or not
    is_chance: ClassVar[bool] = False  # even its low scores are -log10 of a share of the rows, so they do not fade

    @property
    @abstractmethod
    def precedence(self) -> Precedence: ...

    @property
    @abstractmethod
    def reads(self) -> Sequence[Feature]:
        """Every column that it looks at, the judged one first."""

    @abstractmethod
    def judge(self, rows: Rows) -> Hits: ...

    def cells(self, hit: Hit) -> Cells:
        return Cells(self.reads[:1], self.reads[1:])

    @abstractmethod
    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        """`cell` is the suspect that was blamed. This may be called before `tallied`."""

    @abstractmethod
    def describe(self, hit: Hit, cell: Feature | None) -> Clause: ...

    def blind_spots(self, hit: Hit, feature: Feature) -> Sequence[float]:
        """Values that it saw as NULL, and that the rule of this hit's finding might yet select."""
        return (*feature.placeholders, *feature.open_codes)

    def remark(self, row: Row) -> Clause | None:
        """How its column's value compares, in a row that is far only overall. One check for each column has one."""
        return None

    @property
    def moving(self) -> Sequence[Feature]:
        """Columns that it knows to move with time, so that being far from their other values means nothing."""
        return ()

    def supersedes(self, other: "Check") -> bool:
        """True if `other` would be misled by what this check knows, and so must be dropped."""
        return False

    def new_tally(self) -> Any:
        """An empty Summary of the figures that reasons quote, if they need to leave out flagged rows."""
        return None

    def tally(self, rows: Rows, is_flagged: Bools, tally: Any) -> None:
        raise NotImplementedError

    def tallied(self, tally: Any) -> Self:
        raise NotImplementedError

    def stored(self) -> "Check | None":
        """The form that a model may hold, without training rows or rare text; None if it needs the whole table."""
        return self


class Proposal(ABC):
    """A check that the sample suggests, and that the whole table has yet to bear out."""

    @abstractmethod
    def new_summary(self) -> Any:
        """An empty Summary."""

    @abstractmethod
    def measure(self, rows: Rows, summary: Any) -> None:
        """Add some rows to a summary, which no other thread is using."""

    @abstractmethod
    def settle(self, summary: Any, earlier: Sequence[Check]) -> Sequence[Check]:
        """The checks that all rows bear out. `earlier` are those of the kinds that are listed before this one."""

    def screen(self, rows: Rows) -> dict[Feature, Bools]:
        """Cells so far off that later kinds must not learn from them."""
        return {}


@dataclass(frozen=True)
class Settled(Proposal):
    """A check that needs nothing more of the whole table."""

    check: Check

    def new_summary(self) -> None:
        return None

    def measure(self, rows: Rows, summary: None) -> None:
        pass

    def settle(self, summary: None, earlier: Sequence[Check]) -> Sequence[Check]:
        return [self.check]


class EvidenceKind(Protocol):
    """A module of `evidence/`."""

    @property
    def NAME(self) -> str:
        """Its parts are stored under evidence/NAME/."""

    @property
    def VERSION(self) -> int:
        """Of those parts."""

    @property
    def CHECKS(self) -> Sequence[type[Check]]:
        """The classes that its proposals settle into."""

    def propose(self, sample: Sample) -> Sequence[Proposal]: ...
