"""Judges and words repeated and missing keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Bools, Words
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.check import Cells, Check, Clause, Finding, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import spoken_list
from oddduck.udfs.detector.counts import Counts, KeyIndex
from oddduck.udfs.detector.evidence.keys.candidates import Key
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.sqlgen.literals import identifier


@dataclass(frozen=True, eq=False)
class Repeats(Check):
    """Flags every holder of a repeated key, since nothing tells which came by it rightly."""

    evidence = "keys"
    precedence = Precedence.LAW

    key: Key
    repeated: Words
    present: int
    repeats: int
    repeated_rows: "Repeats | None" = None  # those are a finding of their own
    holders: Counts | None = None

    @property
    def reads(self) -> Sequence[Feature]:
        return self.key.features

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.repeated)

    def _is_repeated(self, rows: Rows) -> Bools:
        return rows.memo(self, lambda: self._index.places(self.key.of(rows)) >= 0)

    def judge(self, rows: Rows) -> Hits:
        is_hit = self._is_repeated(rows)
        if self.repeated_rows:
            is_hit = is_hit & ~self.repeated_rows._is_repeated(rows)
        places = np.flatnonzero(is_hit)
        return Hits(places, scores_of_odds(np.full(len(places), self.present / self.repeats)))

    def cells(self, hit: Hit) -> Cells:
        return Cells([]) if self.key.is_whole_row else super().cells(hit)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        if self.key.is_whole_row:
            return Finding("keys: repeated row", "every judged column is the same as in another row")
        names = [each.name for each in self.reads]
        verb = "is" if len(names) == 1 else "are"
        return Finding(f"keys: repeated {', '.join(names)}", f"{spoken_list(names)} {verb} the same as in another row")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        row = hit.row
        others = self.holders.of(self.key.of(row.rows)[row.place, None]).item() - 1 if self.holders else 1
        in_others = f"{others:,} other row" + "s" * (others != 1)
        single = f"{self.present - self.repeats - len(self.repeated):,} of the {self.present:,}"
        if self.key.is_whole_row:
            return Clause(f"this row is a copy of {in_others}; {single} rows are unique", "a unique row")
        among = row.peer_group(*(each.wording.equal(row.text(each) or "") for each in self.reads))
        same = "".join(f" with {each.wording.equal(row.text(each) or '').words}" for each in self.reads[1:])
        text = f"{row.says(self.reads[0])}, as in {in_others}{same}; it is unique in {single} rows"
        return Clause(text, "a unique value", among.sql)

    def new_tally(self) -> Counts:
        return Counts(max(len(self.repeated), 1))

    def tally(self, rows: Rows, is_flagged: Bools, tally: Counts) -> None:
        tally.add(self.key.of(rows)[self._is_repeated(rows)])

    def tallied(self, tally: Counts) -> Self:
        return replace(self, holders=tally)

    def stored(self) -> None:
        return None


@dataclass(frozen=True, eq=False)
class MissingKey(Check):
    evidence = "keys"
    precedence = Precedence.CELL

    feature: Feature
    present: int
    missing: int

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.feature]

    def judge(self, rows: Rows) -> Hits:
        places = np.flatnonzero(np.isnan(rows.raw[self.feature.index]))
        if len(places):  # text that could not be read is not missing
            places = places[rows.texts(self.feature).indices[places] < 0]
        return Hits(places, scores_of_odds(np.full(len(places), self.present / max(self.missing, 1))))

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        name, rule = self.feature.name, f"{identifier(self.feature.field)} IS NULL"
        return Finding(f"keys: missing {name}", f"{name} is NULL, though it identifies the rows", rule)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        rows = f"{self.present:,} {'training' if hit.row.is_new else 'other'} rows"
        return Clause(f"{hit.row.says(self.feature)}, but it is the key of {rows}", "a value")
