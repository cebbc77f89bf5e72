"""fit_outliers: the model that `outliers` would use, as rows to store."""

from dataclasses import dataclass

import pyarrow as pa

from oddduck.udfs.bridge.parameters import FeatureOptions
from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.schemas import MODEL
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.outliers import Contamination
from oddduck.udfs.models.fitting import Plan, fit
from oddduck.udfs.models.storage import to_rows


@dataclass(frozen=True)
class Options(FeatureOptions):
    contamination: Contamination


def run(source: Source, options: Options) -> pa.Table:
    rows = Replay(source)
    survey = source.surveyed(rows)
    if not survey.rows:
        return MODEL.empty_table()
    plan = Plan(options.seed, for_new_rows=True, contamination=options.contamination)
    return to_rows(fit(rows, survey, plan))
