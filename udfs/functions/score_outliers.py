"""score_outliers: judges each row by a stored model, as it streams past."""

from dataclasses import dataclass
from typing import Annotated

import pyarrow as pa

from oddduck.udfs.bridge.parameters import TABLE, FeatureOptions
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.gating import GateOptions
from oddduck.udfs.models.scorer import Scorer
from oddduck.udfs.models.storage import from_rows


@dataclass(frozen=True)
class Options(FeatureOptions, GateOptions):
    model: Annotated[pa.Table, TABLE]


def run(source: Source, options: Options) -> None:
    schema = source.selection.schema
    source.apply_to_chunks(Scorer(from_rows(options.model), schema, options.gate(schema)))
