"""outlier_profile: how each column is used, or why it is left out."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.functions.fit_options import FitOptions
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.fitting import fit
from oddduck.udfs.models.passes import LocalPasses
from oddduck.udfs.models.profile import profile_of

Options = FitOptions


def run(source: Source, options: Options) -> pa.Table:
    """Profile the columns, over all `per` groups together."""
    replay, census = Replay(source), Census(source.selection)
    for batch in replay:
        census.survey.add(batch)
    if not census.readings(keep_constants=False):
        return profile_of(census.survey, None)
    readings, purpose = options.plan(census, for_new_rows=False)
    passes = LocalPasses(_Ungrouped(replay), census.survey.rows, readings, replay.is_held)
    return profile_of(census.survey, fit(passes, census, readings, purpose).detectors[0])


class _Ungrouped:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay

    def __iter__(self) -> Iterator[Batch]:
        return (replace(batch, keys=[]) for batch in self._replay)
