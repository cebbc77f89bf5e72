"""What a kind of evidence knows of its quantity, and wants of its band."""

import math
from typing import NamedTuple

from oddduck.udfs.detector.calibrate import Strictness


class Policy(NamedTuple):
    strictness: Strictness
    least_spread: float  # about one step of the values
    least_spread_at_knee: float = 0.0  # of a logarithmic scale, beyond which it shrinks as the values grow
    narrowing: float = 1.0  # the share of the spread that the peer groups leave
    fewest_rows: int = 1  # of a group
    is_exact: bool = False  # rows are meant to equal the centre
    is_discrete: bool = False  # values come from a short list; mostly the band sees that for itself
    spares_populations: bool = False  # a good part of one group is not flagged for being unlike the rest of it
    ordinary: float = math.nan  # a quantity that is fine, and so is all that lies between it and the centre
    widest_gap: float = math.inf  # from one row of a group to the next; a wider one always ends the group
