"""Spark fits the model that DuckDB fits, and scores as DuckDB scores."""

import pyarrow as pa
import pytest
from pyspark.errors import PythonException
from pyspark.sql import functions as f

import oddduck
from oddduck import OddduckError
from oddduck.spark import fit_outliers, score_outliers

ADDED = ["outlier_score", "outlier_columns", "is_outlier", "outlier_reason", "outlier_details", "outlier_severity"]
SALES = """
    SELECT
        i AS id,
        (hash(i, 1) % 30000)::INTEGER AS customer_id,
        ['north', 'south', 'öst', NULL][1 + (hash(i, 2) % 4)::INTEGER] AS region,
        (1 + hash(i, 3) % 9)::SMALLINT AS quantity,
        (hash(i, 4) % 9000 / 100)::DECIMAL(9, 2) AS price,
        CASE i % 5000 WHEN 7 THEN 1e7 WHEN 8 THEN 'inf' WHEN 9 THEN 'nan'
            ELSE quantity * price::DOUBLE END AS total,
        CASE WHEN i % 3 > 0 THEN 2024 END AS year
    FROM range({}) AS r(i)
"""
EVERY_TYPE = """
    SELECT
        i AS id,
        i % 2 = 0 AS "select",
        (hash(i, 1) % 100)::TINYINT AS "a.b",
        (hash(i, 2) % 1000 / 7)::FLOAT AS "`naïve` ""x"" ${y}",
        (hash(i, 3) % 1000 + (i = 5)::INTEGER * 1e6) * 1e300 AS c0,
        (hash(i, 4) % 1000)::DECIMAL(38, 10) AS wide,
        DATE '2024-01-01' + (hash(i, 5) % 300)::INTEGER AS day,
        TIMESTAMP '2024-03-30' + to_minutes((hash(i, 6) % 9000)::INTEGER + if(i = 6, 9000000, 0)) AS local,
        TIMESTAMPTZ '2024-03-30 00:00:00+00' + to_hours((i % 2)::INTEGER) AS instant,
        hash(i, 7) % 90 || ',5' AS numeric_text,
        CASE WHEN i % 7 > 0 THEN [hash(i, 8) % 50 / 3, hash(i, 9) % 50 / 3] END AS vector,
        {'x': i, 'y': ['z']} AS nested,
        'ab'::BLOB AS bytes,
        1.5::DOUBLE AS OUTLIER_SCORE
    FROM range(600) AS r(i)
"""


def parts(model):
    """The checksum part stands for every number in the model."""
    rows = model.select(["group_number", "part", "texts"]).to_pylist()
    return {(row["group_number"], row["part"]): row for row in rows}


def fitted_alike(con, data, **parameters):
    model = fit_outliers(data, **parameters)
    expected = oddduck.fit_outliers("t", connection=con, **parameters).to_arrow_table()
    assert parts(model.toArrow()) == parts(expected)
    return model


def verdicts(table):
    return table.select(["id", *ADDED]).sort_by("id").to_pylist()


def scored_alike(con, data, model, name="t"):
    scored = score_outliers(data, model).toArrow()
    expected = oddduck.score_outliers(name, model.toArrow(), connection=con).to_arrow_table()
    assert scored.column_names == expected.column_names
    assert verdicts(scored) == verdicts(expected)
    return scored


def test_a_sampled_table_gives_the_same_model_in_seven_reads(con, spark, both):
    data, read = both(SALES.format(150_000)), spark.sparkContext.accumulator(0)

    def counting(batches):
        for batch in batches:
            read.add(batch.num_rows)
            yield batch

    fitted_alike(con, data.mapInArrow(counting, data.schema), per=["region"], seed=3, contamination=0.01)
    assert read.value == 7 * 150_000


