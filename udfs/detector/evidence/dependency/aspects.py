"""The two sides of a dependency."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Words
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import Condition
from oddduck.udfs.detector.counts import NO_KEY, keys_of
from oddduck.udfs.detector.rows import Row, Rows


@dataclass(frozen=True)
class Aspect:
    """A column's value, or only whether it has one."""

    feature: Feature
    is_nullness: bool = False

    @property
    def is_hash(self) -> bool:
        return not self.is_nullness and self.feature.reading.is_hashed and self.feature.kind is not Kind.INTEGER

    @property
    def is_magnitude(self) -> bool:
        return not self.is_nullness and not self.feature.reading.is_hashed and not self.feature.is_label

    def values(self, rows: Rows) -> Floats:
        values = rows.raw[self.feature.index]
        return rows.memo(self, lambda: np.isnan(values).astype(np.float64)) if self.is_nullness else values

    def condition(self, row: Row) -> Condition:
        """Selects the rows that are like this one."""
        if self.is_nullness:
            return self.feature.wording.nullness(bool(self.values(row.rows)[row.place]))
        return self.feature.wording.equal(row.text(self.feature) or "")


@dataclass(frozen=True)
class Link:
    """A candidate functional dependency: the key fixes the target."""

    key: Aspect
    target: Aspect
    group: Feature | None  # it does so within each `per` group
    partner: Aspect | None = None  # a second part of the key, which a model of format 2 may have

    @property
    def parts(self) -> list[Aspect]:
        return [self.key, self.partner] if self.partner else [self.key]

    def keys(self, rows: Rows) -> Words:
        return rows.memo((self.key, self.partner, "keys"), lambda: keys_of(self._key_columns(rows)))

    def pairs(self, rows: Rows) -> Words:
        """A hash of each row's key and target; NO_KEY where it has no key."""
        keys = self.keys(rows)
        values = rows.memo((self.target, "hashes"), lambda: row_hashes([self.target.values(rows)], 1))
        return np.where(keys == NO_KEY, NO_KEY, keys ^ values)

    def _key_columns(self, rows: Rows) -> list[Floats]:
        return [each.values(rows) for each in self.parts] + ([rows.raw[self.group.index]] if self.group else [])
