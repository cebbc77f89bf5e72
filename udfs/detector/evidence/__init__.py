"""The kinds of evidence, each a module of the shape `check.EvidenceKind`.

They propose and settle in this order. A kind does not learn from cells that an earlier one has screened.
"""

from oddduck.udfs.detector.check import EvidenceKind
from oddduck.udfs.detector.evidence import (
    duration,
    formula,
    hole,
    infinity,
    ordering,
    overall,
    peers,
    placeholder,
    ranges,
    rarity,
    time,
)

KINDS: tuple[EvidenceKind, ...] = (
    infinity,
    placeholder,
    time,
    ranges,
    ordering,
    duration,
    formula,
    peers,
    hole,
    rarity,
    overall,
)
