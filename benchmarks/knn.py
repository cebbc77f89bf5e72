"""knn_outliers beside the fastest peer on the six speed sets."""

from benchmarks.harness import (
    connect,
    duration,
    geometric_mean,
    header,
    peak_megabytes,
    row,
    shape,
    speed_sets,
    sql_seconds,
)
from benchmarks.knn_peers import fastest_peer

EVERY_ROW = "FROM knn_outliers('t')"
TOP = "FROM knn_outliers('t', top => 100)"


def run() -> None:
    con, ratios = connect(), []
    header(
        "set",
        "size",
        "fastest peer",
        "its time",
        "every row",
        "ratio",
        "top 100",
        "ratio",
        "added MB, ours / peer's",
    )
    for name in speed_sets(con):
        every_row, top = sql_seconds(con, EVERY_ROW), sql_seconds(con, TOP)
        our_peak = peak_megabytes(lambda: con.sql(EVERY_ROW).to_arrow_table())
        peer = fastest_peer(con, 10)
        ratios.append((peer.seconds / every_row, peer.seconds / top))
        row(
            *(name, shape(con), peer, duration(peer.seconds)),
            *(duration(every_row), f"{ratios[-1][0]:.1f}x", duration(top), f"{ratios[-1][1]:.1f}x"),
            f"{our_peak:.0f} / {peak_megabytes(peer.work):.0f}",
        )
    if ratios:
        means = [f"**{geometric_mean(each):.1f}x**" for each in zip(*ratios, strict=True)]
        row("geometric mean", "", "", "", "", means[0], "", means[1], "")
