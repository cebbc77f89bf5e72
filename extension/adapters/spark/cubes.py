"""search_cubes: the queries that DuckDB would run, translated, on Spark's own engine."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

from oddduck.adapters.spark.rows import numbered
from oddduck.adapters.spark.schemas import fields_of, selection_in
from oddduck.connection.macros import checked
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import RESERVED_PREFIX, Selection
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.functions.cube_database import search_database
from oddduck.udfs.functions.cube_options import CubeOptions


def search_cubes(spark: SparkSession, table: DataFrame | str, **parameters: Any) -> DataFrame:
    """What `sparse_cubes` returns for these parameters, with only ranges and counts reaching the driver.

    `table` is a DataFrame, or the name of a table or view. Rules are in Spark's SQL unless `dialect`
    says otherwise.
    """
    options = checked(CubeOptions, "sparse_cubes", {"dialect": _Spark.dialect, **parameters})
    try:
        data = spark.table(table) if isinstance(table, str) else table
        _check_types(selection_in(data, options))
    except AnalysisException as error:
        raise OddduckError(str(error).splitlines()[0]) from None
    with ExitStack() as cleanups:
        found = search_database(_Spark(data, cleanups), options)
    types = [data.schema[field.column].dataType for field in found.per]
    rows = numbered(spark.createDataFrame(found.rows))
    keys = [rows[place].cast(spark_type) for place, spark_type in enumerate(types)]
    return rows.select(*keys, *rows.columns[len(keys) :]).toDF(*found.rows.column_names)


def _check_types(selection: Selection) -> None:
    for field in selection.schema:
        if field.kind is Kind.INTERVAL and (field in selection.per or not selection.left_out(field)):
            raise OddduckError(
                f"In Spark, search_cubes cannot use the interval column '{field.column}'. "
                "Cast it to a number, or list it in exclude."
            )


class _Spark:
    """A `Database`. Its scratch tables are temporary views, cached on the executors where they are large."""

    dialect = "spark"

    def __init__(self, data: DataFrame, cleanups: ExitStack) -> None:
        self._data, self._spark, self._cleanups = data, data.sparkSession, cleanups
        self._prefix = RESERVED_PREFIX + uuid.uuid4().hex
        # Dropping a view uncaches its plan, so the plan must not be one that the caller may have cached.
        self.table = self._view("source", data.withColumn(self._prefix, f.lit(0)))

    def schema(self) -> Sequence[Field]:
        return fields_of(self._data)

    def fetch(self, query: str) -> pa.Table:
        return self._spark.sql(query).toArrow()

    def store(self, query: str) -> str:
        return self._view(uuid.uuid4().hex, self._spark.sql(query).persist())

    def upload(self, name: str, rows: pa.Table) -> str:
        return self._view(name, f.broadcast(self._spark.createDataFrame(rows)))

    def _view(self, suffix: str, rows: DataFrame) -> str:
        name = f"{self._prefix}_{suffix}"
        rows.createOrReplaceTempView(name)
        self._cleanups.callback(self._spark.catalog.dropTempView, name)
        return name
