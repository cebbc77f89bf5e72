"""Traces the hits on a row to its wrong cells. A wrong cell upsets every check that reads it, and counts once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from oddduck.udfs.detector.check import FLAG_SCORE, Cells, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.detector import Detector
from oddduck.udfs.detector.findings import Finding
from oddduck.udfs.detector.rows import Row

_BENEFIT_OF_DOUBT = 2.0  # the support by which another suspect must outweigh a check's first


@dataclass(eq=False)
class Cause:
    """One wrong cell, or the row as a whole."""

    hit: Hit
    cell: Feature | None
    witnesses: Sequence[Feature]
    finding: Finding
    effects: list[Hit] = field(default_factory=list)  # other hits that the same cell accounts for
    leader: "Cause | None" = None  # of an echo, whose finding is the leader's

    @property
    def hits(self) -> list[Hit]:
        return [self.hit, *self.effects]

    @property
    def score(self) -> float:
        return max(hit.score for hit in self.hits)

    @property
    def severity(self) -> Severity:
        """The gravest of its hits. A near miss is a cause only where a quota flags its row, and then a warning."""
        return max(hit.severity or Severity.WARNING for hit in self.hits)


def hits_by_row(detector: Detector, hits: Sequence[Hits], rows: dict[int, Row]) -> dict[int, list[Hit]]:
    """Gather the hits on the rows at these places."""
    found: dict[int, list[Hit]] = {place: [] for place in rows}
    is_wanted = np.zeros(next(iter(rows.values())).rows.count if rows else 0, bool)
    is_wanted[list(rows)] = True
    for check, (places, scores, facts, severities) in zip(detector.checks, hits, strict=True):
        wanted = np.flatnonzero(is_wanted[places]) if rows and len(places) else ()
        if len(wanted):
            told = zip(*(np.asarray(each)[wanted].tolist() for each in facts), strict=True) if facts else repeat(())
            grades = severities[wanted].tolist() if len(severities) else repeat(0)
            for place, score, own, grade in zip(places[wanted].tolist(), scores[wanted].tolist(), told, grades):  # noqa: B905
                found[place].append(Hit(check, rows[place], score, own, Severity(grade) if grade else None))
    return found


def causes_of(detector: Detector, hits: Sequence[Hit]) -> list[Cause]:
    """Find the causes of one row's hits, gravest first."""
    flagging = [(hit, hit.check.cells(hit)) for hit in hits if hit.severity]
    if not flagging:
        return []
    support = _support(hits) if len(hits) > 1 else defaultdict(float)
    flagging.sort(key=lambda each: _directness(each[0], each[1], support))
    causes: list[Cause] = []
    for hit, cells in flagging:
        involved = (*cells.suspects, *cells.witnesses)
        earlier = next(
            (each for each in causes if each.cell in involved or hit.check.precedence is Precedence.ROW), None
        )
        if earlier:
            earlier.effects.append(hit)
        else:
            causes.append(cause_of(hit, cells, support))
    if len(causes) > 1:
        causes = _without_bystanders(causes)
        _join_echoes(detector, causes)
        causes.sort(key=lambda each: (bool(each.leader), -each.severity, -each.score))
    return causes


def cause_of(hit: Hit, cells: Cells, support: dict[Feature, float]) -> Cause:
    cell = cells.suspects[0] if cells.suspects else None
    for other in cells.suspects[1:]:
        if cell and support[other] > support[cell] + _BENEFIT_OF_DOUBT * (cell is cells.suspects[0]):
            cell = other
    witnesses = [each for each in (*cells.suspects, *cells.witnesses) if each is not cell]
    return Cause(hit, cell, witnesses, hit.check.finding(hit, cell))


def _support(hits: Sequence[Hit]) -> dict[Feature, float]:
    """How much all hits, flagging or not, point to each cell."""
    support: dict[Feature, float] = defaultdict(float)
    for hit in hits:
        if hit.check.precedence is not Precedence.ROW:
            suspects, witnesses = hit.check.cells(hit)
            score = min(hit.score, 3 * FLAG_SCORE)
            for feature in suspects:
                support[feature] += score / len(suspects)
            for feature in witnesses:
                support[feature] += score / (1 + len(suspects) + len(witnesses))
    return support


def _directness(hit: Hit, cells: Cells, support: dict[Feature, float]) -> tuple[bool, int, int, float, float]:
    """A sort key that puts the hit which should be the cause before its effects."""
    lead = max((support[each] for each in cells.suspects), default=0.0)
    return hit.severity is Severity.NOTE, hit.check.precedence, -(hit.check.basis >= Basis.SYMPTOM), -lead, -hit.score


def _without_bystanders(causes: list[Cause]) -> list[Cause]:
    """Make an effect of each cause that looks off only beside a cell that is wrong in its own right."""
    kept = list(causes)
    for cause in causes:
        if cause.hit.check.precedence is Precedence.CONTEXT:
            flagged = (each for each in kept if each is not cause and each.severity > Severity.NOTE)
            culprit = next((each for each in flagged if each.cell in cause.witnesses), None)
            if culprit:
                culprit.effects += cause.hits
                kept.remove(cause)
    return kept


def _join_echoes(detector: Detector, causes: Sequence[Cause]) -> None:
    by_place = {detector.places[cause.hit.check]: cause for cause in causes if cause.severity > Severity.NOTE}
    for place, cause in by_place.items():
        cause.leader = next(
            (by_place[each] for each in detector.echoes.leaders.get(place, ()) if each in by_place), None
        )
    for cause in causes:
        while cause.leader and cause.leader.leader:
            cause.leader = cause.leader.leader
        cause.finding = (cause.leader or cause).finding
