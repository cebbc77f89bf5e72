"""A value far from what other columns predict: a total that does not add up, a fare too high for its distance."""

from oddduck.udfs.detector.evidence.formula.check import NAME, Formula
from oddduck.udfs.detector.evidence.formula.proposing import propose

VERSION = 1
CHECKS = (Formula,)

__all__ = ["CHECKS", "NAME", "VERSION", "propose"]
