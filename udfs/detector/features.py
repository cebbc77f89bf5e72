"""What the detector is told about its columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.numeric_text import Notation

UNSEEN = -1.0  # stands for a category that is not among the labels


@dataclass(frozen=True)
class Feature:
    """One row of a [feature, row] matrix of doubles, in which NaN is NULL.

    Dates, times and intervals are seconds, as `Column.numbers` gives them; booleans are 0 and 1.
    """

    name: str
    kind: Kind  # NUMBER for text that is read as numbers
    # For text and repeating identifiers: the known values, sorted. The matrix holds indices into these.
    labels: Sequence[str] | None = None
    # Where the values come from, for writing peer groups as SQL. Without a field, the name is the column's.
    field: Field | None = None
    notation: Notation | None = None
