"""Time: a reading that departs from its series. The method is in `udfs/series`.

`layout` finds the series on the sample. All their readings are then gathered and fitted. `outliers` looks each row's
verdict up; a stored model keeps a forecast.
"""

from collections.abc import Sequence

from oddduck.udfs.detector.check import Proposal, Settled, Unchecked
from oddduck.udfs.detector.columns.times import time_features
from oddduck.udfs.detector.evidence.time.checks import InHindsight, LookingAhead
from oddduck.udfs.detector.evidence.time.gathering import SeriesProposal
from oddduck.udfs.detector.evidence.time.layout import find_layout
from oddduck.udfs.detector.evidence.time.passing import Passing, passing_features
from oddduck.udfs.detector.rows import Sample
from oddduck.udfs.detector.summaries import MOST_GATHERED

NAME = "time"
VERSION = 2
CHECKS = (InHindsight, LookingAhead, Passing)

_MOST_VALUES = 40_000_000  # all are held in memory


def propose(sample: Sample) -> Sequence[Proposal]:
    times = time_features(sample)
    if not times:
        return []
    proposals: list[Proposal] = []
    if sample.purpose.for_new_rows:
        proposals += [Settled(Passing(feature)) for feature in passing_features(sample, times[0])]
    if layout := find_layout(sample, times):
        is_held = sample.population <= min(MOST_GATHERED, _MOST_VALUES // len(layout.measures))
        unchecked = Unchecked(f"series in {layout.time.name}", "they are too long to hold in memory", (layout.time,))
        proposals.append(SeriesProposal(layout) if is_held else Settled(unchecked))
    return proposals
