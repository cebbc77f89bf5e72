"""knn_outliers on tables where the fastest peer takes 20 to 200 ms, so that a call's fixed cost shows."""

from benchmarks.harness import connect, duration, geometric_mean, header, row, shape, sql_seconds, store
from benchmarks.knn import EVERY_ROW, TOP
from benchmarks.knn_peers import fastest_peer
from benchmarks.knn_tables import small_tables


def run() -> None:
    con, ratios, left_out = connect(), [], []
    header("table", "size", "fastest peer", "its time", "every row", "ratio", "top 100", "ratio")
    for name, matrix in small_tables():
        store(con, matrix)
        peer = fastest_peer(con, 10)
        if not 0.02 <= peer.seconds <= 0.2:
            left_out.append(f"{name} ({duration(peer.seconds)})")
            continue
        every_row, top = sql_seconds(con, EVERY_ROW), sql_seconds(con, TOP)
        ratios.append((peer.seconds / every_row, peer.seconds / top))
        row(
            *(name, shape(con), peer, duration(peer.seconds)),
            *(duration(every_row), f"{ratios[-1][0]:.1f}x", duration(top), f"{ratios[-1][1]:.1f}x"),
        )
    for title, summary in [("geometric mean", geometric_mean), ("worst", min)] if ratios else []:
        of_every_row, of_top = (f"**{summary(each):.1f}x**" for each in zip(*ratios, strict=True))
        row(title, "", "", "", "", of_every_row, "", of_top)
    print(f"\nLeft out for the peer's time: {', '.join(left_out) or 'none'}.")
