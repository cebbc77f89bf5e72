"""What a panel consists of. The page draws it at any width, and its text keeps its size, which an image's would not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oddduck.reporting.dimensions import Scale
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.findings import Clause
from oddduck.udfs.detector.rows import Row

Point = tuple[float, float]


class Said(NamedTuple):
    """What is said of one cell."""

    number: int
    row: Row
    cell: Feature
    clause: Clause

    @property
    def peers(self) -> str:
        """SQL for the rows that it is compared with, flagged or not."""
        conditions = filter(None, [self.row.group and self.row.group.sql, self.clause.peer_group])
        return " AND ".join(f"({each})" for each in conditions) or "true"


class Mark(NamedTuple):
    x: float
    y: float
    rows: int


@dataclass(frozen=True)
class Plot:
    """Values are positions on the scales. Without `y`, heights are shares of the plot's own."""

    example: Said
    text: str  # its value, as its sentence has it
    at: Point
    x: Scale
    y: Scale | None
    marks: Sequence[Mark]  # the finding's rows
    bars: Sequence[tuple[float, float, float]] = ()  # left, right and height
    dots: Sequence[Point] = ()
    lines: Sequence[Sequence[Point]] = ()
    band: Sequence[tuple[float, float, float]] = ()  # at each moment, the lowest and highest that was expected
    reference: float | None = None  # on the x axis, what the example is held against


class Count(NamedTuple):
    label: str | None  # None for an empty value
    rows: int
    is_value: bool = True  # rather than words for several


@dataclass(frozen=True)
class Counts:
    example: Said
    usual: Sequence[Count]
    marks: Sequence[Count]
    legend: str = ""


Panel = Plot | Counts
