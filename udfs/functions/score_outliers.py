"""score_outliers: judges each row by a stored model, as it streams past."""

from dataclasses import dataclass
from typing import Annotated

import pyarrow as pa

from oddduck.udfs.bridge.parameters import FeatureOptions, Keys, Rows
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.models.scorer import Scorer
from oddduck.udfs.models.storage import from_rows


@dataclass(frozen=True)
class AcceptOptions:
    accept: Annotated[tuple[str, ...] | None, Keys()]


@dataclass(frozen=True)
class Options(FeatureOptions, AcceptOptions):
    model: Annotated[pa.Table, Rows()]


def run(source: Source, options: Options) -> None:
    source.apply_to_chunks(Scorer(from_rows(options.model), source.selection.schema, frozenset(options.accept or ())))
