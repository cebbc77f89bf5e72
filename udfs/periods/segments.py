"""Finds the label that accounts for a change, by comparing sampled rows from before and after it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.columns.column import EXACT_INTEGERS, Field, Kind
from oddduck.udfs.columns.roles import UNUSED_ROLES
from oddduck.udfs.periods.figures import UNIT_FACTOR, Figure
from oddduck.udfs.periods.keys import Finding
from oddduck.udfs.periods.labels import MOST_LABELS
from oddduck.udfs.periods.summaries import Summaries, sampled
from oddduck.udfs.series.thresholds import SPREADS
from oddduck.udfs.sqlgen.literals import quoted, string

_LONGEST_LABEL = 200  # the sample cuts longer ones


class Segment(NamedTuple):
    predicate: str | None = None
    words: str = ""
    is_other_unit: bool = False  # its values have changed as by a slip of unit


class Comparison:
    """The sampled rows of the summaries `before`, followed by those of the summary `at`."""

    def __init__(self, summaries: Summaries, at: int, before: Ints) -> None:
        self._summaries, self._compared = summaries, np.append(before, at)
        self._places = summaries.places[self._compared]
        hashes = [sampled(summaries.parts["rows"], place).to_numpy() for place in self._places[:, None]]
        owners = np.repeat(np.arange(len(hashes)), [len(each) for each in hashes])
        # A sample by hash takes a row with all its copies, which are one witness. A pair's are drawn anew if need be.
        is_first = np.diff(np.concatenate(hashes), prepend=np.nan) != 0
        self._kept = np.flatnonzero(is_first | summaries.is_pair)
        self._owners = owners[self._kept]
        self.is_new: Bools = self._owners == len(before)
        self._parts = {field.name: part for field, part in summaries.columns()}

    def _values(self, column: str) -> Floats:
        return sampled(self._parts[column], self._places).to_numpy()[self._kept]

    def of_rows(self, figure: Figure) -> Floats | None:
        """For each row, the value whose mean the figure follows, or NaN."""
        return None if figure.of_rows is None else figure.of_rows(self._values(figure.column))

    @cached_property
    def _labels(self) -> tuple[list[tuple[Field, str]], Bools]:
        """The commonest labels of each column, as SQL; and for each label and row, whether the row has it."""
        labels, members = [], [np.empty((0, len(self._kept)), bool)]
        for field, part in self._summaries.columns():
            values = self._values(field.name)
            is_known, is_text = np.abs(values) < EXACT_INTEGERS, "labels" in part.type.names
            is_label = is_text or field.kind in (Kind.INTEGER, Kind.BOOLEAN)
            if is_label and self._summaries.selection.given_role(field) not in UNUSED_ROLES and is_known.any():
                given = sampled(part, self._places, "labels").take(self._kept) if is_text else pa.array(values)
                encoded = given.dictionary_encode()
                codes = np.where(is_known, encoded.indices.to_numpy(), -1)
                commonest = np.argsort(-np.bincount(codes[is_known]), stable=True)[:MOST_LABELS]
                for code, value in zip(commonest, encoded.dictionary.take(commonest).to_pylist(), strict=True):
                    if is_known[codes == code].any() and len(str(value)) < _LONGEST_LABEL:
                        labels.append((field, _literal(field, value)))
                        members.append(codes[None] == code)
        return labels, np.concatenate(members)

    def segment(self, figure: Figure) -> Segment:
        """The label whose rows changed while the others hardly did, if chance cannot explain the difference."""
        of_rows = self.of_rows(figure)
        if self.is_new.all() or not self.is_new.any() or (of_rows is None and figure.kind is not Finding.ROW_COUNT):
            return Segment()
        if figure.kind is Finding.LABELS and not figure.values[self._compared[-1]]:
            return Segment()  # the label is gone from all rows alike
        labels, members = self._labels
        inside, outside, share, certainty = (
            self._of_count(members) if of_rows is None else self._of_mean(members, of_rows)
        )
        explains = (np.abs(inside) > 4 * np.abs(outside)) & (np.abs(inside) * share > 2 * np.abs(outside) * (1 - share))
        explains &= (certainty > SPREADS) & np.array([field.name != figure.column for field, _ in labels], bool)
        if not explains.any():
            return Segment()
        best = int(np.argmax(np.where(explains, certainty, 0)))
        field, literal = labels[best]
        is_other_unit = figure.kind in (Finding.LEVEL, Finding.SPREAD) and self._is_other_unit(figure, members[best])
        return Segment(f"{quoted(field.name)} = {literal}", f", mostly where {field.name} = {literal}", is_other_unit)

    def _of_mean(self, members: Bools, of_rows: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """For each label: the change in its rows and in the others, its share of the new rows, and a z-score."""
        is_new, is_old = self.is_new & np.isfinite(of_rows), ~self.is_new & np.isfinite(of_rows)
        new, old = of_rows[is_new], of_rows[is_old]

        def change(chosen: Bools) -> Floats:
            """Rows of a label that is new are compared with all the old ones."""
            before = np.einsum("ij,j->i", chosen[:, is_old], old) / chosen[:, is_old].sum(axis=1)
            after = np.einsum("ij,j->i", chosen[:, is_new], new) / chosen[:, is_new].sum(axis=1)
            return after - np.where(np.isnan(before), old.sum() / len(old), before)

        inside, outside, share = change(members), change(~members), members[:, is_new].sum(axis=1) / len(new)
        variance = np.sum((new - new.sum() / len(new)) ** 2) / len(new)
        certainty = np.abs(inside - outside) * np.sqrt(len(new) * share * (1 - share) / variance)
        return inside, outside, share, certainty * (share * len(new) > SPREADS)

    def _of_count(self, members: Bools) -> tuple[Floats, Floats, Floats, Floats]:
        """The same, for the number of rows. Only a label that every earlier summary has can have grown or shrunk."""
        rows = self._summaries.rows[self._compared]
        growth, count = rows[-1] / rows[:-1].mean(), np.count_nonzero(self.is_new)
        new, old = members[:, self.is_new].mean(axis=1), members[:, ~self.is_new].mean(axis=1)
        is_steady = np.all([members[:, self._owners == owner].any(axis=1) for owner in range(len(rows) - 1)], axis=0)
        certainty = np.abs(new - old) * np.sqrt(count / (old * (1 - old)))
        return growth * new / old - 1, growth * (1 - new) / (1 - old) - 1, old, certainty * is_steady

    def _is_other_unit(self, figure: Figure, is_member: Bools) -> bool:
        sizes = np.abs(self._values(figure.column))
        new, old = (sizes[is_member & side & (sizes > 0)] for side in (self.is_new, ~self.is_new))
        return bool(len(new) and len(old) and abs(np.log(np.median(new) / np.median(old))) > np.log(UNIT_FACTOR))


def _literal(field: Field, value: str | float) -> str:
    if isinstance(value, str):
        return string(value)
    return str(bool(value)).lower() if field.kind is Kind.BOOLEAN else str(int(value))
