"""fit_outliers: the model that `outliers` would use, as rows to store. Every other function fits in the same steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import pyarrow as pa

from oddduck.udfs.bridge.parameters import NAME, SHARE, FeatureOptions
from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.schemas import MODEL
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.rows import Purpose
from oddduck.udfs.errors import OddduckError, listed
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.fitting import fit, for_storing
from oddduck.udfs.models.passes import LocalPasses
from oddduck.udfs.models.storage import to_rows
from oddduck.udfs.models.table_model import TableModel


@dataclass(frozen=True)
class Options(FeatureOptions):
    contamination: Annotated[float | None, SHARE]
    time_column: Annotated[str | None, NAME]

    def plan(self, census: Census, for_new_rows: bool) -> tuple[list[Reading], Purpose]:
        """Choose the readings and purpose of a fit. A model for new rows keeps constants, to flag them varying."""
        survey, readings = census.survey, census.readings(keep_constants=for_new_rows)
        if not readings and survey.rows and survey.selection.named is None:
            raise survey.nothing_to_judge()
        return readings, Purpose(for_new_rows, self.time_name(readings) if survey.rows else None)

    def time_name(self, readings: Sequence[Reading]) -> str | None:
        if self.time_column is None:
            return None
        times = [each.field.name for each in readings if each.is_time]
        for name in times:
            if folded(name) == folded(self.time_column):
                return name
        choice = f"Choose among {listed(times)}." if times else "Cast one in a CTE."
        raise OddduckError(
            f"time_column is '{self.time_column}', but no date or timestamp in use has that name. {choice}"
        )


def fitted(
    first_pass: Iterable[Batch], replay: Replay, census: Census, options: Options, for_new_rows: bool
) -> tuple[TableModel, LocalPasses]:
    for batch in first_pass:
        census.add(batch)
        census.check_group_count()
    readings, purpose = options.plan(census, for_new_rows)
    passes = LocalPasses(replay, partial(Encoded, readings=readings), replay.is_held)
    return fit(passes, census, readings, purpose), passes


def run(source: Source, options: Options) -> pa.Table:
    replay, census = Replay(source), Census(source.selection)
    model, passes = fitted(replay, replay, census, options, for_new_rows=True)
    if not census.survey.rows:
        return MODEL.empty_table()
    return to_rows(for_storing(passes, model, census.survey.rows, options.contamination))
