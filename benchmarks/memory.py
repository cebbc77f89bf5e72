"""Peak memory of a whole process that reads Parquet: in memory at 10M rows, and streamed at 100M."""

import tempfile

from benchmarks.harness import connect, duration, header, in_new_process, row

# Ten columns driven by two factors, so that an exact search of ten million rows takes under a minute.
_COLUMNS = ", ".join(f"sin({j} + a * {j % 3 + 1}) + b * {j} / 5 + random() / 50 AS c{j}" for j in range(10))
PARTS, ROWS_PER_PART = 10, 10_000_000
LIMIT = "SET memory_limit = '700MB'"
TITLES = "call, on 10 columns", "rows", "memory_limit", "time", "peak MB", "peak / raw features"
_SUMMARY = "SELECT count(*), max(outlier_score), max(outlier_rank), max(COLUMNS('^c')) FROM"


def measure(folder: str, name: str, parts: int, setting: str, statement: str) -> None:
    printed = in_new_process(
        f"""
        import re, time, oddduck
        con = oddduck.connect()
        con.execute("SET enable_progress_bar = false; {setting}")
        con.execute("CREATE VIEW t AS FROM '[0-{parts - 1}].parquet'")
        start = time.perf_counter()
        {statement}
        taken = time.perf_counter() - start
        # Linux's own high-water mark: ru_maxrss would start from the parent's.
        print(taken, 1024 * int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]))""",
        cwd=folder,
    )
    taken, peak = map(float, printed.split())
    rows = parts * ROWS_PER_PART
    row(
        name,
        f"{rows:,}",
        "700MB" if setting else "none",
        duration(taken),
        f"{peak / 1e6:,.0f}",
        f"{peak / rows / 80:.2f}",
    )


def run() -> None:
    def fetching(query: str) -> str:
        return f"con.sql({query!r}).fetchall()"

    with tempfile.TemporaryDirectory() as folder, connect() as con:
        for part in range(PARTS):
            con.execute(f"""COPY (SELECT {_COLUMNS} FROM (
                SELECT random() AS a, random() AS b FROM range({ROWS_PER_PART})
            )) TO '{folder}/{part}.parquet' (COMPRESSION uncompressed)""")
        con.execute(f"COPY (FROM fit_outliers('{folder}/0.parquet')) TO '{folder}/model.parquet'")
        header(*TITLES)
        measure(folder, "knn_outliers", 1, "", fetching(f"{_SUMMARY} knn_outliers('t')"))
        measure(folder, "knn_outliers, top 100", 1, "", fetching("FROM knn_outliers('t', top => 100)"))
        measure(folder, "cube_outliers", 1, "", fetching(f"{_SUMMARY} cube_outliers('t')"))
        for parts in (1, PARTS):
            measure(folder, "outliers, top 100", parts, LIMIT, fetching("FROM outliers('t', top => 100)"))
            scoring = "SELECT count_if(is_outlier) FROM score_outliers('t', 'model.parquet')"
            measure(folder, "score_outliers", parts, LIMIT, fetching(scoring))
        measure(folder, "search_cubes, 2 dims", 2, LIMIT, "oddduck.search_cubes(con, 't', dims=2).fetchall()")
