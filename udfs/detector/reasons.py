"""Says in one sentence why a row is flagged or, if it is not, what is least usual in it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from oddduck.udfs.detector.check import FLAG_SCORE, Clause, Hit, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.combine import Cause, cause_of, causes_of, faded
from oddduck.udfs.detector.detector import Detector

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
    told = {each.cell for each in causes}
    news = [_cause(hit) for hit in hits if hit.check.is_always_told and hit.score <= FLAG_SCORE]
    parts = [_statements(detector, cause) for cause in (*causes, *(each for each in news if each.cell not in told))]
    statements = [each for _, of_cause in parts for each in of_cause]
    features = [each.feature for each in statements]
    features += [each for cause in causes if cause.cell for each in cause.witnesses]
    return Reason(
        ("; also, ".join([text for text, _ in parts]) or "Nothing stands out") + ".",
        [each.name for each in dict.fromkeys(features) if each],
        statements,
        [Told(cause, text, first.clause.suggestion) for cause, (text, (first, *_)) in zip(causes, parts, strict=False)],
    )


def main_causes(detector: Detector, hits: Sequence[Hit], accepted: Collection[str]) -> list[Cause]:
    """Those that flag a row; if none does, the strongest of what is left."""
    flagging = causes_of(detector, hits)
    causes = [each for each in flagging if each.finding.key not in accepted]
    known = {each.cell for each in flagging}  # what an accepted finding accounts for is no news
    return causes or _weak_causes([hit for hit in hits if not known or known.isdisjoint(hit.check.reads)])


def _weak_causes(hits: Sequence[Hit]) -> list[Cause]:
    def merit(hit: Hit) -> float:
        if hit.check.precedence is Precedence.ROW:
            return _OVERALL_LEAD * hit.score
        return faded(hit.check, np.array([hit.score])).item()

    return [_cause(max(hits, key=merit))] if hits else []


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
        remark = next(filter(None, (check.remark(cause.hit.row) for check in detector.checks_of[feature])), None)
        remarks.append(Statement(cause, feature, remark or Clause(cause.hit.row.says(feature))))
    if not remarks:
        return "Nothing stands out" if is_ordinary else clause.text, [Statement(cause, None, clause)]
    opening = "Nothing stands out; least usual" if is_ordinary else clause.text
    return f"{opening}: " + "; also, ".join([each.clause.text for each in remarks]), remarks


def _suggestion(cause: Cause) -> str | None:
    """Another check that suspects the same cell may know its value."""
    for hit in cause.effects:
        if hit.check.precedence is not Precedence.RANGE and cause.cell in hit.check.cells(hit).suspects:
            suggestion = hit.check.describe(hit, cause.cell).suggestion
            if suggestion is not None:
                return suggestion
    return None
