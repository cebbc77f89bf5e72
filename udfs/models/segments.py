"""Finds the label that most rows of a finding have, and that few others do: the place to look for its cause."""

from collections import Counter
from typing import NamedTuple

from oddduck.udfs.detector.decide.causes import Cause
from oddduck.udfs.detector.detector import Detector
from oddduck.udfs.detector.evidence.rarity import RareLabel

_MOST_OF_THE_ROWS = 0.75
_LARGEST_SHARE = 0.4  # of the table; a commoner label narrows nothing down
_FEWEST_ROWS = 5
_CHANCE = 1e-6  # that so many rows have one label, which leaves room for the many labels that are tried


class _Label(NamedTuple):
    share: float  # of the table's rows
    words: str


class Segments:
    """Counts the labels of a finding's rows, in the columns that the finding is not about."""

    def __init__(self) -> None:
        self._counts: Counter[_Label] = Counter()

    def add(self, detector: Detector, cause: Cause) -> None:
        row = cause.hit.row
        for check in detector.checks:
            if isinstance(check, RareLabel) and check.feature not in cause.hit.check.reads:
                place, feature = check.places(row.rows).item(row.place), check.feature
                if place >= 0 and not feature.is_secret and (text := row.text(feature)) is not None:
                    self._counts[_Label(check.counts.item(place) / check.rows, feature.wording.equal(text).words)] += 1

    def words(self, rows: int) -> str:
        """Such as ", mostly where Country = 'Germany'". Of labels that have the same rows, the broadest is named."""
        telling = [
            (count, label)
            for label, count in self._counts.items()
            if count >= max(_MOST_OF_THE_ROWS * rows, _FEWEST_ROWS)
            and label.share <= _LARGEST_SHARE
            and label.share**count < _CHANCE
        ]
        return f", mostly where {max(telling)[1].words}" if telling else ""
