"""Damage of a known kind. If a known repair makes the rows ordinary, they are wrong, however many they are."""

from collections.abc import Sequence

from oddduck.udfs.detector.check import Proposal
from oddduck.udfs.detector.evidence.damage.check import Screening
from oddduck.udfs.detector.evidence.damage.cuts import cuts
from oddduck.udfs.detector.evidence.damage.displaced import Displaced, displacements
from oddduck.udfs.detector.evidence.damage.swaps import Swapped, swaps
from oddduck.udfs.detector.evidence.damage.text import DamagedText, text_damage
from oddduck.udfs.detector.rows import Sample

NAME = "damage"
VERSION = 1
CHECKS = (DamagedText, Displaced, Swapped)


def propose(sample: Sample) -> Sequence[Proposal]:
    checks = (*text_damage(sample), *cuts(sample), *displacements(sample), *swaps(sample))
    return [Screening(check) for check in checks]
