"""The first pass of a fit: each column's role, and the `per` groups."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Words
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.column import Column, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.detector.columns.reading import Reading, label_codes
from oddduck.udfs.detector.counts import Counts
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.profile.uses import Use

MOST_GROUPS = 100_000


class Census:
    def __init__(self, selection: Selection) -> None:
        self.survey = Survey(selection)
        self.groups = Counts(MOST_GROUPS)

    def add(self, batch: Batch) -> None:
        self.survey.add(batch)
        if batch.keys:
            self.groups.add(group_keys(batch.keys))

    def merge(self, other: Self) -> None:
        self.survey.merge(other.survey)
        self.groups.merge(other.groups)

    def check_group_count(self) -> None:
        if self.groups.has_overflowed:
            raise OddduckError(
                f"per gives more than {MOST_GROUPS:,} groups, and each needs a model of its own. Group more "
                "coarsely; a category that is left out of per still serves as a peer group."
            )

    def readings(self, keep_constants: bool) -> list[Reading]:
        """Choose how to read each column, in name order. Constants are left out unless kept, named or all there is."""
        uses = [use for use in self.survey.uses() if use.role is not Role.EMPTY and not _is_ruled_out(use)]
        chosen = [use for use in uses if keep_constants or use.named or use.role is not Role.CONSTANT]
        return [_reading(use) for use in chosen or uses]


def group_keys(keys: Sequence[Column]) -> Words:
    """A hash of each row's `per` values, by which a model knows the group. It is short enough for a double."""
    return row_hashes([label_codes(key, key.distinct_texts) for key in keys], 0) >> np.uint64(11)


def _is_ruled_out(use: Use) -> bool:
    return use.is_given and use.role is Role.FREE_TEXT and use.kind is not Kind.TEXT


def _reading(use: Use) -> Reading:
    is_integer_label = use.field.kind is Kind.INTEGER and use.role in (Role.KEY, Role.IDENTIFIER, Role.UNIQUE)
    is_hashed = is_integer_label or not use.is_numeric
    return Reading(use.field, use.kind, use.role, use.notation, use.is_given, is_hashed, use.origin)
