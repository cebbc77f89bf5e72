"""Combines the hits of all checks into each row's score and severity."""

from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.detector.check import FLAG_SCORE, Check, Hits, Precedence
from oddduck.udfs.detector.detector import Detector

ORDINARY_SCORE = 0.3  # of a row of which nothing is known


def row_severities(hits: Sequence[Hits], count: int) -> Array:
    """The gravest severity of each row's hits, or 0."""
    severities = np.zeros(count, np.int8)
    for own in hits:
        if len(own.severities):
            severities[own.rows] = np.maximum(severities[own.rows], own.severities)
    return severities


def row_scores(detector: Detector, hits: Sequence[Hits], count: int) -> Floats:
    """Score each row by its strongest evidence, never an average, so that one impossible cell wins."""
    strongest, overall = np.zeros(count), np.full(count, ORDINARY_SCORE)
    for check, (rows, scores, _, _) in zip(detector.checks, hits, strict=True):
        if check.precedence is Precedence.ROW:
            overall[rows] = scores
        elif len(rows) and len(counting := (scores > (0 if check.is_chance else detector.onset)).nonzero()[0]):
            places = rows[counting]
            strongest[places] = np.maximum(strongest[places], faded(check, scores[counting], detector.onset))
    return blended(strongest, overall) if strongest.any() else overall


def faded(check: Check, scores: Floats, onset: float) -> Floats:
    """What hits count for in a ranking."""
    if check.is_chance:
        return scores
    return np.where(scores > FLAG_SCORE, scores, FLAG_SCORE * np.sqrt((scores - onset).clip(0) / (FLAG_SCORE - onset)))


def blended(strongest: Floats, overall: Floats) -> Floats:
    """The greater of two scores, raised by the other, though never across the flag's threshold.

    >>> blended(np.array([0, 2, 4, 6]), np.array([2, 2, 2, 2])).tolist()
    [2.0, 3.0, 4.0, 8.0]
    """
    high, low = np.maximum(strongest, overall), np.minimum(strongest, overall)
    share = np.where(high > FLAG_SCORE, 1.0, 1 - high / FLAG_SCORE)
    return high + share * low
