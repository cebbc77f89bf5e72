"""Reads Excel and OpenDocument workbooks. A sheet becomes a grid of text that loses nothing, and is read as CSV is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
from oddduck.files.loaded import Loaded, no_rows
from oddduck.files.sheet_cells import cells_of, without_far_gaps
from oddduck.files.store import Rows, Store
from oddduck.udfs.errors import OddduckError

_REMARK = re.compile(r"(?i)\s*([*†‡¹²³]|[(\[]?\d[)\]] |(sources?|notes?|nb|quelle|fuente|fonte)\s*:|(\S+ ){6,}\S+\.$)")
# As a sealed Office file and a sealed OpenDocument file name their contents.
_SEALS = ("EncryptedPackage".encode("utf-16-le"), b"encrypted-package")


class Workbook(Store):
    """Its tables are its sheets. Charts and empty sheets are left out, unless one is asked for."""

    def __init__(self, space: Workspace, path: Path, file: File) -> None:
        self._space, self._source = space, path
        self._sheets: dict[str, tuple[Loaded, list[str]]] = {}  # with their notes; keys need them all at once
        with self._reading():
            try:  # from its bytes, so that its name need not tell its format
                self._reader = fastexcel.read_excel(without_far_gaps(path.read_bytes()))
            except fastexcel.FastExcelError:  # only by name is the cause told
                self._reader = fastexcel.read_excel(path)
            names = self._reader.sheet_names
            if file.table is None and len(names) > 1:
                names = [name for name in names if self._reader.load_sheet(name, header_row=None, n_rows=1).width]
        super().__init__(file, [("", name) for name in names], "")

    def read(self, space: Workspace, table: str) -> Loaded:
        loaded, notes = self._sheet(table)
        space.notes += notes
        return loaded

    def as_stored(self, loaded: Loaded) -> str:
        return loaded.table  # a sheet's columns have no types but those that were read

    def _columns(self) -> Rows:
        for table in self.tables:
            with suppress(OddduckError):  # it is told when that sheet's turn comes
                for name, sql_type in self._space.types(self._sheet(table)[0].table).items():
                    yield "", table, False, name, sql_type == "VARCHAR", False

    def _sheet(self, table: str) -> tuple[Loaded, list[str]]:
        if table not in self._sheets:
            space = Workspace(self._space.connection, self._space.cleanups)
            with self._reading():
                columns = cells_of(self._reader, table)
            self._sheets[table] = _table_of(space, columns, self.file), space.notes
        return self._sheets[table]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (fastexcel.FastExcelError, OSError, BadZipFile) as error:
            why = str(error).splitlines()[0].removeprefix("calamine error: ")
            if "password" in why or any(seal in self._source.read_bytes() for seal in _SEALS):
                why = "it is protected by a password. Save a copy without one"
            raise OddduckError(f"Cannot read {self._source} as a workbook: {why}.") from None


def _table_of(space: Workspace, columns: list[pa.Array], file: File) -> Loaded:
    start = file.skip or 0
    head = zip(*(column.slice(start, HEAD_LINES).to_pylist() for column in columns), strict=True)
    texts = ([(cell or "").strip().replace(STORED_POINT, ".") for cell in row] for row in head)
    rows = [Record(cells, line, line + 1) for line, cells in enumerate(texts, start)]
    layout = table_among([row for row in rows if row.filled], file)
    if layout is None:
        return no_rows(space)
    space.notes += layout.notes
    grid = _without_remarks(space, pa.table(columns, names=places(layout)).slice(layout.skip), layout.skip)
    return read_rows(space, data_rows(space, space.attach(grid), layout), layout, file)


def _without_remarks(space: Workspace, grid: pa.Table, lines_above: int) -> pa.Table:
    """Cut off footnotes: lone cells at the end that follow a gap, or bear a footnote's marks."""
    filled = sum(pc.not_equal(pc.utf8_trim_whitespace(each), "").fill_null(False).to_numpy() * 1 for each in grid)
    full = np.flatnonzero(filled > 1)
    below = [line for line in np.flatnonzero(filled) if line > full[-1]] if len(full) else []
    for line in below if len(below) < len(full) else ():
        text = max((cell or "" for cell in grid.slice(line, 1).to_pylist()[0].values()), key=len)
        if _REMARK.match(text) if filled[line - 1] else re.search(r"[^\W\d]", text):
            last = lines_above + np.flatnonzero(filled[:line])[-1] + 1
            space.notes.append(f"The table ends at line {last}; the rest, from {excerpt(text)}, is left out.")
            return grid.slice(0, line)
    return grid
