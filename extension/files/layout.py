"""Finds the table in a delimited file or a sheet: its delimiter, its header, and the rows that are not data.

DuckDB's sniffer is of no use here. It takes a title or a row of units for the header, a file with one short row for
a single column, and the decimal commas in 1,5;2,5 for delimiters, all without a word.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from oddduck.files.file import File
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.profile.numbers import MISSING

HEAD_LINES = 200
_DELIMITERS = "\t;|,"  # commas last, since they also stand within numbers
_FIGURE = re.compile(r"\W*\d[\W\dTZeE]*")  # a number, date or time
_DATE = re.compile(r"\d{4}[-/]\d|\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?[-/]\d{4}$")
_YEAR = re.compile(r"(1[89]|20)\d\d$")
_PERCENTAGE = re.compile(r"[\d.,]+ ?%$")


@dataclass(frozen=True)
class Record:
    cells: list[str]
    start: int  # lines before it
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def figures(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if _FIGURE.fullmatch(cell)}


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]  # as written; all blank if the file has none
    skip: int  # lines before the data
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return unique_names(" ".join(cell.replace("\0", "").split()) for cell in self.header)


def unique_names(written: Iterable[str]) -> list[str]:
    """A name for every column that DuckDB tells from the others."""
    names: dict[str, str] = {}
    for index, name in enumerate(written):
        name = name or f"column{index}"
        while folded(name) in names:
            name += f"_{index}"
        names[folded(name)] = name
    return list(names.values())


def find_layout(lines: Sequence[str], file: File) -> Layout | None:
    """The layout that the first lines show, or None if they are all blank."""
    tables = {each: _rows(lines, each, file.skip or 0) for each in file.delimiter or _DELIMITERS}
    delimiter = max(tables, key=lambda each: _regularity(tables[each]))
    if file.delimiter is None and _is_one_column(tables[delimiter], delimiter):
        delimiter = "\t"
    return table_among(tables[delimiter], file, delimiter)


def table_among(rows: Sequence[Record], file: File, delimiter: str = "") -> Layout | None:
    """Where the table lies among the first rows that hold anything."""
    if not rows:
        return None
    place = 0 if file.skip is not None else _header_place(rows)
    first, body = rows[place], rows[place + 1 :]
    notes = []
    if place and not rows[0].cells[0].lower().startswith(("sep=", "```")):
        notes.append(f"The table starts at line {first.start + 1}; the lines above it are left out.")
    if file.header is False or (file.header is None and _is_data(first, body)):
        if file.header is None:
            notes.append(f"Line {first.start + 1} looks like data, so the columns are named by position.")
        return Layout(delimiter, [""] * len(first.cells), first.start, notes)
    if body and _is_units(body[0], body[1:]):
        notes.append(f"Line {body[0].start + 1} holds units, and is left out.")
        return Layout(delimiter, first.cells, body[0].end, notes)
    return Layout(delimiter, first.cells, first.end, notes)


def _rows(lines: Sequence[str], delimiter: str, skip: int) -> list[Record]:
    """The rows that hold anything."""
    reader = csv.reader(lines[skip:], delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, start = [], skip
    with suppress(csv.Error):  # an enormous cell: the rows before it will do
        for cells in reader:
            rows.append(Record([cell.strip() for cell in cells], start, skip + reader.line_num))
            start = rows[-1].end
    return [row for row in rows if row.filled]


def _regularity(rows: Sequence[Record]) -> int:
    """How many rows have the commonest width above one."""
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)


def _is_one_column(rows: Sequence[Record], delimiter: str) -> bool:
    """A name above values that hold the delimiter now and then, or as their decimal mark."""
    if not rows or len(rows[0].cells) > 1:
        return False
    is_rare = 2 * _regularity(rows) < len(rows)
    texts = (delimiter.join(row.cells) for row in rows[1:])
    return is_rare or (delimiter == "," and all(re.fullmatch(r"-?[\d.]+(,\d+)?", text) for text in texts))


def _header_place(rows: Sequence[Record]) -> int:
    """Which row is the header. Titles and group names above a table fill few of its columns."""
    width = len({index for row in rows for index, cell in enumerate(row.cells) if cell})
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    width = min(width, usual)

    def is_wide(index: int) -> bool:
        row, below = rows[index], rows[min(index + 1, len(rows) - 1)]
        # A comment starts with "# ", but so does "# of units", which stands right above the figures.
        is_comment = row.cells[0].startswith("# ") and (below.cells[0].startswith("#") or not below.figures)
        unnamed_index = not row.cells[0]
        return 2 * (row.filled + unnamed_index) > width and not is_comment

    place = next(filter(is_wide, range(len(rows))), 0)
    names_above_figures = any(row.figures for row in rows[place + 1 :])
    for index in range(place + 1, len(rows) - 1):
        if rows[place].filled >= width or not names_above_figures:
            break
        row = rows[index]
        if row.figures and row.filled > rows[place].filled:
            break
        if row.filled > rows[place].filled and not any(re.match(MISSING, cell) for cell in row.cells if cell):
            place = index
    return place


def _figure_columns(rows: Sequence[Record]) -> set[int]:
    figures = Counter(index for row in rows for index in row.figures)
    filled = Counter(index for row in rows for index, cell in enumerate(row.cells) if cell)
    return {index for index, count in figures.items() if 2 * count > filled[index]}


def _is_data(row: Record, below: Sequence[Record]) -> bool:
    """True if it has figures wherever the rows below do, unless they are names, such as years or positions."""
    cells = {index: row.cells[index] for index in sorted(_figure_columns(below) & set(range(len(row.cells))))}
    figures = {index: cell for index, cell in cells.items() if not re.match(MISSING, cell)}
    if not figures or not figures.keys() <= row.figures:
        return False

    def is_name(index: int) -> bool:
        """A year, a date or a percentage, above values that are none."""
        form = next((each for each in (_YEAR, _DATE, _PERCENTAGE) if each.match(figures[index])), None)
        cells = (cell for each in below for cell in each.cells[index : index + 1])
        return form is not None and 2 * sum(bool(form.match(cell)) for cell in cells) < len(below)

    written = list(figures.values())
    are_years = len(written) > 1 and all(map(_YEAR.match, written)) and written == sorted(set(written))
    are_positions = written == [str(place) for place in range(len(written))]
    return not (are_years or are_positions or all(map(is_name, figures)))


def _is_units(row: Record, below: Sequence[Record]) -> bool:
    """True if it has words above figures, and nothing else."""
    words = {index for index, cell in enumerate(row.cells) if not re.match(MISSING, cell)}
    return bool(words) and not row.figures and words <= _figure_columns(below)
