"""Reads Excel and OpenDocument workbooks. A sheet becomes a grid of text that loses nothing, and is read as CSV is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.connection.workspace import Workspace
from oddduck.files.columns import STORED_POINT
from oddduck.files.file import File, excerpt
from oddduck.files.grid import data_rows, places, read_rows
from oddduck.files.layout import HEAD_LINES, Record, table_among
from oddduck.files.loaded import Loaded
from oddduck.files.sheet_cells import cells_of, without_far_gaps
from oddduck.udfs.errors import OddduckError

_REMARK = re.compile(r"(?i)\s*([*†‡¹²³]|[(\[]?\d[)\]] |(sources?|notes?|nb|quelle|fuente|fonte)\s*:|(\S+ ){6,}\S+\.$)")
# As a sealed Office file and a sealed OpenDocument file name their contents.
_SEALS = ("EncryptedPackage".encode("utf-16-le"), b"encrypted-package")


class Workbook:
    def __init__(self, space: Workspace, path: Path, file: File) -> None:
        self._space, self._path, self._file = space, path, file
        with self._reading():
            try:  # from its bytes, so that its name need not tell its format
                self._reader = fastexcel.read_excel(without_far_gaps(path.read_bytes()))
            except fastexcel.FastExcelError:  # only by name is the cause told
                self._reader = fastexcel.read_excel(path)

    def tables(self) -> list[str]:
        """The names of the sheets. Charts and empty sheets are left out, unless one is asked for."""
        names = self._reader.sheet_names
        if self._file.table is not None or len(names) == 1:
            return names
        with self._reading():
            return [name for name in names if self._reader.load_sheet(name, header_row=None, n_rows=1).width]

    def read(self, table: str) -> Loaded:
        with self._reading():
            columns = cells_of(self._reader, table)
        start = self._file.skip or 0
        head = zip(*(column.slice(start, HEAD_LINES).to_pylist() for column in columns), strict=True)
        texts = ([(cell or "").strip().replace(STORED_POINT, ".") for cell in row] for row in head)
        rows = [Record(cells, line, line + 1) for line, cells in enumerate(texts, start)]
        layout = table_among([row for row in rows if row.filled], self._file)
        if layout is None:
            return Loaded(self._space.view("SELECT NULL AS nothing WHERE false"))
        self._space.notes += layout.notes
        grid = self._without_remarks(pa.table(columns, names=places(layout)).slice(layout.skip), layout.skip)
        return read_rows(self._space, data_rows(self._space, self._space.attach(grid), layout), layout, self._file)

    def _without_remarks(self, grid: pa.Table, lines_above: int) -> pa.Table:
        """Cut off footnotes: lone cells at the end that follow a gap, or bear a footnote's marks."""
        filled = sum(pc.not_equal(pc.utf8_trim_whitespace(each), "").fill_null(False).to_numpy() * 1 for each in grid)
        full = np.flatnonzero(filled > 1)
        below = [line for line in np.flatnonzero(filled) if line > full[-1]] if len(full) else []
        for line in below if len(below) < len(full) else ():
            text = max((cell or "" for cell in grid.slice(line, 1).to_pylist()[0].values()), key=len)
            if _REMARK.match(text) if filled[line - 1] else re.search(r"[^\W\d]", text):
                last = lines_above + np.flatnonzero(filled[:line])[-1] + 1
                self._space.notes.append(f"The table ends at line {last}; the rest, from {excerpt(text)}, is left out.")
                return grid.slice(0, line)
        return grid

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (fastexcel.FastExcelError, OSError, BadZipFile) as error:
            why = str(error).splitlines()[0].removeprefix("calamine error: ")
            if "password" in why or any(seal in self._path.read_bytes() for seal in _SEALS):
                why = "it is protected by a password. Save a copy without one"
            raise OddduckError(f"Cannot read {self._path} as a workbook: {why}.") from None
