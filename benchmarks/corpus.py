"""How far the flags can be trusted on real tables.

A label names some cells of a table, and calls them an error, worth a look, trivial or false.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import DATA, Connection, connect, header, row

FOLDER = DATA / "corpus"
_USEFUL, _USELESS = ("error", "look"), ("trivial", "false")
Record = dict[str, Any]


def run() -> None:
    if not FOLDER.is_dir():
        print("These tables need the data in ../shared.")
        return
    con = connect().execute("SET TimeZone = 'UTC'")
    labels = defaultdict(list)
    for label in map(json.loads, (FOLDER / "labels.jsonl").read_text().splitlines()):
        labels[label["table"]].append(label)
    header("tables", "severity", "false or trivial", "errors caught", "unlabelled findings", "right suggestions")
    for part, names in splits().items():
        counts = {"flagged": Counter(), "error": Counter()}
        for name in loaded(con, names):
            cells = con.sql("SELECT COLUMNS('^outlier_(.*)') AS \"\\1\" FROM outlier_cells('t')").to_arrow_table()
            counts["flagged"] += _compared(labels[name], cells.to_pylist())
            counts["error"] += _compared(labels[name], [c for c in cells.to_pylist() if c["severity"] == "error"])
        for severity, own in counts.items():
            useless, raised = (sum(own[each] for each in kinds) for kinds in (_USELESS, _USEFUL + _USELESS))
            suggestions = _share(own["right"], own["right"] + own["wrong"])
            caught = _share(own["error"], own["errors"])
            row(part, severity, _share(useless, raised), caught, own["unlabelled"], suggestions)


def splits() -> dict[str, list[str]]:
    """The third of the tables whose names have the least SHA-256 is held out."""
    names = sorted((path.stem for path in FOLDER.glob("*.parquet")), key=lambda n: hashlib.sha256(n.encode()).digest())
    return {"held out": names[: len(names) // 3], "tuning": names[len(names) // 3 :]}


def loaded(con: Connection, names: list[str]) -> Iterator[str]:
    for name in names:
        con.execute("CREATE OR REPLACE TABLE t AS FROM read_parquet(?)", [str(FOLDER / f"{name}.parquet")])
        yield name


def _compared(labels: list[Record], cells: list[Record]) -> Counter[str]:
    """A useful label counts if half of its rows are flagged. A useless one counts if any cell of its own is."""
    covered = [_covered(label, cells) for label in labels]
    useful = set().union(*(own for label, own in zip(labels, covered, strict=True) if label["label"] in _USEFUL))
    suggested = {(each["row"], each["column"], each["suggestion"]) for each in cells}
    counts: Counter[str] = Counter()
    for label, own in zip(labels, covered, strict=True):
        is_caught = 2 * len({cells[place]["row"] for place in own}) >= len(label["rows"])
        counts[label["label"]] += is_caught if label["label"] in _USEFUL else bool(own - useful)
        counts["errors"] += label["label"] == "error"
        counts["right"] += not suggested.isdisjoint(map(tuple, label.get("right", ())))
        changes_sound_cell = label["label"] == "false" and any(cells[p]["suggestion"] is not None for p in own - useful)
        counts["wrong"] += changes_sound_cell or not suggested.isdisjoint(map(tuple, label.get("not_right", ())))
    known = Counter(cells[place]["finding"] for place in set().union(*covered))
    counts["unlabelled"] = sum(2 * known[key] < size for key, size in Counter(c["finding"] for c in cells).items())
    return counts


def _covered(label: Record, cells: list[Record]) -> set[int]:
    """The places of the cells that a label speaks of. A repeated row may be reported under any column."""
    rows, columns = set(label["rows"]), label["columns"]

    def is_meant(cell: Record) -> bool:
        is_repeat = label["label"] in _USEFUL and cell["evidence"] == "keys"
        return is_repeat or not columns or cell["column"] in (None, *columns)

    return {place for place, cell in enumerate(cells) if cell["row"] in rows and is_meant(cell)}


def _share(part: int, whole: int) -> str:
    return f"{part / max(whole, 1):.0%} of {whole}"
