"""Reads Excel and OpenDocument workbooks. A sheet becomes a grid of text that loses nothing, and is read as CSV is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.files.file import File, excerpt
from oddduck.files.grid import data_rows, places, read_rows
from oddduck.files.layout import HEAD_LINES, Row, table_among
from oddduck.files.loaded import Loaded
from oddduck.udfs.errors import OddduckError
from oddduck.workspace import Workspace

_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}
_NO_DAY = "^1899-12-3[01] "  # the day of a cell that holds only a time


class Workbook:
    def __init__(self, space: Workspace, path: Path, file: File) -> None:
        self._space, self._path, self._file = space, path, file
        with self._reading():
            self._reader = fastexcel.read_excel(path.read_bytes())  # so that its name need not tell its format

    def tables(self) -> list[str]:
        return self._reader.sheet_names

    def read(self, table: str) -> Loaded:
        with self._reading():
            columns, has_fractions = self._cells(table)
        start = self._file.skip or 0
        head = zip(*(column.slice(start, HEAD_LINES).to_pylist() for column in columns), strict=True)
        rows = [Row([(cell or "").strip() for cell in row], line, line + 1) for line, row in enumerate(head, start)]
        layout = table_among([row for row in rows if row.filled], self._file)
        if layout is None:
            return Loaded(self._space.view("SELECT NULL AS nothing WHERE false"))
        self._space.notes += layout.notes
        grid = self._without_remarks(pa.table(columns, names=places(layout)).slice(layout.skip), layout.skip)
        exact = [name for name, has in zip(layout.names, has_fractions, strict=True) if has]
        data = data_rows(self._space, self._space.attach(grid), layout)
        return read_rows(self._space, data, layout, self._file, exact)

    def _cells(self, sheet: str) -> tuple[list[pa.Array], list[bool]]:
        """Each column as text, and whether it holds fractions that are stored as numbers."""

        def load(dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
            return self._reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)

        texts, errors = load("string").to_arrow_with_errors()
        # As text a number has only nine decimals, and looks like text that spells it. Text is never a boolean.
        floats, booleans = load("float").to_arrow(), load("boolean").to_arrow()
        columns, has_fractions = [], []
        for text, number, boolean in zip(texts.columns, floats.columns, booleans.columns, strict=True):
            is_stored = pc.and_(number.is_valid(), boolean.is_valid())
            stored = pc.if_else(pc.and_not(is_stored, pc.is_in(text, pa.array(["true", "false"]))), number, None)
            columns.append(pc.coalesce(self._spelled(stored), _moments_trimmed(text)))
            has_fractions.append(pc.not_equal(stored, pc.floor(stored)).true_count > 0)
        return _with_errors(columns, errors.errors if errors else []), has_fractions

    def _spelled(self, numbers: pa.Array) -> pa.Array:
        is_whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 2.0**63))
        whole = pc.if_else(is_whole, numbers, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.replace_substring(pc.coalesce(whole, numbers.cast(pa.string())), ".", self._file.decimal or ".")

    def _without_remarks(self, grid: pa.Table, lines_above: int) -> pa.Table:
        """Footnotes stand alone in their rows, at the end. They follow a gap, or are phrases."""
        filled = sum(column.is_valid().to_numpy().astype(int) for column in grid.columns)
        full = (filled > 1).nonzero()[0]
        if not len(full):
            return grid
        below = [line for line in range(full[-1] + 1, len(grid)) if filled[line]]
        if not below or len(below) >= len(full):
            return grid
        text = next(cell for cell in grid.slice(below[0], 1).to_pylist()[0].values() if cell is not None)
        if not re.search(r"[^\W\d]", text) or (below[0] == full[-1] + 1 and not re.search(r": |( \S+){3}", text)):
            return grid
        line = lines_above + below[0] + 1
        self._space.notes.append(f"The table ends before line {line}, {excerpt(text)}; the rest is left out.")
        return grid.slice(0, below[0])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (fastexcel.FastExcelError, OSError) as error:
            why = str(error).splitlines()[0].removeprefix("calamine error: ")
            raise OddduckError(f"Cannot read {self._path} as a workbook: {why}.") from None


def _moments_trimmed(texts: pa.Array) -> pa.Array:
    """A spreadsheet has one type for dates, times of day and both."""
    moments = texts.filter(pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"))
    if len(moments):
        for pattern, kept in ((_NO_DAY, ""), (r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")):
            if pc.all(pc.match_substring_regex(moments, pattern)).as_py():
                return pc.replace_substring_regex(texts, pattern, kept)
    return texts


def _with_errors(columns: list[pa.Array], errors: list[fastexcel.CellError]) -> list[pa.Array]:
    """A formula's error arrives as an empty cell, and is written back in."""
    mended = {place: columns[place].to_pylist() for place in {error.position[1] for error in errors}}
    for error in errors:
        (line, place), kind = error.position, re.search(r"Error\((\w+)\)", error.detail)
        mended[place][line] = _ERRORS.get(kind[1] if kind else "", "#VALUE!")
    return [pa.array(mended[place], pa.string()) if place in mended else each for place, each in enumerate(columns)]
