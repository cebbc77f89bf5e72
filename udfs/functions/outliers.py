"""outliers: every row with its score and flag, and the worst with their reasons."""

import numpy as np
import pyarrow as pa

from oddduck.udfs.bridge.results import AddedColumn, RowResults, only_for
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.judging import Judgement, Options
from oddduck.udfs.models.explanations import explanation_columns, severity_names

__all__ = ["Options", "run"]


def run(source: Source, options: Options) -> RowResults:
    judged = Judgement(source, options, options.top, flagged_only=False)
    source.show(judged)
    # The results outlast the call, so they must not hold `judged`, and with it the source's temporary file.
    positions, is_outlier, severities = judged.positions, judged.is_outlier, judged.severities
    best = judged.ranking.to_explain(
        options.explain, lambda tied: judged.replay.fingerprints_at(positions[tied]), is_outlier
    )
    wanted = np.union1d(np.flatnonzero(is_outlier), best)
    columns, reason, details = (
        only_for(wanted, column, len(positions)) for column in explanation_columns(judged.reasons(wanted))
    )
    added: dict[str, AddedColumn] = {
        "outlier_columns": columns,
        "is_outlier": lambda rows: pa.array(is_outlier[rows]),
        "outlier_reason": reason,
        "outlier_details": details,
        "outlier_severity": lambda rows: severity_names(severities[rows]),
    }
    return RowResults(judged.ranking, positions, added)
