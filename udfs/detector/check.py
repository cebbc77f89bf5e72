"""The shape that every kind of evidence has: proposals, which are measured and settle into checks, which judge rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.decide.ruling import Ruling
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Row, Rows, Sample

FLAG_SCORE = 4.0  # a check objects to a row by scoring it higher; chance gives a clean table next to no such row


class Precedence(IntEnum):
    """How directly a check points to a wrong cell. Of several hits on one cell, the most direct is the cause."""

    CELL = auto()  # the value is wrong as it stands: a placeholder, a misspelling
    LAW = auto()  # it breaks what holds exactly in the other rows: a sum, an ordering, a dependency
    RANGE = auto()  # it is far from the rest of its column
    BACKSTOP = auto()  # the same, as told by a check that knows less of the column
    CONTEXT = auto()  # it is far from what other cells, or other times, lead one to expect
    ROW = auto()  # no cell is to blame, but the row as a whole


class Hits(NamedTuple):
    """The rows of which a check has something to say, each once."""

    rows: Ints
    scores: Floats
    facts: Sequence[Any] = ()  # arrays with an entry for each hit, which the check gets back in `Hit.facts`
    severities: Array = np.empty(0, np.int8)  # set by `decide`, with 0 for a near miss; empty if all are

    def take(self, places: Ints) -> "Hits":
        return Hits(self.rows[places], self.scores[places], [np.asarray(each)[places] for each in self.facts])


NO_HITS = Hits(np.empty(0, np.int64), np.empty(0))


class Hit(NamedTuple):
    check: "Check"
    row: Row
    score: float
    facts: Sequence[Any]
    severity: Severity | None = None  # None for a near miss


class Cells(NamedTuple):
    suspects: Sequence[Feature]  # one of these is wrong: the first, unless other hits point to another
    witnesses: Sequence[Feature] = ()  # these merely expose it


@dataclass(frozen=True, eq=False)
class Check(ABC):
    """Measures how far each row departs from a rule, by the row's values alone. A model stores its fields."""

    rulings: tuple[Ruling, ...] = field(default=(), kw_only=True)  # what `decide` made of its training rows

    evidence: ClassVar[str]  # its name in results
    basis: ClassVar[Basis] = Basis.TENDENCY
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

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        """What `decide` needs to know of some hits that score above FLAG_SCORE."""
        return Grounds(self.basis)

    @property
    def needs_review(self) -> bool:
        """Whether its training rows may hold hits of which `decide` has questions to ask."""
        return self.basis is not Basis.DAMAGE

    def cells(self, hit: Hit) -> Cells:
        return Cells(self.reads[:1], self.reads[1:])

    @abstractmethod
    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        """Name the kind of problem. `cell` is the suspect that was blamed. This may be called before `tallied`."""

    @abstractmethod
    def describe(self, hit: Hit, cell: Feature | None) -> Clause: ...

    def blind_spots(self, hit: Hit, feature: Feature) -> Sequence[float]:
        """The values that it saw as NULL, and that the rule of this hit's finding might yet select."""
        return (*feature.placeholders, *feature.open_codes)

    def remark(self, row: Row) -> Clause | None:
        """Compare its column's value with the rest, in a row that is far only overall. One check per column does."""
        return None

    @property
    def moving(self) -> Sequence[Feature]:
        """The columns that it knows to move with time, so that being far from their other values means nothing."""
        return ()

    @property
    def is_fitted_to_context(self) -> bool:
        """Whether it is one of the fitted checks, of which some always object a little if there are many."""
        return False

    @property
    def is_rough(self) -> bool:
        """Whether it is a fitted check that even ordinary rows miss by far."""
        return False

    def amended(self, other: "Check") -> "Check | None":
        """Change or drop another check, where it would be misled by what this one knows."""
        return other

    def new_tally(self) -> Any:
        """An empty Summary of the figures that reasons quote, if they need to leave out flagged rows."""
        return None

    def tally(self, rows: Rows, is_flagged: Bools, tally: Any) -> None:
        raise NotImplementedError

    def tallied(self, tally: Any) -> Self:
        raise NotImplementedError

    def stored(self) -> "Check | None":
        """The form that a model may hold, without training rows or private text; None if it needs the whole table."""
        return self


@dataclass(frozen=True, eq=False)
class CellCheck(Check):
    """A check that reads one column."""

    feature: Feature

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.feature]


class Unchecked(NamedTuple):
    """A check that was left out, which the user is told of in a note."""

    what: str  # 'spelling of city'
    why: str  # completes "Not checked, because ..."
    features: tuple[Feature, ...] = ()


Settlement = Sequence[Check | Unchecked]


class Proposal(ABC):
    """A check that the sample suggests, and that the whole table has yet to bear out."""

    def new_summary(self) -> Any:
        """An empty Summary; None if it needs nothing more of the whole table."""
        return None

    def measure(self, rows: Rows, summary: Any) -> None:
        """Add some rows to a summary, which no other thread is using."""
        raise NotImplementedError

    @abstractmethod
    def settle(self, summary: Any, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        """The checks that all rows bear out. `earlier` are those of the kinds that are listed before this one."""

    def screen(self, rows: Rows) -> dict[Feature, Bools]:
        """The cells that are so far off that later kinds must not learn from them."""
        return {}


@dataclass(frozen=True)
class Settled(Proposal):
    """A proposal whose outcome the sample alone settles."""

    outcome: Check | Unchecked

    def settle(self, summary: None, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        return [self.outcome]


class EvidenceKind(Protocol):
    """A module of `evidence/`."""

    @property
    def NAME(self) -> str:
        """The kind's name. Its parts are stored under evidence/NAME/."""

    @property
    def VERSION(self) -> int:
        """The version of its stored parts."""

    @property
    def CHECKS(self) -> Sequence[type[Check]]:
        """The classes of its checks that a model may hold."""

    def propose(self, sample: Sample) -> Sequence[Proposal]: ...
