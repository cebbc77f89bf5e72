"""`period_outliers` on ten million orders, beside its GROUP BY alone, and beside one that only counts and averages."""

from benchmarks.harness import connect, duration, header, row, sql_seconds

_OPTIONS = "{time_column: NULL, every: 'day', columns: NULL, exclude: NULL, per: NULL, roles: NULL}"
_HOW = "{size: 256, is_thin: false, is_whole: false}"


def run() -> None:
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
        ("its GROUP BY alone", f"FROM __oddduck_summaries('t', {_OPTIONS}, {_HOW})"),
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
