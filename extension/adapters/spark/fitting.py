"""fit_outliers: DuckDB's three passes, with each spread over the partitions.

The passes survey the columns, count each row's copies, and fetch the rows that are drawn. The
detector is then fitted on the driver, from the samples that DuckDB would have drawn.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from oddduck.adapters.spark.folding import fold
from oddduck.adapters.spark.lottery import held_lottery
from oddduck.adapters.spark.rows import Reader, numbered, with_widths
from oddduck.adapters.spark.schemas import check_finished, check_keys, fields_of
from oddduck.api.options import checked
from oddduck.api.parameters import Fit
from oddduck.udfs.bridge.schemas import MODEL
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.groups import Groups
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.columns.survey import Survey
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.functions.fit_outliers import Options
from oddduck.udfs.models.drawing import MOST_GROUPS, Drawing, Drawn, check_group_count
from oddduck.udfs.models.fitting import Plan, drawing_for, model_of
from oddduck.udfs.models.sampler import Shortlist
from oddduck.udfs.models.storage import to_rows
from oddduck.udfs.runtime.work import Work, working


def fit_outliers(data: DataFrame, **parameters: Unpack[Fit]) -> DataFrame:
    """Learn what is usual, and give the model as plain rows: those that DuckDB gives for the same data.

    Runs at once, and reads `data` three times. Only tallies and samples reach the driver.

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
    census = _census(rows, selection)
    if not census.survey.rows:
        return data.sparkSession.createDataFrame(MODEL.empty_table())
    check_group_count(census.groups)
    plan = Plan(options.seed, for_new_rows=True, contamination=options.contamination)
    drawing = drawing_for(census.survey, plan, census.groups)
    reader = Reader(selection, [use.field for use in drawing.uses])
    shortlists, drawn = _drawn(rows, reader, drawing)
    with working(Work(threads=os.cpu_count() or 1)):
        model = model_of(census.survey, plan, drawing, shortlists, drawn)
    return data.sparkSession.createDataFrame(to_rows(model))


def _selection(data: DataFrame, options: Options) -> Selection:
    schema = fields_of(data)
    check_finished(data)
    selection = options.selection(schema)
    check_keys(selection)
    widths = {}
    for place, field in enumerate(schema):
        if field.kind is Kind.LIST and not selection.left_out(field):
            lengths = numbered(data).select(f.array_size(f"c{place}")).dropna().distinct().take(2)
            if len(lengths) > 1 or (lengths and not lengths[0][0]):
                raise OddduckError(
                    f"The arrays in column '{field.column}' are empty or differ in length, so their elements "
                    "cannot be compared. Cut them to one length, or leave the column out."
                )
            widths[field] = lengths[0][0] if lengths else 1
    return options.selection(with_widths(schema, widths))


@dataclass
class _Census:
    """The groups are found with the survey, so that every partition gives them the same numbers."""

    survey: Survey
    groups: Groups

    def add(self, batch: Batch) -> None:
        self.survey.add(batch)
        if len(self.groups.numbers) <= MOST_GROUPS:
            self.groups.of(batch.keys, batch.rows)

    def merge(self, other: "_Census") -> None:
        self.survey.merge(other.survey)
        numbers = self.groups.numbers
        for key in other.groups.keys if len(numbers) <= MOST_GROUPS else ():
            numbers.setdefault(key, len(numbers))


def _census(rows: DataFrame, selection: Selection) -> _Census:
    reader = Reader(selection)

    def summarise(arriving: Iterable[pa.RecordBatch]) -> _Census:
        census = _Census(Survey(selection), Groups())
        for batch in reader.batches(arriving):
            census.add(batch)
        return census

    return fold(reader.narrowed(rows), summarise)


def _drawn(rows: DataFrame, reader: Reader, drawing: Drawing) -> tuple[list[Shortlist], Drawn]:
    lottery = held_lottery(reader, rows, drawing)
    shortlists = lottery.shortlists()

    def summarise(arriving: Iterable[pa.RecordBatch]) -> Drawn:
        drawn = Drawn(drawing)
        for batch in reader.batches(arriving):
            drawn.add(drawing.read(batch), drawing, shortlists)
        return drawn

    drawn = fold(reader.narrowed(rows), summarise) if lottery.copies else Drawn(drawing)
    if sum(sampler.rows for sampler in drawn.samplers) != lottery.copies:
        raise OddduckError(
            "The DataFrame gave other rows when it was read again. Store it first, as with localCheckpoint()."
        )
    return shortlists, drawn
