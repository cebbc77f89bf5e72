import pytest
from dialect_cases import CONDITIONS, PATTERN_CONDITIONS, ROWS, TEXTS, selected_in_duckdb, selected_texts
from pyspark.sql import functions as f

from oddduck.udfs.sqlgen.dialects import translated


@pytest.mark.parametrize("meaning", ["TIMESTAMP_LTZ", "TIMESTAMP_NTZ"])
def test_conditions_select_the_same_rows_whatever_timestamp_means(con, spark, both, meaning):
    data = both(ROWS).orderBy("n")
    spark.conf.set("spark.sql.timestampType", meaning)
    try:
        holds = data.select([f.expr(translated(each, "spark")) for each in CONDITIONS]).collect()
    finally:
        spark.conf.unset("spark.sql.timestampType")
    found = {each: [(n,) for n, row in enumerate(holds) if row[place]] for place, each in enumerate(CONDITIONS)}
    assert found == {each: selected_in_duckdb(con, each) for each in CONDITIONS}


def test_patterns_match_the_same_texts(con, spark):
    texts = spark.createDataFrame([(text,) for text in TEXTS], "text string")
    holds = texts.select("text", *(f.expr(translated(each, "spark")) for each in PATTERN_CONDITIONS)).collect()
    for place, condition in enumerate(PATTERN_CONDITIONS, 1):
        assert {row.text for row in holds if row[place]} == selected_texts(con, condition), condition