def test_repeated_rows_are_drawn_by_their_count_over_all_partitions(con, both):
    data = both(
        "SELECT floor(1e6 / (1 + hash(i) % 1000000)) AS a, hash(i, 1) % 3 || 'x' AS b, "
        "CASE WHEN i % 2 = 0 THEN 1 END AS constant FROM range(200000) AS r(i)"
    )
    fitted_alike(con, data)


def test_the_driver_gets_a_small_share_of_the_rows(spark, monkeypatch):
    data = spark.range(3_000_000, numPartitions=4).select(*(f.rand(seed).alias(f"x{seed}") for seed in range(3)))
    sizes, frame = [], type(data)
    collect, to_arrow = frame.collect, frame.toArrow

    def measured(fetch, size):
        def method(self):
            sizes.append(size(fetched := fetch(self)))
            return fetched

        return method

    monkeypatch.setattr(frame, "collect", measured(collect, lambda rows: sum(len(row[0]) for row in rows)))
    monkeypatch.setattr(frame, "toArrow", measured(to_arrow, lambda table: table.nbytes))
    model = fit_outliers(data)
    assert len(sizes) == 6 and sum(sizes) < 3_000_000 * 3 * 8 / 10
    far = pa.table({"x0": [9.0], "x1": [0.5], "x2": [0.5]})
    (details,) = oddduck.score_outliers(far, to_arrow(model)).to_arrow_table()["outlier_details"].to_pylist()
    assert details[0]["peer_count"] == 3_000_000


def test_every_type_and_awkward_name_fits_and_scores_alike(con, both):
    data = both(EVERY_TYPE)
    left_out = {"id", "instant", "nested", "bytes", "OUTLIER_SCORE"}
    columns = [name for name in data.columns if name not in left_out]
    # Spread so that one partition has only NULL vectors.
    data = data.where("vector IS NULL").coalesce(1).union(data.where("vector IS NOT NULL").coalesce(1))
    model = fitted_alike(con, data, columns=columns, per="instant")
    scored = scored_alike(con, data, model)
    assert scored.sort_by("id")["is_outlier"][5].as_py()
    source = data.drop("OUTLIER_SCORE").toArrow()
    assert scored.drop_columns(ADDED).sort_by("id").equals(source.sort_by("id"))
    with pytest.raises(PythonException, match=r"The model needs 'vector\[2\]'"):
        score_outliers(data.withColumn("vector", f.slice("vector", 1, 1)).coalesce(1), model).collect()


def test_intervals_fit_and_score_alike(con, spark):
    seconds = "(id * 7919 % 200000 - 50000 + (CASE id WHEN 3 THEN 90000000 ELSE 0 END))"
    data = spark.range(300, numPartitions=1).selectExpr(
        "id", f"CASE WHEN id > 0 THEN make_dt_interval(0, 0, 0, {seconds}) END AS wait"
    )
    con.execute(
        f"CREATE TABLE t AS SELECT id, CASE WHEN id > 0 THEN "
        f"make_timestamp({seconds} * 1000000) - make_timestamp(0) END AS wait FROM range(300) AS r(id)"
    )
    assert scored_alike(con, data, fitted_alike(con, data))["is_outlier"][3].as_py()


def test_a_model_moves_both_ways_in_every_form(con, spark, both, tmp_path):
    con.execute(f"CREATE TABLE history AS {SALES.format(2000)}")
    con.execute("CREATE TABLE m AS FROM fit_outliers('history', per => ['region'])")
    today = both(f"SELECT * REPLACE (if(id = 1, 'west', region) AS region) FROM ({SALES.format(40)})").coalesce(1)
    expected = verdicts(con.sql("FROM score_outliers('t', 'm')").to_arrow_table())
    assert "unseen" in expected[1]["outlier_reason"] and expected[7]["is_outlier"]

    con.table("m").write_parquet(str(tmp_path / "m.parquet"))
    for model in (
        tmp_path / "m.parquet",
        con.table("m"),
        con.table("m").to_arrow_table(),
        con.table("m").df(),
    ):
        assert verdicts(score_outliers(today, model).toArrow()) == expected

    spark.read.parquet(str(tmp_path / "m.parquet")).repartition(2).write.parquet(str(tmp_path / "back"))
    assert verdicts(con.sql(f"FROM score_outliers('t', '{tmp_path}/back/*.parquet')").to_arrow_table()) == expected


