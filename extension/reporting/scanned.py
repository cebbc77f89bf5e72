"""What came of judging one table, from which the terminal's list and the report are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oddduck.connection.workspace import Workspace
from oddduck.files.file import File
from oddduck.files.loaded import Loaded
from oddduck.reporting.profile import ColumnRole

if TYPE_CHECKING:  # it would load Numba
    from oddduck.udfs.functions.judging import Judgement


@dataclass(frozen=True)
class Scanned:
    space: Workspace  # has the table's own notes, and its scratch tables
    file: File | None
    loaded: Loaded
    parameters: Mapping[str, Any]  # as they applied to this table
    result: str  # a table of what `outliers` gave, with any orphans flagged too
    findings: str  # a table as `outlier_findings` gives it, with those of orphans
    unlisted: str  # the same, of the findings that are too slight for `min_severity`: by default, the notes
    flagged: int  # rows, which `top` may have cut from the result
    roles: list[ColumnRole]
    judgement: "Judgement | None"  # None if only the foreign keys could be checked
    excluded: Sequence[str]


@dataclass(frozen=True)
class Skipped:
    file: File
    why: str
    has_failed: bool = False  # rather than having nothing to judge
