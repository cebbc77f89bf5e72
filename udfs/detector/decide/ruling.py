"""What `decide` makes of all the training rows that break one rule in one way."""

from typing import NamedTuple

from oddduck.udfs.detector.decide.populations import Population

MOST_WRONG = 0.15  # a tenth of a table may be wrong. A rule that many more rows break is no rule


class Ruling(NamedTuple):
    variant: int
    population: Population | None = None  # accounts for those of them that belong to it
    share: float = 0.0  # of the rows that the check judged are the others
    explained: float = 0.0  # the share of those rows that the population accounts for
    is_loose: bool = False  # the table's rows stray from so many tendencies that one more miss says little
