"""score_outliers: DuckDB's scorer, applied to each partition as it streams past."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias, Unpack

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as t
from pyspark.sql.pandas.types import from_arrow_schema

from oddduck.adapters.spark.rows import numbered, portable, runs, with_widths
from oddduck.adapters.spark.schemas import fields_of
from oddduck.api.parameters import Accepting
from oddduck.api.sources import Tabular
from oddduck.connection.macros import checked
from oddduck.udfs.bridge.schemas import SCORED
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.detector.decide.gate import Gate
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.functions.gating import GateOptions
from oddduck.udfs.models import storage
from oddduck.udfs.models.scorer import Scorer
from oddduck.udfs.models.table_model import TableModel

Model: TypeAlias = DataFrame | Tabular | str | os.PathLike[str]

_REPLACED = {*SCORED.names, "outlier_rank"}
_WITH_MONTHS = re.compile(r"(^|[<:,])interval( year| month|[>,]|$)")  # as a type, or a part of one
_last_loaded: dict[uuid.UUID, Scorer] = {}  # a Python worker serves many tasks, and unpacks the model once


def score_outliers(data: DataFrame, model: Model, **parameters: Unpack[Accepting]) -> DataFrame:
    """Judge rows by a model from `fit_outliers`, be it Spark's or DuckDB's.

    The model and the columns are checked at once; the rows are scored when an action asks for them.

    Args:
        data: A DataFrame, which may be a stream.
        model: A Spark, pandas or Polars DataFrame, an Arrow table, a DuckDB relation or a Parquet path.
        accept: Findings that are to flag nothing.
        min_severity: The least severity that flags a row.

    Returns:
        `data` with outlier_score, outlier_columns, is_outlier, outlier_reason, outlier_details and outlier_severity.

    Raises:
        OddduckError: With the cause in one line.
    """
    schema = fields_of(data)
    stored = _model_rows(data.sparkSession, model)
    gate = checked(GateOptions, "score_outliers", parameters).gate(schema)
    loaded = storage.from_rows(stored)
    Scorer(loaded, schema, gate)  # a missing or retyped column is said now, and not by a failing task
    schema = _sized_for(loaded, schema)
    used = {folded(field.column) for field in (*loaded.per, *(each.field for each in loaded.readings))}
    places = {field: place for place, field in enumerate(schema) if folded(field.column) in used}
    kept = {f"c{place}": each for place, each in enumerate(data.schema) if folded(each.name) not in _REPLACED}
    _check_crosses_arrow(kept.values())
    names, token = list(kept), uuid.uuid4()

    def score(arriving: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        scorer = _scorer(token, stored, schema, gate)
        for run in runs(arriving):
            arrays = portable(run, places)
            added = scorer(pa.StructArray.from_arrays(list(arrays.values()), list(arrays)))
            yield pa.record_batch([*run.columns, *added.flatten()], names + SCORED.names)

    source = [t.StructField(name, each.dataType, each.nullable, each.metadata) for name, each in kept.items()]
    scored = numbered(data).select(names).mapInArrow(score, t.StructType([*source, *from_arrow_schema(SCORED)]))
    return scored.toDF(*(each.name for each in kept.values()), *SCORED.names)


def _scorer(token: uuid.UUID, stored: pa.Table, schema: Sequence[Field], gate: Gate) -> Scorer:
    if (scorer := _last_loaded.get(token)) is None:
        _last_loaded.clear()
        scorer = _last_loaded[token] = Scorer(storage.from_rows(stored), schema, gate)
    return scorer


def _model_rows(spark: SparkSession, model: Model) -> pa.Table:
    if isinstance(model, str | os.PathLike):
        try:
            model = spark.read.parquet(os.fspath(model))
        except AnalysisException as error:
            raise OddduckError(f"The model cannot be read: {str(error).splitlines()[0]}") from None
    if isinstance(model, DataFrame):
        # Rows passed in the model's place must not be fetched to find that out.
        return model.toArrow() if "format_version" in model.columns else pa.table({})
    if hasattr(model, "__arrow_c_stream__"):
        return pa.table(model)
    raise OddduckError(f"model must be a DataFrame, an Arrow table, a relation or a path, not {type(model).__name__}.")


def _sized_for(model: TableModel, schema: Sequence[Field]) -> list[Field]:
    last = {folded(each.field.column): each.field.element for each in model.readings}  # elements ascend
    lists = (field for field in schema if field.kind is Kind.LIST)
    return with_widths(schema, {field: width for field in lists if (width := last.get(folded(field.column)))})


def _check_crosses_arrow(columns: Iterable[t.StructField]) -> None:
    for column in columns:
        if _WITH_MONTHS.search(column.dataType.simpleString()):
            raise OddduckError(
                f"Spark cannot pass column '{column.name}' of type {column.dataType.simpleString()} through "
                "Python. Cast it or drop it."
            )
