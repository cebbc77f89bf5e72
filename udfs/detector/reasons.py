"""Says in one sentence why a row is flagged or, if it is not, what is least usual in it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from oddduck.udfs.detector.check import FLAG_SCORE, Clause, Hit, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.combine import Cause, cause_of, causes_of, faded
from oddduck.udfs.detector.detector import Detector
from oddduck.udfs.detector.rows import Row

_NOTABLE = 1.0  # a row that scores less is ordinary
_OVERALL_LEAD = 0.75  # a check explains better than the overall distance, even with only this share of its score
_MOST_REMARKS = 3


class Statement(NamedTuple):
    """A clause, with what it is about."""

    cause: Cause
    feature: Feature | None
    clause: Clause


class Told(NamedTuple):
    cause: Cause
    text: str
    suggestion: str | None


class Reason(NamedTuple):
    text: str
    columns: list[str]  # the wrong cells first
    statements: list[Statement]
    causes: list[Told]


def reason_for(detector: Detector, hits: Sequence[Hit], accepted: Collection[str]) -> Reason:
    """From the hits of one row."""
    causes = main_causes(detector, hits, accepted)
    news = [_cause(hit) for hit in hits if hit.check.is_always_told and hit.score <= FLAG_SCORE]
    news = [each for each in news if all(each.cell is not cause.cell for cause in causes)]
    texts, statements, told = [], [], []
    for cause in causes + news:
        text, own = _statements(detector, cause)
        texts.append(text)
        statements += own
        told.append(Told(cause, text, own[0].clause.suggestion))
    names = [each.feature.name for each in statements if each.feature]
    names += [each.name for cause in causes if cause.cell for each in cause.witnesses]
    text = "; also, ".join(texts) or "Nothing stands out"
    return Reason(f"{text}.", list(dict.fromkeys(names)), statements, told[: len(causes)])


def main_causes(detector: Detector, hits: Sequence[Hit], accepted: Collection[str]) -> list[Cause]:
    """Those that flag a row; if none does, the strongest of what is left."""
    flagging = causes_of(detector, hits)
    if not flagging:
        return _weak_causes(hits, detector.onset)
    causes = [each for each in flagging if each.finding.key not in accepted]
    known = {each.cell for each in flagging}  # what an accepted finding accounts for is no news
    return causes or _weak_causes([hit for hit in hits if known.isdisjoint(hit.check.reads)], detector.onset)


def _weak_causes(hits: Sequence[Hit], onset: float) -> list[Cause]:
    def merit(hit: Hit) -> float:
        if hit.check.precedence is Precedence.ROW:
            return _OVERALL_LEAD * hit.score
        counts = hit.check.is_chance or hit.score > onset
        return faded(hit.check, np.array(hit.score), onset).item() if counts else 0.0

    return [_cause(max(hits, key=merit) if len(hits) > 1 else hits[0])] if hits else []


def _cause(hit: Hit) -> Cause:
    return cause_of(hit, hit.check.cells(hit), defaultdict(float))


def _statements(detector: Detector, cause: Cause) -> tuple[str, list[Statement]]:
    clause = cause.hit.check.describe(cause.hit, cause.cell)
    if cause.hit.check.precedence is not Precedence.ROW:
        if cause.effects and clause.suggestion is None:
            clause = clause._replace(suggestion=_suggestion(cause))
        return clause.text, [Statement(cause, cause.cell, clause)]
    is_ordinary = cause.score < _NOTABLE
    remarks = []
    for feature in cause.witnesses[: 1 if is_ordinary else _MOST_REMARKS]:
        remarks.append(Statement(cause, feature, _remark(detector, feature, cause.hit.row)))
    if not remarks:
        return "Nothing stands out" if is_ordinary else clause.text, [Statement(cause, None, clause)]
    opening = "Nothing stands out; least usual" if is_ordinary else clause.text
    return f"{opening}: " + "; also, ".join([each.clause.text for each in remarks]), remarks


def _remark(detector: Detector, feature: Feature, row: Row) -> Clause:
    for check in detector.checks_of[feature]:
        if remark := check.remark(row):
            return remark
    return Clause(row.says(feature))


def _suggestion(cause: Cause) -> str | None:
    """Another check that suspects the same cell may know its value."""
    for hit in cause.effects:
        if hit.check.precedence is not Precedence.RANGE and cause.cell in hit.check.cells(hit).suspects:
            suggestion = hit.check.describe(hit, cause.cell).suggestion
            if suggestion is not None:
                return suggestion
    return None
