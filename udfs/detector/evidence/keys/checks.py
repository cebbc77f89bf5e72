"""Judges and words repeated and missing keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Bools
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.check import CellCheck, Cells, Check, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import MOST_LISTED, spoken_list
from oddduck.udfs.detector.counts import Counts, KeyIndex
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.evidence.keys.candidates import Key
from oddduck.udfs.detector.evidence.keys.ledgers import Count
from oddduck.udfs.detector.exhibits import Copies, Majority
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.sqlgen.literals import identifier


@dataclass(frozen=True, eq=False)
class Repeats(Check):
    """Flags every holder of a repeated key, since nothing tells which came by it rightly."""

    evidence = "keys"
    precedence = Precedence.LAW
    needs_review = False

    key: Key
    count: Count
    firmness: Basis
    repeated_rows: "Repeats | None" = None  # those are a finding of their own
    holders: Counts | None = None

    @property
    def reads(self) -> Sequence[Feature]:
        return self.key.features

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.count.repeated)

    def _is_repeated(self, rows: Rows) -> Bools:
        return rows.memo(self, lambda: self._index.places(self.key.of(rows)) >= 0)

    def judge(self, rows: Rows) -> Hits:
        is_hit = self._is_repeated(rows)
        if self.repeated_rows:
            is_hit = is_hit & ~self.repeated_rows._is_repeated(rows)
        places = np.flatnonzero(is_hit)
        return Hits(places, scores_of_odds(np.full(len(places), self.count.present / self.count.repeats)))

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        return Grounds(self.firmness)

    def cells(self, hit: Hit) -> Cells:
        return Cells([]) if self.key.is_row else super().cells(hit)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        key = f"keys: repeated {self.key.name}"
        if self.key.is_row:
            return Finding(key, f"every judged column{self._but} is the same as in another row")
        names, verb = spoken_list([each.name for each in self.reads]), "is" if len(self.reads) == 1 else "are"
        instance = hit.row.instance(self.reads[0]) if self.count.repeats <= MOST_LISTED else ""
        return Finding(key, f"{names} {verb} the same as in another row", instance=instance)

    @property
    def _but(self) -> str:
        return f" but {spoken_list([each.name for each in self.key.ignored])}" if self.key.ignored else ""

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        row = hit.row
        copies = Copies(self.key.of(row.rows).item(row.place))
        others = self.holders.of(self.key.of(row.rows)[row.place, None]).item() - 1 if self.holders else 1
        in_others = f"{others:,} other row" + "s" * (others != 1)
        repeated, present, repeats = self.count
        single = f"{present - repeats - len(repeated):,} of the {present:,}"
        if self.key.is_row:
            return Clause(
                f"this row is a copy of {in_others}{self._but and ' in all' + self._but}; {single} rows are unique",
                "a unique row",
                exhibit=copies,
            )
        among = row.peer_group(*(each.wording.equal(row.text(each) or "") for each in self.reads))
        same = "".join(f" with {each.wording.equal(row.text(each) or '').words}" for each in self.reads[1:])
        text = f"{row.says(self.reads[0])}, as in {in_others}{same}; it is unique in {single} rows"
        return Clause(text, "a unique value", among.sql, exhibit=copies)

    def new_tally(self) -> Counts:
        return Counts(max(len(self.count.repeated), 1))

    def tally(self, rows: Rows, is_flagged: Bools, tally: Counts) -> None:
        tally.add(self.key.of(rows)[self._is_repeated(rows)])

    def tallied(self, tally: Counts) -> Self:
        return replace(self, holders=tally)

    def stored(self) -> None:
        return None


@dataclass(frozen=True, eq=False)
class MissingKey(CellCheck):
    evidence = "keys"
    precedence = Precedence.CELL
    needs_review = False

    present: int
    missing: int

    def judge(self, rows: Rows) -> Hits:
        places = np.flatnonzero(np.isnan(rows.raw[self.feature.index]))
        if len(places):  # text that could not be read is not missing
            places = places[rows.texts(self.feature).indices[places] < 0]
        return Hits(places, scores_of_odds(np.full(len(places), self.present / max(self.missing, 1))))

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        return Grounds(Basis.DAMAGE if self.feature.role is Role.UNIQUE else Basis.LAW)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        name, rule = self.feature.name, f"{identifier(self.feature.field)} IS NULL"
        return Finding(f"keys: missing {name}", f"{name} is NULL, though it identifies the rows", rule)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        rows = hit.row.others(self.present)
        exhibit = Majority("a value", self.present)
        return Clause(f"{hit.row.says(self.feature)}, but it is the key of {rows}", "a value", exhibit=exhibit)
