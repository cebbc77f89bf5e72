"""Says in one sentence why a row is flagged or, if it is not, what is least usual in it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddduck.udfs.detector.check import Hit, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import spoken_list
from oddduck.udfs.detector.decide.causes import Cause, cause_of, causes_of
from oddduck.udfs.detector.decide.gate import Gate
from oddduck.udfs.detector.decide.grading import population_for
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.detector import Detector
from oddduck.udfs.detector.findings import Clause
from oddduck.udfs.detector.rows import Row
from oddduck.udfs.detector.scoring import faded

_NOTABLE = 1.0  # a row that scores less is ordinary
_OVERALL_LEAD = 0.75  # a check explains better than the overall distance, even with only this share of its score
_MOST_REMARKS = 3
_MOST_ALIKE = 2  # clauses of one form that are each spelled out
_MOST_NAMED = 8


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


def reason_for(detector: Detector, hits: Sequence[Hit], gate: Gate) -> Reason:
    """Word the hits of one row."""
    causes = main_causes(detector, hits, gate)
    news = [_cause(hit) for hit in hits if hit.check.is_always_told and not hit.severity]
    news = [each for each in news if all(each.cell is not cause.cell for cause in causes)]
    statements, told = [], []
    for cause in causes + news:
        text, own = statements_of(detector, cause)
        statements += own
        told.append(Told(cause, text, own[0].clause.suggestion))
    names = [each.feature.name for each in statements if each.feature]
    names += [each.name for cause in causes if cause.cell for each in cause.witnesses]
    text = "; also, ".join(_without_repeats(told)) or "Nothing stands out"
    return Reason(f"{text}.", list(dict.fromkeys(names)), statements, told[: len(causes)])


def _without_repeats(told: Sequence[Told]) -> list[str]:
    """The clauses of a reason. Where many cells are off in one way, the leading clause only names the others."""
    if len(told) <= _MOST_ALIKE:
        return [each.text for each in told]
    alike: dict[object, list[Told]] = defaultdict(list)
    for each in told:
        alike[_form(each.cause)].append(each)
    texts = []
    for lead, *others in alike.values():
        names = [each.cause.cell.name for each in others if each.cause.cell]
        if len(names) < _MOST_ALIKE:
            texts += [each.text for each in (lead, *others)]
        else:
            texts.append(f"{lead.text}; {spoken_list(names, most=_MOST_NAMED)} are off too")
    return texts


def _form(cause: Cause) -> object:
    """What causes share if their clauses say the same of different cells: the finding's key, but for the column."""
    lead = cause.leader or cause
    kind, _, subject = lead.finding.key.partition(": ")
    return (kind, subject.replace(lead.cell.name, "", 1)) if cause.cell and lead.cell else cause


def main_causes(detector: Detector, hits: Sequence[Hit], gate: Gate) -> list[Cause]:
    """Find the causes that flag a row. If there are none, its notes; or else the strongest of its near misses."""
    found = causes_of(detector, hits)
    causes = [each for each in found if not gate.accepts(each.finding)]
    known = {each.cell for each in found}  # what an accepted finding accounts for is no news
    return (
        [each for each in causes if each.severity >= gate.least]
        or causes
        or _weak_causes([hit for hit in hits if known.isdisjoint(hit.check.reads) and not hit.severity], detector.onset)
    )


def _weak_causes(hits: Sequence[Hit], onset: float) -> list[Cause]:
    def merit(hit: Hit) -> float:
        if hit.check.precedence is Precedence.ROW:
            return _OVERALL_LEAD * hit.score
        counts = hit.check.is_chance or hit.score > onset
        return faded(hit.check, np.array(hit.score), onset).item() if counts else 0.0

    return [_cause(max(hits, key=merit) if len(hits) > 1 else hits[0])] if hits else []


def _cause(hit: Hit) -> Cause:
    return cause_of(hit, hit.check.cells(hit), defaultdict(float))


def statements_of(detector: Detector, cause: Cause) -> tuple[str, list[Statement]]:
    """Word one cause: its part of the reason, and the clauses in that part."""
    clause = cause.hit.check.describe(cause.hit, cause.cell)
    if cause.hit.check.precedence is not Precedence.ROW:
        if cause.effects and clause.suggestion is None:
            clause = clause._replace(suggestion=_suggestion(cause))
        if cause.severity is Severity.NOTE:
            clause = clause._replace(text="; ".join(filter(None, [clause.text, excuse_of(cause)])), suggestion=None)
        return clause.text, [Statement(cause, cause.cell, clause)]
    is_ordinary = cause.score < _NOTABLE
    remarks = []
    for feature in cause.witnesses[: 1 if is_ordinary else _MOST_REMARKS]:
        remarks.append(Statement(cause, feature, _remark(detector, feature, cause.hit.row)))
    if not remarks:
        return "Nothing stands out" if is_ordinary else clause.text, [Statement(cause, None, clause)]
    opening = "Nothing stands out; least usual" if is_ordinary else clause.text
    return f"{opening}: " + "; also, ".join([each.clause.text for each in remarks]), remarks


def excuse_of(cause: Cause) -> str:
    """The clause that says which population makes a cause a mere note, if one does."""
    population = population_for(cause.hit) if cause.severity is Severity.NOTE else None
    if population and population.has(cause.hit.row.rows)[cause.hit.row.place]:
        return f"but that is usual where {population.condition.words}"
    return ""


def _remark(detector: Detector, feature: Feature, row: Row) -> Clause:
    for check in detector.checks_of[feature]:
        if remark := check.remark(row):
            return remark
    return Clause(row.says(feature))


def _suggestion(cause: Cause) -> str | None:
    """Get a suggested value from another check that suspects the same cell."""
    for hit in cause.effects:
        if hit.severity is not Severity.NOTE and cause.cell in hit.check.cells(hit).suspects:
            suggestion = hit.check.describe(hit, cause.cell).suggestion
            if suggestion is not None:
                return suggestion
    return None
