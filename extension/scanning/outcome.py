"""What came of judging one table, from which the terminal's list and the report are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oddduck.connection.workspace import Workspace
from oddduck.files.file import File
from oddduck.files.loaded import Loaded
from oddduck.scanning.roles import ColumnRole
from oddduck.udfs.profile.secrets import is_secret_name

if TYPE_CHECKING:  # it would load Numba
    from oddduck.udfs.functions.judging import Judgement


@dataclass(frozen=True)
class Finding:
    """A row of `outlier_findings`, in the order of its columns."""

    key: str
    evidence: str
    columns: Sequence[str]
    row_count: int
    score: float | None
    summary: str
    rule: str | None
    severity: str
    examples: list[str]
    accept_keys: list[str]


@dataclass(frozen=True)
class Scanned:
    space: Workspace  # has the table's own notes, and its scratch tables
    file: File | None
    loaded: Loaded
    parameters: Mapping[str, Any]  # as they applied to this table
    result: str  # a table of what `outliers` gave, with any orphans flagged too
    findings: list[Finding]  # the gravest first
    unlisted: list[Finding]  # those that are too slight for `min_severity`: by default, the notes
    flagged: int  # rows, which `top` may have cut from the result
    roles: list[ColumnRole]
    judgement: "Judgement"

    @property
    def secrets(self) -> set[str]:
        """The columns whose names or values are those of secrets."""
        features = (feature for detector in self.judgement.model.detectors for feature in detector.features)
        by_name = filter(is_secret_name, self.space.types(self.result))
        return {*by_name, *(feature.name for feature in features if feature.is_secret)}


@dataclass(frozen=True)
class Skipped:
    file: File
    why: str
    has_failed: bool = False  # rather than having nothing to judge


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
