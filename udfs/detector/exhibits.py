"""What a picture of a clause shows. A clause without an exhibit is shown by its cell's value among its peers'."""

from typing import NamedTuple

from oddduck.udfs.detector.columns.feature import Feature


class Derived(NamedTuple):
    """A quantity that is worked out from several cells, such as a duration or a rate."""

    name: str
    sql: str  # computes it for any row
    value: float
    text: str  # as the clause has it
    is_duration: bool = False  # in seconds


class Reference(NamedTuple):
    """The one value that the cell is held against: a prediction, or another cell."""

    name: str
    sql: str | None  # computes it for any of the peers
    value: float
    text: str


class Series(NamedTuple):
    """The readings before and after. The clause's peer group selects the series."""

    time: Feature


class Majority(NamedTuple):
    """What most rows have instead, and their count as the clause quotes it."""

    label: str
    rows: int
    is_value: bool = False  # the label is a cell's text, rather than words for many
    legend: str = ""  # explains the label


class Copies(NamedTuple):
    """The exhibit of a row that is one of several alike."""

    fingerprint: int  # which they share


Exhibit = Derived | Reference | Series | Majority | Copies
