"""outlier_profile: how each column is used, or why it is left out."""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.fit_outliers import Options
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.fitting import fit
from oddduck.udfs.models.passes import LocalPasses
from oddduck.udfs.models.profile import profile_of

__all__ = ["Options", "run"]


def run(source: Source, options: Options) -> pa.Table:
    """Profile the columns, over all `per` groups together."""
    selection = source.selection
    source.reselect(replace(selection, per=(), excluded=selection.excluded | {each.name for each in selection.per}))
    replay, census = Replay(source), Census(selection)
    for batch in replay:
        census.survey.add(batch)
    if not census.readings(keep_constants=False):
        return profile_of(census.survey, None)
    readings, purpose = options.plan(census, for_new_rows=False)
    passes = LocalPasses(replay, partial(Encoded, readings=readings), replay.is_held)
    return profile_of(census.survey, fit(passes, census, readings, purpose).detectors[0])
