"""What a chart consists of. The page draws it at any width, and its text keeps its size, which an image's would not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oddduck.reporting.dimensions import Scale
from oddduck.reporting.findings import Example

MOST_PANELS = 3
Point = tuple[float, float]


class Span(NamedTuple):
    at: float
    low: float
    high: float


class Bar(NamedTuple):
    rows: int
    low: float
    high: float


class Callout(NamedTuple):
    x: float
    y: float
    text: str
    is_below: bool = False  # its mark, so that it covers nothing else


@dataclass(frozen=True)
class Plot:
    """Values are positions on the scales. Without `y`, the marks lie on the x axis."""

    title: str
    x: Scale
    y: Scale | None
    marks: Sequence[Point]  # the finding's rows
    callout: Callout
    bars: Sequence[Bar] = ()
    dots: Sequence[Point] = ()
    line: Sequence[Point] = ()
    expected: Sequence[Span] = ()
    guide: Sequence[Point] = ()  # the ends of a dashed line


class Count(NamedTuple):
    label: str | None  # None for an empty value
    rows: int
    is_marked: bool


@dataclass(frozen=True)
class Counts:
    title: str
    counts: Sequence[Count]


@dataclass
class Chart:
    """Each panel shows some of a finding's rows, and one of those is told in words beside it."""

    reading: str  # how to read it
    ordinary: str = "ordinary rows"
    panels: list[Plot | Counts] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    marked: int = 0  # rows of the finding

    def add(self, panel: Plot | Counts, example: Example, marked: int) -> None:
        self.panels.append(panel)
        self.examples.append(example)
        self.marked += marked

    @property
    def is_squeezed(self) -> bool:
        scales = [scale for each in self.panels if isinstance(each, Plot) for scale in (each.x, each.y)]
        return any(scale and scale.linear_width for scale in scales)
