"""What every function that adds columns does with its source."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import column, load, rows, run_python, scores

import oddduck

ROW_FUNCTIONS = ["outliers", "knn_outliers", "lof_outliers", "lesod_outliers", "cube_outliers"]
every_function = pytest.mark.parametrize("function", ROW_FUNCTIONS)


@pytest.fixture
def t(con):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    load(
        con,
        np.c_[x, x + rng.normal(0, 0.4, 300), rng.normal(size=300)],
        id=np.arange(300),
        g=np.arange(300) % 2,
    )


def added(con, function, source="t", more=""):
    return rows(con, f"SELECT id, outlier_score, outlier_rank FROM {function}('{source}'{more}) ORDER BY id")


@every_function
def test_reads_whatever_duckdb_reads(con, t, function, tmp_path):
    expected = added(con, function)
    arrow = con.table("t").to_arrow_table()
    con.register("frame", pd.DataFrame(arrow.to_pydict()))
    con.register("polars_frame", pl.from_arrow(arrow))
    con.register("stream", pa.RecordBatchReader.from_batches(arrow.schema, arrow.to_batches(50)))
    con.execute(f"""
        CREATE VIEW v AS FROM t; CREATE TEMP TABLE passing AS FROM t; CREATE SCHEMA s; CREATE TABLE s."a b" AS FROM t;
        COPY (FROM t WHERE id < 100) TO '{tmp_path}/1.parquet'; COPY (FROM t WHERE id >= 100) TO '{tmp_path}/2.parquet';
        COPY t TO '{tmp_path}/t.csv'""")
    sources = [
        "v",
        "passing",
        's."a b"',
        "frame",
        "polars_frame",
        "stream",
        f"{tmp_path}/*.parquet",
        f"{tmp_path}/t.csv",
    ]
    for source in sources:
        assert added(con, function, source) == expected, source
    assert rows(con, f"WITH c AS (FROM t) SELECT id, outlier_score, outlier_rank FROM {function}('c')") == expected
    assert con.sql(f"SELECT id, outlier_score, outlier_rank FROM {function}('arrow')").fetchall() == expected


@pytest.mark.parametrize(
    "call",
    ["knn_outliers({})", "outliers({}, top => 2)", "outlier_cells({}, model => {m})", "score_outliers({}, {m})"],
)
def test_a_name_needs_no_quotes(con, t, call):
    con.execute("CREATE TABLE m AS FROM fit_outliers(t)")
    assert rows(con, "FROM " + call.format("t", m="m")) == rows(con, "FROM " + call.format("'t'", m="'m'"))


def test_a_source_of_nothing_but_added_names_is_refused(con):
    with pytest.raises(duckdb.Error, match="has a name that oddduck adds"):
        rows(con, "WITH u AS (SELECT 1 AS outlier_score) FROM knn_outliers('u')")


@every_function
def test_sees_uncommitted_rows(con, t, function):
    con.execute("BEGIN; DELETE FROM t WHERE id >= 200")
    assert len(added(con, function)) == 200


@every_function
def test_rows_come_back_unchanged(con, function):
    con.execute("""CREATE TABLE t AS SELECT * EXCLUDE (medium_enum, large_enum),
        hash(i) / 1e19 AS x, hash(i + 99) / 1e19 AS y
        FROM test_all_types(), range(8) AS r(i)""")
    source = con.table("t")
    result = con.sql(f"FROM {function}('t', columns => ['x', 'y'])")
    width = len(source.columns)
    assert (result.columns[:width], result.types[:width]) == (source.columns, source.types)
    as_text = "COLUMNS(lambda name: name NOT LIKE '%outlier%')::VARCHAR"
    assert result.select(as_text).fetchall() == source.select(as_text).fetchall()


@pytest.mark.parametrize(
    "call", ["knn_outliers('t', k => 1, scale => 'none')", "outliers('t')", "score_outliers('t', 'm')"]
)
@pytest.mark.parametrize("variable", [None, pa.table({"x": [1]})], ids=["streamed", "stored first on 1.5"])
def test_scores_stay_on_their_rows_at_a_million_rows_on_eight_threads(con, call, variable):
    con.execute("""SET threads = 8;
        CREATE TABLE t AS SELECT i AS id, if(i % 9973 = 0, 1e6 + i * i, i % 1000) AS x FROM range(1000000) AS r(i);
        CREATE TABLE m AS FROM fit_outliers('t')""")
    con.execute(f"CREATE TABLE stored AS FROM {call}")
    for query in (f"FROM {call}", "FROM stored"):
        found = con.sql(f"SELECT id, x, outlier_score {query}").fetchnumpy()
        np.testing.assert_array_equal(found["id"], np.arange(1_000_000))
        is_planted = found["x"] >= 1e6
        assert found["outlier_score"][is_planted].min() > found["outlier_score"][~is_planted].max()


@pytest.mark.parametrize("top", ["NULL", "1"])
@pytest.mark.parametrize("function", ["outliers", "knn_outliers"])
def test_a_volatile_source_is_read_once(con, function, top):
    con.execute("CREATE VIEW v AS SELECT if(i = 1, 99, random()) AS x FROM range(5000) r(i) ORDER BY random()")
    assert rows(con, f"SELECT x FROM {function}('v', top => {top}) WHERE outlier_rank = 1") == [(99,)]


@every_function
@pytest.mark.parametrize("more", ["", ", top => 3", ", per => ['g']"])
def test_an_empty_source_gives_an_empty_result(con, t, function, more):
    con.execute("DELETE FROM t")
    assert added(con, function, more=more) == []


@every_function
def test_ranks_and_top_follow_sql(con, t, function):
    call = f"{function}('t', per => ['g']"
    ranked = rows(
        con, f"""SELECT outlier_rank, rank() OVER (PARTITION BY g ORDER BY outlier_score DESC) FROM {call})"""
    )
    assert all(ours == theirs for ours, theirs in ranked)
    best = f"""SELECT id, outlier_rank FROM {call}) WHERE outlier_rank <= 4 AND outlier_score > 0
        ORDER BY outlier_rank, outlier_score DESC, id"""
    assert rows(con, f"SELECT id, outlier_rank FROM {call}, top => 4)") == rows(con, best) != []


@every_function
def test_a_group_scores_as_it_would_alone(con, t, function):
    con.execute("CREATE TABLE alone AS FROM t WHERE g = 1")
    together = scores(con, f"FROM {function}('t', per => ['g']) WHERE g = 1")
    np.testing.assert_allclose(together, scores(con, f"FROM {function}('alone', exclude => ['g'])"), rtol=1e-12)


@every_function
def test_row_order_column_order_and_threads_change_nothing(con, t, function):
    con.execute("SET threads = 1")
    expected = rows(con, f"SELECT id, COLUMNS('outlier') FROM {function}('t')")
    con.execute("SET threads = 4; CREATE TABLE u AS SELECT g, c02, id, c00, c01 FROM t ORDER BY hash(id)")
    assert rows(con, f"SELECT id, COLUMNS('outlier') FROM {function}('u') ORDER BY id") == expected


@every_function
def test_units_and_columns_that_are_left_out_change_nothing(con, t, function):
    con.execute("""CREATE TABLE u AS SELECT * REPLACE (c00 * 1000 AS c00, c02 * 1e-7 AS c02),
        7 AS constant, uuid() AS token, 'a note on row ' || id AS note FROM t""")
    np.testing.assert_allclose(scores(con, f"FROM {function}('u')"), scores(con, f"FROM {function}('t')"), rtol=1e-5)


@every_function
def test_nulls_and_infinities(con, t, function):
    con.execute("ALTER TABLE t DROP g")
    expected = scores(con, f"FROM {function}('t')")
    con.execute("INSERT INTO t VALUES (NULL, 'nan', NULL, 300), ('inf', 0, 0, 301), (1, 2, '-inf', 302)")
    np.testing.assert_allclose(scores(con, f"FROM {function}('t')"), [*expected, np.nan, np.inf, np.inf], rtol=1e-9)
    assert column(con, f"FROM {function}('t')", "outlier_rank")[-3:] == [None, 1, 1]


@every_function
def test_added_columns_are_replaced_and_never_features(con, t, function):
    con.execute("CREATE TABLE u AS SELECT random() AS Outlier_Score, *, id * id AS outlier_rank FROM t")
    assert con.sql(f"FROM {function}('u')").columns == con.sql(f"FROM {function}('t')").columns
    assert added(con, function, "u") == added(con, function)


AWKWARD_NAMES = [
    "it's",
    'q "b"',
    "select",
    "名前",
    "top",
    "columns",
    "source",
    "k",
    "q\\b",
    "x[1]",
    "tick",
    "kept",
    "É",
]


@every_function
@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_awkward_names(con, t, function, name):
    expected = scores(con, f"FROM {function}('t', columns => ['c00', 'c01'], per => ['g'])")
    quoted = '"' + name.replace('"', '""') + '"'
    table = '"' + name.replace('"', "") + '"'  # DuckDB 1.5's query_table loses a quote within a name
    for old in ("c01", "g"):
        con.execute(f"CREATE OR REPLACE TABLE {table} AS SELECT * RENAME ({old} AS {quoted}) FROM t")
        call = f"SELECT outlier_score FROM {function}(?, columns => ['c00', ?], per => [?])"
        names = [name, "g"] if old == "c01" else ["c01", name]
        found = np.ravel(rows(con, call, [table, *names]))
        np.testing.assert_allclose(found, expected, rtol=1e-9)


@every_function
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("columns => ['c0O']", "columns names 'c0O', but the source has no such column. Did you mean 'c0"),
        ("exclude => ['gg']", "Did you mean 'g'"),
        ("per => ['nope']", "per names 'nope'"),
        ("columns => []", "columns is empty"),
        ("columns => ['g'], per => ['G']", "listed in both columns and per"),
        ("columns => [1]", "columns must be a list of column names"),
        ("top => 0", "top must be a whole number from 1 up, not 0"),
        ("top => 1.5", "top must be a whole number"),
        ("seed => NULL", "seed must be a whole number from 0 up, not NULL"),
        ("exclude => ['id', 'c00', 'c01', 'c02', 'g']", "None of the columns .* can be used"),
    ],
)
def test_bad_parameters_name_their_fault(con, t, function, parameters, message):
    with pytest.raises(duckdb.InvalidInputException, match=message):
        rows(con, f"SELECT count(*) FROM {function}('t', {parameters})")


@every_function
@pytest.mark.parametrize("name", ["__oddduck_row", "__oddduck_call", "__oddduck_values"])
def test_reserved_names_are_refused(con, t, function, name):
    with pytest.raises(duckdb.Error, match="reserved"):
        rows(con, f"WITH u AS (SELECT *, 1::BIGINT AS {name} FROM t) FROM {function}('u')")


@pytest.mark.parametrize("function", ROW_FUNCTIONS[1:])
def test_a_table_beyond_memory_is_refused_at_once(con, function):
    con.execute(
        "SET memory_limit = '200MB'; CREATE VIEW v AS SELECT sin(i) AS x, cos(i) AS y FROM range(1e12::BIGINT) r(i)"
    )
    with pytest.raises(duckdb.Error, match=r"memory_limit of 200 MB.*outliers with top"):
        rows(con, f"FROM {function}('v')")


@pytest.mark.parametrize(
    "setting",
    [
        "arrow_lossless_conversion = true",
        "arrow_large_buffer_size = true",
        "arrow_output_version = '1.4'; SET produce_arrow_string_view = true; SET arrow_output_list_view = true",
        "default_order = 'desc'",
        "disabled_optimizers = 'join_order,build_side_probe_side'; "
        "SET max_temp_directory_size = '0MB'; SET memory_limit = '500MB'",
        "integer_division = true",
        "preserve_insertion_order = false",
        "TimeZone = 'Asia/Kolkata'",
    ],
)
@every_function
def test_settings_change_nothing(con, t, function, setting):
    con.execute("""CREATE TABLE u AS SELECT id, c00, c01 > 0 AS flag, 'k' || g AS kind, [c02, c01]::FLOAT[2] AS pair,
        to_timestamp(1e9 + 1e6 * c02) AS moment, (c00 * 1e3)::HUGEINT AS huge FROM t""")
    query = f"SELECT id, outlier_score, outlier_columns FROM {function}('u', per => ['kind'], top => 50)"
    expected = rows(con, query)
    con.execute(f"SET {setting}")
    assert rows(con, query) == expected


@pytest.mark.parametrize(
    "call",
    [
        lambda con: con.sql("FROM equidepth_ranges('t', ranges => 7)"),
        lambda con: con.sql("FROM cube_counts('t', columns => ['c00', 'c01'], ranges => 7)"),
        lambda con: con.sql("FROM sparse_cubes('t', dims => 2, ranges => 7, per => ['g'])"),
        lambda con: oddduck.search_cubes(con, "t", dims=2, ranges=7),
        lambda con: oddduck.search_cubes(con, "t", dims=2, ranges=7, per=["g"]),
    ],
)
def test_a_descending_default_order_changes_no_cube(con, t, call):
    expected = call(con).fetchall()
    con.execute("SET default_order = 'desc'")
    assert call(con).fetchall() == expected


@pytest.mark.parametrize(
    "conversion", ["to_arrow_table()", "pl().lazy()", "to_arrow_table().to_pandas(types_mapper=pd.ArrowDtype)"]
)
def test_reads_python_variables_through_execute(conversion):
    # In a process of its own, because a fault here is a crash.
    script = """
        import pandas as pd, oddduck
        con = oddduck.connect()
        con.execute("CREATE TABLE t AS SELECT sin(i) AS a, cos(i) AS b FROM range(5000) r(i)")
        data, m = (con.sql(query).{conversion} for query in ("FROM t", "FROM fit_outliers('t')"))
        calls = ["outliers({}, top => 2)", "outliers({})", "fit_outliers({})", "outlier_profile({})",
            "score_outliers({}, 'm')", "knn_outliers({}, top => 2)", "sparse_cubes({})", "equidepth_ranges({})"]
        for call in calls:
            expected = repr(con.execute("FROM " + call.format("'t'")).fetchall())
            for query in ["FROM " + call.format("'data'"), "WITH c AS (FROM data) FROM " + call.format("'c'")]:
                print(repr(con.execute(query).fetchall()) == expected)
    """
    assert run_python(script.replace("{conversion}", conversion)).split() == ["True"] * 16
