"""False changes between samples of one table; and thirty real daily loads, some broken, through docs/gating.md."""

from datetime import date
from typing import NamedTuple

from benchmarks.harness import DATA, Connection, connect, header, row

_DAYS = 30
_BROKEN_DAYS = slice(2, None, 6)


class Feed(NamedTuple):
    query: str  # over the file, as t
    time: str
    holidays: str
    amount: str
    segments: tuple[str, ...]  # a column, and labels of it


_FEEDS = {
    "retail": Feed(
        "FROM t",
        "InvoiceDate",
        "['2011-04-22', '2011-04-24', '2011-04-25', '2011-04-29', '2011-05-02', '2011-05-30', '2011-08-29']"
        " || range(DATE '2010-12-24', DATE '2011-01-04', INTERVAL 1 DAY)::DATE[]::VARCHAR[]",
        "UnitPrice",
        ("Country", "United Kingdom", "Germany"),
    ),
    "flights": Feed(
        "SELECT make_date(year, month, day) AS flown, * EXCLUDE (year, month, day, time_hour) FROM t",
        "flown",
        "['2013-05-26', '2013-07-04', '2013-07-05', '2013-09-01', '2013-11-28', '2013-11-29', '2013-11-30',"
        " '2013-12-24', '2013-12-25', '2013-12-31']",
        "air_time",
        ("origin", "LGA"),
    ),
}


def _errors(con: Connection, feed: Feed, source: str, day: date, accepted: list[str]) -> list[str]:
    """What the gate says once the load of `day` has come."""
    con.execute(f"CREATE OR REPLACE TABLE loaded AS FROM ({source}) WHERE {feed.time}::DATE <= DATE '{day}'")
    gate = f"""
        SELECT outlier_reason
        FROM period_outliers('loaded', until => $day, skip => {feed.holidays}, min_severity => 'error')
        WHERE is_outlier AND period = $day
        UNION ALL
        SELECT finding || ': ' || summary
        FROM outlier_findings('loaded', since => $day, accept => $accepted, min_severity => 'error')"""
    return [text for (text,) in con.execute(gate, {"day": day, "accepted": accepted}).fetchall()]


def _faults(feed: Feed, day: date, before: date) -> dict[str, tuple[str, list[str]]]:
    """Each broken table, with the words that name its fault."""
    today, (column, *labels), amount = f"{feed.time}::DATE = DATE '{day}'", feed.segments, feed.amount
    one_row = f"rowid = (SELECT arg_min(rowid, hash(rowid)) FROM feed WHERE {today} AND {amount} > 0)"
    largest = f"(SELECT max({amount}) FROM feed)"
    moved = f"cast_to_type({feed.time} + INTERVAL {(day - before).days} DAY, {feed.time})"
    return {
        "one value at 100 times the largest": (
            f"SELECT * REPLACE (if({one_row}, 100 * {largest}, {amount}) AS {amount}) FROM feed",
            [amount],
        ),
        "one value at 100 times its own": (
            f"SELECT * REPLACE (if({one_row}, 100, 1) * {amount} AS {amount}) FROM feed",
            [amount],
        ),
        "yesterday's batch under today's date": (
            f"FROM feed WHERE NOT {today} UNION ALL "
            f"SELECT * REPLACE ({moved} AS {feed.time}) FROM feed WHERE {feed.time}::DATE = DATE '{before}'",
            [f"repeat those of {before}"],
        ),
    } | {
        f"{label} at 100 times": (
            f"SELECT * REPLACE (if({today} AND {column} = '{label}', 100, 1) * {amount} AS {amount}) FROM feed",
            [amount, label],
        )
        for label in labels
    }


def _replay(con: Connection, name: str, feed: Feed) -> list[str]:
    con.execute(f"CREATE OR REPLACE TABLE feed AS WITH t AS (FROM '{DATA}/tables/{name}.parquet') {feed.query}")
    dates = f"SELECT DISTINCT {feed.time}::DATE FROM feed ORDER BY 1 ASC"
    days = [day for (day,) in con.sql(dates).fetchall()]
    history = f"""WITH history AS (FROM feed WHERE {feed.time} < DATE '{days[-_DAYS]}')
        SELECT coalesce(flatten(list(accept_keys)), []) FROM outlier_findings('history')"""
    [(accepted,)] = con.sql(history).fetchall()

    usual = {day: _errors(con, feed, "FROM feed", day, accepted) for day in days[-_DAYS:]}
    row(name, "nothing planted", f"{sum(map(bool, usual.values()))} of {_DAYS}", "")
    said: dict[str, list[tuple[bool, bool]]] = {}
    for day, before in zip(days[-_DAYS:][_BROKEN_DAYS], days[-_DAYS - 1 :][_BROKEN_DAYS], strict=True):
        for fault, (source, words) in _faults(feed, day, before).items():
            new = set(_errors(con, feed, source, day, accepted)) - set(usual[day])
            said.setdefault(fault, []).append((bool(new), any(all(word in text for word in words) for text in new)))
    for fault, outcomes in said.items():
        row(name, fault, *(f"{sum(each)} of {len(outcomes)}" for each in zip(*outcomes, strict=True)))
    return [f"{name}, {day}: {text}" for day, texts in usual.items() for text in texts]


def _thirds(con: Connection) -> None:
    files = sorted((DATA / "corpus").glob("*.parquet"))
    header("a third of a corpus table against the rest", "tables without a change")
    for title, lot in (("at random", "hash(rowid)"), ("every third row", "rowid")):
        quiet = 0
        for file in files:
            con.execute("CREATE OR REPLACE TABLE t AS FROM read_parquet(?)", [str(file)])
            parts = f"WITH a AS (FROM t WHERE {lot} % 3 = 0), b AS (FROM t WHERE {lot} % 3 > 0)"
            quiet += not con.sql(f"{parts} FROM outlier_changes('a', 'b')").fetchall()
        row(title, f"{quiet} of {len(files)}")


def run() -> None:
    if not DATA.is_dir():
        print("This section needs ../shared/data.")
        return
    _thirds(connect())
    print()
    header("table", "load", "red", "named")
    alarms = [alarm for name, feed in _FEEDS.items() for alarm in _replay(connect(), name, feed)]
    print("\nThe errors with nothing planted:", *alarms, sep="\n")
