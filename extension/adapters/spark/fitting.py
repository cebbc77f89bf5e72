"""fit_outliers: DuckDB's passes over the rows, with each spread over the partitions.

Only samples and summaries reach the driver, which proposes and settles the checks as DuckDB would.
"""

import os
from collections.abc import Callable, Sequence
from typing import Unpack

from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from oddduck.adapters.spark.folding import fold
from oddduck.adapters.spark.rows import Reader, numbered, with_widths
from oddduck.adapters.spark.sampling import shortlisted
from oddduck.adapters.spark.schemas import selection_in
from oddduck.api.parameters import Fit
from oddduck.connection.macros import checked
from oddduck.udfs.bridge.schemas import MODEL
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.functions.fit_outliers import Options
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.drawing import Draw, Drawing
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.fitting import fit, for_storing
from oddduck.udfs.models.passes import State
from oddduck.udfs.models.sampler import Shortlist
from oddduck.udfs.models.storage import to_rows
from oddduck.udfs.runtime.work import Work, working


def fit_outliers(data: DataFrame, **parameters: Unpack[Fit]) -> DataFrame:
    """Learn what is usual, and give the model as plain rows: those that DuckDB gives for the same data.

    Runs at once, and reads `data` up to six times, or seven with `contamination`. Only summaries and samples reach the
    driver.

    Args:
        data: A DataFrame that gives the same rows each time it is read.
        contamination: Flag this share of the rows, rather than those with strong evidence.
        columns: Judge by these columns alone.
        exclude: Leave these columns out.
        per: Judge each group of these columns alone.
        seed: Chooses the samples.

    Raises:
        OddduckError: With the cause in one line.
    """
    options = checked(Options, "fit_outliers", parameters)
    selection = _selection(data, options)
    rows = numbered(data)
    census = fold(Reader(selection), rows, lambda: Census(selection), Census.add)
    if not census.survey.rows:
        return data.sparkSession.createDataFrame(MODEL.empty_table())
    census.check_group_count()
    readings, purpose = options.plan(census, for_new_rows=True)
    passes = _Passes(rows, Reader(selection, [each.field for each in readings]), readings)
    with working(Work(threads=os.cpu_count() or 1)):
        model = fit(passes, census, readings, purpose)
        model = for_storing(passes, model, census.survey.rows, options.contamination)
    return data.sparkSession.createDataFrame(to_rows(model))


def _selection(data: DataFrame, options: Options) -> Selection:
    selection = selection_in(data, options)
    widths = {}
    for place, field in enumerate(selection.schema):
        if field.kind is Kind.LIST and not selection.left_out(field):
            lengths = numbered(data).select(f.array_size(f"c{place}")).dropna().distinct().take(2)
            if len(lengths) > 1 or (lengths and not lengths[0][0]):
                raise OddduckError(
                    f"The arrays in column '{field.column}' are empty or differ in length, so their elements "
                    "cannot be compared. Cut them to one length, or leave the column out."
                )
            widths[field] = lengths[0][0] if lengths else 1
    return options.selection(with_widths(selection.schema, widths))


class _Passes:
    def __init__(self, rows: DataFrame, reader: Reader, readings: Sequence[Reading]) -> None:
        self._rows, self._reader, self._readings = rows, reader, readings

    def draw(self, drawing: Drawing) -> tuple[Draw, list[Shortlist]]:
        shortlists, copies = shortlisted(self._reader, self._rows, drawing)

        def add(draw: Draw, encoded: Encoded) -> None:
            draw.add(encoded, drawing.priorities(encoded), shortlists, drawing.size)

        draw = self.fold(lambda: Draw(drawing), add) if copies else Draw(drawing)
        if sum(sampler.rows for sampler in draw.samplers) != copies:
            raise OddduckError(
                "The DataFrame gave other rows when it was read again. Store it first, as with localCheckpoint()."
            )
        return draw, shortlists

    def fold(self, start: Callable[[], State], add: Callable[[State, Encoded], object]) -> State:
        readings = self._readings  # the executors cannot be sent a DataFrame, and so not `self`
        return fold(self._reader, self._rows, start, lambda state, batch: add(state, Encoded(batch, readings)))
