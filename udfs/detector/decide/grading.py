"""Gives each hit its severity."""

import math

import numpy as np

from oddduck.udfs.arrays import Array
from oddduck.udfs.detector.check import FLAG_SCORE, Check, Hit, Hits
from oddduck.udfs.detector.decide import size
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.decide.populations import Population
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.rows import Rows

_FIRM = 0.01  # of the rows break a law that is beyond doubt
_LEAST_NOTE, _GREATEST_NOTE = 3.4, 3.6  # notes keep their order, below the closest misses that nothing explains
_COMMON_NOTE = 2.0  # the score of a note that all rows share, which does not rank them; each power of ten adds 1


def graded(check: Check, hits: Hits, rows: Rows) -> Hits:
    """The hits with their severities. A note scores too little to flag its row."""
    if not len(hits.rows) or not len(places := (hits.scores > FLAG_SCORE).nonzero()[0]):
        return hits
    objections = hits.take(places)
    severities = np.zeros(len(hits.rows), np.int8)
    severities[places] = _severities(check, objections, check.grounds(rows, objections), rows)
    as_notes = _GREATEST_NOTE - (_GREATEST_NOTE - _LEAST_NOTE) * FLAG_SCORE / hits.scores
    if explained := sum(ruling.explained for ruling in check.rulings):
        as_notes = np.minimum(as_notes, _COMMON_NOTE - math.log10(explained))
    scores = np.where(severities == Severity.NOTE, as_notes, hits.scores)
    return Hits(hits.rows, scores, hits.facts, severities)


def _severities(check: Check, hits: Hits, grounds: Grounds, rows: Rows) -> Array:
    basis, amounts = np.broadcast_to(grounds.basis, len(hits.rows)), grounds.amounts
    if any(ruling.is_loose for ruling in check.rulings):
        basis = np.minimum(basis, Basis.HUNCH)
    is_harmless, is_certain = basis <= Basis.HUNCH, basis == Basis.LAW
    if amounts is not None:
        is_harmless = (basis == Basis.STYLE) | ~size.matters(check.reads[0], basis, amounts)
        is_certain &= ~size.is_slight(check.reads[0], amounts)
        is_certain |= size.is_gross(check.reads[0], basis, amounts)
    for ruling in check.rulings:
        is_ruled = np.broadcast_to(grounds.variants == ruling.variant, len(hits.rows))
        if ruling.population:
            is_harmless |= is_ruled & ruling.population.has(rows)[hits.rows]
        if ruling.share > _FIRM:
            is_certain &= ~is_ruled
    answers = [basis == Basis.DAMAGE, is_harmless, is_certain | (basis == Basis.SYMPTOM)]
    return np.select(answers, [Severity.ERROR, Severity.NOTE, Severity.ERROR], Severity.WARNING)


def population_for(hit: Hit) -> Population | None:
    """The population that accounts for some rows that break the rule in the same way as this hit's."""
    if hit.severity is None or not any(ruling.population for ruling in hit.check.rulings):
        return None
    alone = Hits(np.array([hit.row.place]), np.array([hit.score]), [np.array([each]) for each in hit.facts])
    variant = hit.check.grounds(hit.row.rows, alone).variants
    return next((each.population for each in hit.check.rulings if each.variant == variant), None)
