"""A row in a *hole*: a cube of two or three columns that is far emptier than chance would leave it.

Formulas and peer groups expect one cluster of values. Holes need no such shape, so they catch a row that lies
between clusters, or breaks a pattern that no single pair of columns shows.
"""

from oddduck.udfs.detector.evidence.hole.check import NAME, Hole
from oddduck.udfs.detector.evidence.hole.proposing import propose

VERSION = 1
CHECKS = (Hole,)

__all__ = ["CHECKS", "NAME", "VERSION", "propose"]
