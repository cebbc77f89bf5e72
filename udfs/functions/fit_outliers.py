"""fit_outliers: the model that `outliers` would use, as rows to store."""

import pyarrow as pa

from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.schemas import MODEL
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.fit_options import FitOptions, fitted
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.fitting import for_storing
from oddduck.udfs.models.storage import to_rows

Options = FitOptions


def run(source: Source, options: Options) -> pa.Table:
    replay, census = Replay(source), Census(source.selection)
    model, passes = fitted(replay, replay, census, options, for_new_rows=True)
    if not census.survey.rows:
        return MODEL.empty_table()
    return to_rows(for_storing(passes, model, census.survey.rows, options.contamination))
