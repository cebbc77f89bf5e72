"""What the user lets pass: accepted findings, slight severities and old rows."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.findings import Extent, Finding, Limit
from oddduck.udfs.errors import OddduckError, suggestion

KINDS_OF_KEY = (
    *("damage", "dependency", "dip", "drop to zero", "duration", "format", "formula", "hole", "keys", "level shift"),
    *("ordering", "overall", "peers", "placeholder", "range", "rarity", "ratio", "sequence", "spelling", "spike"),
    *("stuck", "unchecked", "unexpected", "unseen"),
)
_WITHOUT_COLUMN = re.compile(r"keys: repeated row.*|overall: far from most rows|unchecked: .*", re.DOTALL)
_LEAD_WORDS = re.compile(r"(repeated |missing |copied |orphan |ln\()?")
_BOUNDED = re.compile(rf"(.*), ({'|'.join(Limit)}) (-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)", re.DOTALL)
_ROUND_NUMBERS = (1, 1.2, 1.5, 2, 3, 5, 7, 10)


class Since(NamedTuple):
    """The time, in seconds, before which no row is flagged."""

    clock: float  # for columns without a time zone
    instant: float
    time_column: str | None = None  # that tells a row's time; without one, its latest time does


@dataclass(frozen=True)
class Gate:
    accepted: frozenset[str] = frozenset()
    least: Severity = Severity.WARNING  # that flags a row
    since: Since | None = None

    def accepts(self, finding: Finding) -> bool:
        if finding.key in self.accepted or f"{finding.key} {finding.instance}" in self.accepted:
            return True
        extent = finding.extent
        return extent is not None and extent.badness <= self._bounds.get((finding.key, extent.limit), -math.inf)

    def flags(self, is_over: Bools, severities: Array) -> tuple[Array, Bools]:
        """Each row's severity and flag. A row that only a quota puts over the threshold is a warning."""
        severities = np.where(is_over, np.maximum(severities, np.int8(Severity.WARNING)), severities)
        return severities, (severities >= self.least) & (is_over | (severities == Severity.NOTE))

    @cached_property
    def _bounds(self) -> dict[tuple[str, Limit], float]:
        """The worst that is accepted of each finding."""
        bounds: dict[tuple[str, Limit], float] = {}
        for match in filter(None, map(_BOUNDED.fullmatch, self.accepted)):
            extent = Extent(Limit(match[2]), float(match[3]))
            bounds[match[1], extent.limit] = max(extent.badness, bounds.get((match[1], extent.limit), -math.inf))
        return bounds


def narrow_keys(key: str, findings: Iterable[Finding]) -> list[str]:
    """The keys that accept these instances of a finding and their like, but no other and none far worse.

    >>> narrow_keys("range: x too high", [Finding("", "", extent=Extent(Limit.UP_TO, each)) for each in (80995, 9e3)])
    ['range: x too high, up to 100000']
    """
    keys: set[str] = set()
    worst: dict[Limit, float] = {}
    for finding in findings:
        if (extent := finding.extent) and math.isfinite(extent.value):
            worst[extent.limit] = max(extent.badness, worst.get(extent.limit, -math.inf))
        else:
            keys.add(f"{key} {finding.instance}" if finding.instance else key)
    for limit, badness in worst.items():
        keys.add(f"{key}, {limit} {Extent(limit, rounded_up(badness)).badness + 0:.15g}")
    return [key] if key in keys else sorted(keys)


def rounded_up(value: float) -> float:
    """The next round number, which is at most two thirds as much again."""
    power = 10.0 ** math.floor(math.log10(abs(value))) if value else 0.0
    candidates = (float(f"{math.copysign(each * power, value):.2g}") for each in _ROUND_NUMBERS)
    return min((each for each in candidates if value <= each < math.inf), default=value)


def names_a_column(key: str, columns: Collection[str]) -> bool:
    """Whether a key could be that of a finding in a table with these columns."""
    rest = key.partition(": ")[2]
    subjects = rest, _LEAD_WORDS.sub("", rest, 1)
    starts = (subject.removeprefix(name) for subject in subjects for name in columns if subject.startswith(name))
    return bool(_WITHOUT_COLUMN.fullmatch(key)) or any(after[:1] in ("", " ", ",", ")", "[") for after in starts)


def check_keys(keys: Iterable[str], columns: Sequence[str]) -> None:
    """Refuse a key that no finding can have, since a mistyped one would silently accept nothing."""
    for key in keys:
        kind, _, rest = key.partition(": ")
        if kind not in KINDS_OF_KEY:
            raise OddduckError(
                f"accept has '{key}', but no finding opens with '{kind}: '.{suggestion(kind, KINDS_OF_KEY)}"
            )
        if not names_a_column(key, columns):
            subject = re.split(r" (?:too|is|has|to|and) | [=<]", _LEAD_WORDS.sub("", rest, 1))[0]
            raise OddduckError(f"accept has '{key}', but there is no column '{subject}'.{suggestion(subject, columns)}")