def test_a_stream_is_scored_and_not_fitted(con, spark, both, tmp_path):
    data = both(SALES.format(500))
    model = oddduck.fit_outliers("t", connection=con).to_arrow_table()
    stream = spark.readStream.schema(data.schema).parquet(str(tmp_path))
    writer = score_outliers(stream, model).writeStream.format("memory").queryName("streamed")
    assert writer.trigger(availableNow=True).start().awaitTermination(120)
    expected = oddduck.score_outliers("t", model, connection=con).to_arrow_table()
    assert verdicts(spark.table("streamed").toArrow()) == verdicts(expected)
    with pytest.raises(OddduckError, match="a stream has no end"):
        fit_outliers(stream)


def test_no_rows_give_no_rows(spark):
    nothing = spark.range(0).selectExpr("id * 1.5 AS x")
    assert fit_outliers(nothing).count() == 0
    model = oddduck.fit_outliers(pa.table({"x": [1.0, 2.5, 4.0]}))
    assert score_outliers(nothing, model).collect() == []


def test_rows_that_change_between_reads_are_refused(spark):
    def noise(batches):
        import numpy as np

        for batch in batches:
            yield pa.record_batch({"x": np.random.default_rng().random(batch.num_rows)})

    with pytest.raises(OddduckError, match="other rows when it was read again"):
        fit_outliers(spark.range(100, numPartitions=1).mapInArrow(noise, "x double"))


@pytest.mark.parametrize(
    ("columns", "parameters", "message"),
    [
        ("1 AS price", {"columns": ["prize"]}, "Did you mean 'price'"),
        ("1 AS x", {"sead": 1}, "no parameter 'sead'. Did you mean 'seed'"),
        ("1 AS x", {"contamination": 2}, "contamination must be a number from 0 to 1"),
        ("1 AS x, 2 AS X", {}, "2 columns have the name 'x'"),
        ("1 AS x, array(1) AS g", {"per": ["g"]}, "per cannot take column 'g'"),
        ("sequence(0, id % 3) AS v", {"columns": ["v"]}, "differ in length"),
        ("map(1, id) AS m", {}, "None of the columns"),
        ("if(id < 50001, '1,500', '15') AS x", {}, "decimals or for thousands"),
        ("id / 3 AS x, id AS g", {"per": ["g"]}, "more than 100,000 groups"),
    ],
)
def test_a_fit_that_cannot_be_made_says_why(spark, columns, parameters, message):
    with pytest.raises(OddduckError, match=message):
        fit_outliers(spark.sql(f"SELECT {columns} FROM range(0, 100002, 1, 2)"), **parameters)


def test_scoring_checks_the_model_and_the_columns_at_once(spark, tmp_path):
    model = oddduck.fit_outliers(pa.table({"price": [1.0, 2.5, 4.0]})).to_arrow_table()
    fine = spark.sql("SELECT 1.0 AS price")
    for data, given, message in [
        (spark.sql("SELECT 1.0 AS prize"), model, "needs column 'price'"),
        (spark.sql("SELECT true AS price"), model, "is BOOLEAN, but the model was fitted on DOUBLE"),
        (fine.selectExpr("*", "INTERVAL 1 YEAR AS age"), model, "cannot pass column 'age'"),
        (fine, model.slice(1), "damaged"),
        (fine, fine, "no oddduck model"),
        (fine, tmp_path / "missing", "cannot be read"),
        (fine, 7, "model must be"),
        (model, model, "must be a Spark DataFrame"),
    ]:
        with pytest.raises(OddduckError, match=message):
            score_outliers(data, given)
