"""`period_outliers` and `outlier_changes` beside plain GROUP BYs; and on many groups and many columns."""

from benchmarks.harness import connect, duration, header, in_new_process, row, sql_seconds

_OPTIONS = "{time_column: NULL, every: 'day', columns: NULL, exclude: NULL, per: NULL, roles: NULL}"


_SHOPS = """
    import resource, time, oddduck
    con = oddduck.connect().execute("SET memory_limit = '1GB'; SET enable_progress_bar = false")
    con.execute('''CREATE VIEW t AS SELECT
        i AS order_id, (hash(i) % 10000)::INT AS shop, TIMESTAMP '2024-01-01' + to_seconds(i * 0.864) AS placed,
        'country ' || hash(i, 1) % 8 AS country, 1 + hash(i, 2) % 9 AS quantity, exp(hash(i, 3) % 4000 / 1000) AS amount
    FROM range(6_000_000) AS r(i)''')
    start = time.perf_counter()
    con.sql("FROM period_outliers('t', per => ['shop']) WHERE is_outlier").fetchall()
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def run() -> None:
    _large()
    print()
    header("period_outliers", "time", "peak memory")
    taken, peak = map(float, in_new_process(_SHOPS).split())
    row("10,000 shops x 60 days, 6,000,000 rows, `memory_limit` 1 GB", duration(taken), f"{peak / 1e9:.2f} GB")
    con = connect()
    for width in (100, 400):
        kinds = ("hash(i, {0}) % 1000 / 10", "(hash(i, {0}) % 1000)::INT", "'x' || hash(i, {0}) % 5")
        columns = ", ".join(f"{kinds[index % 3].format(index)} AS c{index}" for index in range(width))
        con.execute(
            f"CREATE OR REPLACE TABLE t AS SELECT DATE '2024-01-01' + (i % 60)::INT, {columns} FROM range(12000) r(i)"
        )
        row(f"12,000 x {width}, in 60 days", duration(sql_seconds(con, "FROM period_outliers('t')")), "")


def _large() -> None:
    con = connect()
    con.execute("""
        CREATE TABLE t AS
        SELECT
            i AS order_id,
            TIMESTAMP '2024-01-01' + to_seconds(i * 3.15) AS placed,
            'country ' || hash(i, 1) % 20 AS country,
            1 + hash(i, 2) % 9 AS quantity,
            exp(hash(i, 3) % 4000 / 1000) AS amount
        FROM range(10_000_000) AS r(i)
    """)
    taken = sql_seconds(con, "FROM period_outliers('t')")
    header("10,000,000 x 5, in 365 days", "time", "period_outliers over it")
    row("`period_outliers`", duration(taken), "")
    for title, query in (
        ("its GROUP BY alone", f"FROM __oddduck_summaries('t', {_OPTIONS}, 'plain')"),
        (
            "a GROUP BY of counts, distinct counts, means and deviations",
            """SELECT placed::DATE, count(*), count(COLUMNS(*)), count(DISTINCT order_id), histogram(country),
                avg(quantity), stddev(quantity), avg(amount), stddev(amount) FROM t GROUP BY ALL""",
        ),
        (
            "a GROUP BY of the count and two means",
            "SELECT placed::DATE, count(*), avg(quantity), avg(amount) FROM t GROUP BY ALL",
        ),
    ):
        bare = sql_seconds(con, query)
        row(title, duration(bare), f"{taken / bare:.2f}")

    con.execute("CREATE VIEW a AS FROM t WHERE order_id % 3 = 0; CREATE VIEW b AS FROM t WHERE order_id % 3 > 0")
    taken = sql_seconds(con, "FROM outlier_changes('a', 'b')")
    print()
    header("a third of it against the rest", "time", "outlier_changes over it")
    row("`outlier_changes`", duration(taken), "")
    for title, query in (
        ("its GROUP BYs alone", "FROM __oddduck_whole('{}', NULL, NULL, NULL)"),
        (
            "counts, distinct counts, means and deviations",
            """SELECT count(*), count(COLUMNS(*)), count(DISTINCT order_id), histogram(country),
                avg(quantity), stddev(quantity), avg(amount), stddev(amount) FROM {}""",
        ),
    ):
        bare = sum(sql_seconds(con, query.format(table)) for table in "ab")
        row(title, duration(bare), f"{taken / bare:.2f}")
