"""The kinds of evidence, each a module of the shape `check.EvidenceKind`.

They propose and settle in this order. A kind does not learn from cells that an earlier one has screened.
"""

from oddduck.udfs.detector.check import EvidenceKind
from oddduck.udfs.detector.evidence import (
    damage,
    dependency,
    duration,
    format,
    formula,
    gross,
    hole,
    infinity,
    keys,
    ordering,
    overall,
    peers,
    placeholder,
    ranges,
    rarity,
    sequence,
    spelling,
    time,
)

KINDS: tuple[EvidenceKind, ...] = (
    format,
    spelling,
    keys,
    dependency,
    infinity,
    placeholder,
    gross,
    damage,
    sequence,
    time,
    ordering,
    ranges,
    duration,
    formula,
    peers,
    hole,
    rarity,
    overall,
)
