"""A DataFrame's columns under DuckDB's type names, in which roles and models are stated."""

from collections import Counter

from pyspark.sql import DataFrame
from pyspark.sql import types as t

from oddduck.udfs.bridge.parameters import FeatureOptions
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import Selection, folded
from oddduck.udfs.errors import OddduckError

_SQL_TYPES = {
    "boolean": "BOOLEAN",
    "byte": "TINYINT",
    "short": "SMALLINT",
    "integer": "INTEGER",
    "long": "BIGINT",
    "void": "INTEGER",
    "float": "FLOAT",
    "double": "DOUBLE",
    "string": "VARCHAR",
    "char": "VARCHAR",
    "varchar": "VARCHAR",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ntz": "TIMESTAMP",
    "daytimeinterval": "INTERVAL",
}


def fields_of(data: DataFrame) -> list[Field]:
    if not isinstance(data, DataFrame):
        raise OddduckError(f"data must be a Spark DataFrame, not {type(data).__name__}.")
    for name, count in Counter(map(folded, data.columns)).items():
        if count > 1:
            raise OddduckError(f"{count} columns have the name '{name}'. Rename or drop all but one.")
    return [Field(each.name, _sql_type(each.dataType)) for each in data.schema]


def selection_in(data: DataFrame, options: FeatureOptions) -> Selection:
    """Choose the columns of a DataFrame that is to be read several times."""
    selection = options.selection(fields_of(data))
    if data.isStreaming:
        raise OddduckError("This reads the DataFrame several times, and a stream has no end. Store it first.")
    for field in selection.per:
        if field.kind in (Kind.LIST, Kind.OTHER):
            raise OddduckError(
                f"In Spark, per cannot take column '{field.column}' of type {field.sql_type}. Cast it to a string."
            )
    return selection


def _sql_type(spark_type: t.DataType) -> str:
    if isinstance(spark_type, t.DecimalType):
        return f"DECIMAL({spark_type.precision},{spark_type.scale})"
    if isinstance(spark_type, t.ArrayType):
        return _sql_type(spark_type.elementType) + "[]"
    return _SQL_TYPES.get(spark_type.typeName(), spark_type.simpleString())
