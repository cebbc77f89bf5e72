"""From the hits of all checks to a row's score, its wrong cells and their findings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.check import FLAG_SCORE, Cells, Check, Finding, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.detector import Detector
from oddduck.udfs.detector.rows import Row

ORDINARY_SCORE = 0.3  # of a row of which nothing is known
_BENEFIT_OF_DOUBT = 2.0  # the support by which another suspect must outweigh a check's first


def row_scores(detector: Detector, hits: Sequence[Hits], count: int) -> Floats:
    """The strongest evidence, never an average, so that one impossible cell wins."""
    strongest, overall = np.zeros(count), np.full(count, ORDINARY_SCORE)
    for check, (rows, scores, _) in zip(detector.checks, hits, strict=True):
        if check.precedence is Precedence.ROW:
            overall[rows] = scores
        elif len(rows):
            counting = np.flatnonzero(scores > (0 if check.is_chance else detector.onset))
            places = rows[counting]
            strongest[places] = np.maximum(strongest[places], faded(check, scores[counting], detector.onset))
    return blended(strongest, overall)


def faded(check: Check, scores: Floats, onset: float) -> Floats:
    """What hits count for in a ranking."""
    if check.is_chance:
        return scores
    return np.where(scores > FLAG_SCORE, scores, FLAG_SCORE * np.sqrt((scores - onset).clip(0) / (FLAG_SCORE - onset)))


def blended(strongest: Floats, overall: Floats) -> Floats:
    """The greater, raised by the other, though never across the flag's threshold.

    >>> blended(np.array([0, 2, 4, 6]), np.array([2, 2, 2, 2])).tolist()
    [2.0, 3.0, 4.0, 8.0]
    """
    high, low = np.maximum(strongest, overall), np.minimum(strongest, overall)
    share = np.where(high > FLAG_SCORE, 1.0, 1 - high / FLAG_SCORE)
    return high + share * low


@dataclass(eq=False)
class Cause:
    """One wrong cell, or the row as a whole."""

    hit: Hit
    cell: Feature | None
    witnesses: Sequence[Feature]
    finding: Finding
    score: float  # the greatest of its own and its effects'
    effects: list[Hit] = field(default_factory=list)  # other hits that the same cell accounts for
    leader: "Cause | None" = None  # of an echo, whose finding is the leader's

    @property
    def hits(self) -> list[Hit]:
        return [self.hit, *self.effects]


def hits_by_row(detector: Detector, hits: Sequence[Hits], rows: dict[int, Row]) -> dict[int, list[Hit]]:
    """For the rows at these places."""
    found: dict[int, list[Hit]] = {place: [] for place in rows}
    is_wanted = np.zeros(next(iter(rows.values())).rows.count if rows else 0, bool)
    is_wanted[list(rows)] = True
    for check, (places, scores, facts) in zip(detector.checks, hits, strict=True):
        wanted = np.flatnonzero(is_wanted[places]) if rows and len(places) else ()
        if len(wanted):
            told = zip(*(np.asarray(each)[wanted].tolist() for each in facts), strict=True) if facts else repeat(())
            for place, score, own in zip(places[wanted].tolist(), scores[wanted].tolist(), told, strict=False):
                found[place].append(Hit(check, rows[place], score, own))
    return found


def causes_of(detector: Detector, hits: Sequence[Hit]) -> list[Cause]:
    """Of one row, strongest first. A wrong cell upsets every check that reads it, and counts once."""
    flagging = [(hit, hit.check.cells(hit)) for hit in hits if hit.score > FLAG_SCORE]
    if not flagging:
        return []
    support = _support(hits) if len(hits) > 1 else defaultdict(float)
    flagging.sort(key=lambda each: (each[0].check.precedence, -_lead(each[1], support), -each[0].score))
    causes: list[Cause] = []
    for hit, cells in flagging:
        involved = (*cells.suspects, *cells.witnesses)
        earlier = next((each for each in causes if each.cell in involved or not cells.suspects), None)
        if earlier:
            earlier.effects.append(hit)
            earlier.score = max(earlier.score, hit.score)
        else:
            causes.append(cause_of(hit, cells, support))
    if len(causes) > 1:
        causes = _without_bystanders(causes)
        _join_echoes(detector, causes)
        causes.sort(key=lambda each: (bool(each.leader), -each.score))
    return causes


def cause_of(hit: Hit, cells: Cells, support: dict[Feature, float]) -> Cause:
    cell = cells.suspects[0] if cells.suspects else None
    for other in cells.suspects[1:]:
        if cell and support[other] > support[cell] + _BENEFIT_OF_DOUBT * (cell is cells.suspects[0]):
            cell = other
    witnesses = [each for each in (*cells.suspects, *cells.witnesses) if each is not cell]
    return Cause(hit, cell, witnesses, hit.check.finding(hit, cell), hit.score)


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


def _lead(cells: Cells, support: dict[Feature, float]) -> float:
    return max((support[each] for each in cells.suspects), default=0.0)


def _without_bystanders(causes: list[Cause]) -> list[Cause]:
    """A cell that looks off only beside another that is wrong in its own right is not wrong."""
    kept = list(causes)
    for cause in causes:
        if cause.hit.check.precedence is Precedence.CONTEXT:
            culprit = next((each for each in kept if each is not cause and each.cell in cause.witnesses), None)
            if culprit:
                culprit.effects += cause.hits
                culprit.score = max(culprit.score, cause.score)
                kept.remove(cause)
    return kept


def _join_echoes(detector: Detector, causes: Sequence[Cause]) -> None:
    by_place = {detector.places[cause.hit.check]: cause for cause in causes}
    for place, cause in by_place.items():
        cause.leader = next(
            (by_place[each] for each in detector.echoes.leaders.get(place, ()) if each in by_place), None
        )
    for cause in causes:
        while cause.leader and cause.leader.leader and cause.leader.leader is not cause:
            cause.leader = cause.leader.leader
        cause.finding = (cause.leader or cause).finding
