"""Findings that rest on counts: a rare value, a broken rule, or a hole."""

from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Ints
from oddduck.udfs.detector import checks
from oddduck.udfs.detector.axes import NULLNESS, RANGES, SPARE_CODES, counts_of
from oddduck.udfs.detector.emptiness import emptiest_cubes
from oddduck.udfs.explain.findings import Finding, Findings, have
from oddduck.udfs.explain.memo import Memo
from oddduck.udfs.explain.peer_groups import Row, Span


class Counts:
    def __init__(self, findings: Findings) -> None:
        self._findings, self._groups, self._model = findings, findings.groups, findings.groups.model
        self._counts, self._cubes = Memo(self._find_counts), Memo(self._find_cubes)

    def of_label(self, index: int, row: Row) -> Finding:
        check = self._findings.checks[index]
        is_rule = check.kind == checks.RULE
        axis = check.target if is_rule else check.axes[0]
        kind, column, size, _ = self._groups.axes[axis]
        wording, own = self._groups.wordings[column], row.codes[axis]
        spans = tuple((each, row.codes[each], row.codes[each]) for each in check.axes if is_rule)
        counts = self._counts[axis, spans]
        count = sum(counts[: size + 1]) - row.is_sampled
        usual = int(self._findings.centre(check, row)) if is_rule else counts.index(max(counts[:size], default=0))
        is_unseen = own == size and self._model.features[column].labels is not None
        value = wording.label(row.text(column) or "") if is_unseen else wording.text(row.values[column])
        if kind == NULLNESS:
            expected = "NULL" if usual else "a value"
        else:
            expected = wording.text(self._groups.value_of(axis, usual)) if 0 <= usual < size else "NULL"
        matching = counts[usual] if is_rule else counts[own] - row.is_sampled
        peers, detail = self._findings.peers(row, check.columns, spans, [column] * (kind != NULLNESS), count, matching)
        if is_rule:
            said = f"; {peers} {have(matching)} {expected}"
        elif is_unseen:
            said = ", which is unseen in " + peers.removeprefix("none of ")
        else:
            said = f", unlike any{peers.removeprefix('none')}" if count and not matching else f", like {peers}"
            said = f" rather than NULL{said}" if kind == NULLNESS and not own else said
        is_common = is_rule or kind == NULLNESS
        detail |= {
            "value": value,
            "expected": expected if is_common else f"a common value, such as {expected}",
        }
        detail["evidence"] = "rule" if is_rule else "rarity"
        return Finding(check.columns, f"{wording.name} is {value}{said}", detail)

    def _find_counts(self, key: tuple[int, tuple[Span, ...]]) -> list[int]:
        axis, spans = key
        codes = self._groups.codes[axis][self._groups.members(spans)]
        return np.bincount(codes, minlength=self._groups.axes[axis][2] + SPARE_CODES).tolist()

    def of_hole(self, index: int, row: Row) -> Finding:
        check = self._findings.checks[index]
        corners = self._cubes[index][tuple(row.codes[axis] for axis in check.axes)].tolist()
        spans = [(axis, *ends) for axis, ends in zip(check.axes, corners, strict=True)]
        # Say it of the column, a magnitude if possible, of which the others lead one to expect most.
        subjects = [span for span in spans if self._groups.axes[span[0]][0] == RANGES] or spans
        subject = max(subjects, key=lambda span: self._by_chance(span, spans, row)[2])
        others = [span for span in spans if span != subject]
        count, matching, expected = self._by_chance(subject, spans, row)
        kind, column, _, _ = self._groups.axes[subject[0]]
        columns = [column, *(self._groups.column_of(span[0]) for span in others)]
        peers, detail = self._findings.peers(row, columns, others, [column] * (kind != NULLNESS), count, matching)
        inside, wording = self._groups.condition(subject, row).words, self._groups.wordings[column]
        detail |= {"evidence": "hole", "value": wording.text(row.values[column]), "expected": f"not {inside}"}
        if kind == RANGES:
            detail["low"], detail["high"] = self._groups.bounds(subject, row)
        said = f"{peers} {have(matching)} {inside}, where chance would give {expected:,.0f}"
        return Finding(columns, f"{wording.name} is {detail['value']}; {said}", detail)

    def _by_chance(self, subject: Span, spans: Sequence[Span], row: Row) -> tuple[int, int, float]:
        """The other rows in the remaining spans; those in the subject too; and how many chance would give."""
        axis, first, last = subject
        size = self._groups.axes[axis][2]
        counts, overall = (
            self._counts[axis, tuple(span for span in spans if span != subject)],
            self._counts[axis, ()],
        )
        count = sum(counts[: size + 1]) - row.is_sampled
        share = sum(overall[first : last + 1]) / max(sum(overall[: size + 1]), 1)
        return count, sum(counts[first : last + 1]) - row.is_sampled, share * count

    def _find_cubes(self, index: int) -> Ints:
        axes, records = self._findings.checks[index].axes, self._model.parts.axes
        sizes = records["size"][axes]
        counts = counts_of(self._groups.codes, records["size"], np.array([axes])).reshape(sizes + SPARE_CODES)
        return emptiest_cubes(counts[None, *map(slice, sizes)], records["kind"][axes] == RANGES)[0]
