"""Incidents in labelled series, and broken days in a real shop's sales."""

from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, SPLITS, Connection, connect, header, row

_QUIET_READINGS = 12  # after a false alarm, further flags are the same alarm
_BROKEN_DAYS = slice(4, None, 10)
_DAY = "InvoiceDate::DATE = getvariable('day')"


def _changed(column: str, value: str) -> tuple[str, str]:
    return f"SELECT * REPLACE (if({_DAY}, {value}, {column}) AS {column}) FROM retail", column


_FAULTS = {
    "missing": (f"FROM retail WHERE NOT {_DAY}", "row_count"),
    "the later half missing": (
        f"FROM retail WHERE NOT {_DAY} OR InvoiceDate < (SELECT median(InvoiceDate) FROM retail WHERE {_DAY})",
        "row_count",
    ),
    "every other row missing": (f"FROM retail WHERE NOT {_DAY} OR rowid % 2 = 0", "row_count"),
    "loaded twice": (f"FROM retail UNION ALL FROM retail WHERE {_DAY}", "row_count"),
    "CustomerID NULL": _changed("CustomerID", "NULL"),
    "UnitPrice in pence": _changed("UnitPrice", "100 * UnitPrice"),
    "'United Kingdom' renamed": _changed("Country", "replace(Country, 'United Kingdom', 'UK')"),
}


def _events(incident: np.ndarray, is_flagged: np.ndarray) -> tuple[int, int, int]:
    """The incidents with a flagged reading, all incidents, and the false alarms."""
    alarms, last = 0, -_QUIET_READINGS
    for place in np.flatnonzero(is_flagged & (incident == 0)):
        if place >= last + _QUIET_READINGS:
            alarms, last = alarms + 1, place
    return len(set(incident[is_flagged]) - {0}), len(set(incident) - {0}), alarms


def labelled_series(con: Connection) -> None:
    header("series", "event F1", "incidents found", "false alarms", "NAB's leaders")
    for (split, data), (name, title) in product(SPLITS.items(), (("nab", "NAB"), ("cloud", "cloud metrics"))):
        counts = []
        for _, series in pd.read_parquet(data / f"series/{name}.parquet").groupby("series"):
            con.register("readings", series[["timestamp", "value"]])
            series.insert(0, "flag_oddduck", con.sql("SELECT is_outlier FROM outliers('readings')").df().to_numpy())
            counted = series[series["counted"]]
            flags = counted.filter(like="flag_").to_numpy(bool).T
            counts.append([_events(counted["incident"].to_numpy(), each) for each in flags])
        hits, incidents, alarms = np.sum(counts, axis=0).T
        f1, *leaders = 2 * hits / (hits + incidents + alarms)
        peers = f"{min(leaders):.2f} to {max(leaders):.2f}" if leaders else ""
        row(f"{title}, {split} ({len(counts)})", f"{f1:.2f}", f"{hits[0]} of {incidents[0]}", alarms[0], peers)


def broken_days(con: Connection) -> None:
    con.read_parquet(str(DATA / "tables/retail.parquet")).create("retail")
    con.execute("CREATE TABLE intact AS FROM period_outliers('retail')")
    days = con.sql("SELECT period::DATE FROM intact WHERE row_count > 0 AND NOT is_outlier").fetchall()[_BROKEN_DAYS]
    header("a day of retail", "flagged, with the right column first")
    for fault, (source, column) in _FAULTS.items():
        found = 0
        for day in days:
            con.execute("SET VARIABLE day = ?", day)
            query = f"""WITH broken AS ({source}) FROM period_outliers('broken', explain => 0)
                WHERE period = getvariable('day') AND is_outlier AND outlier_columns[1] = '{column}'"""
            found += len(con.sql(query).fetchall())
        row(fault, f"{found} of {len(days)}")
    for title, where in (
        ("trading day, untouched", "row_count > 0"),
        ("closed Saturday", "dayname(period) = 'Saturday'"),
        ("other closed day", "row_count = 0 AND dayname(period) <> 'Saturday'"),
    ):
        [(flagged, count)] = con.sql(f"SELECT count_if(is_outlier), count(*) FROM intact WHERE {where}").fetchall()
        row(title, f"{flagged} of {count}")


def run() -> None:
    if not DATA.is_dir():
        print("This section needs ../shared/data.")
        return
    labelled_series(connect())
    print()
    broken_days(connect())
