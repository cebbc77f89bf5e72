"""Spells the cells of a sheet as text that loses nothing of what they store."""

import io
import re
from zipfile import ZipFile

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.files.columns import STORED_POINT

_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_FIRST_YEARS = "^(1[0-8]|190)"  # a time or a duration arrives as a date near day 0, which is in 1899 or 1904
_LONGEST_USUAL_DURATION = 1000 * 86_400_000  # milliseconds; dates lie further from day 0
_LONGEST_GAP = 10_000  # blank rows
_ROW_NUMBER = re.compile(rb'(<(?:row|c)\b[^>]*? r="[A-Z]*)(\d+)')


def cells_of(reader: fastexcel.ExcelReader, sheet: str) -> list[pa.Array]:
    """Read each column of a sheet as text, from its first row."""

    def load(dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
        return reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)

    texts, errors = load("string").to_arrow_with_errors()
    # As text a number has only nine decimals, and looks like text that spells it. Text is never a boolean.
    floats, booleans = load("float").to_arrow(), load("boolean").to_arrow()
    durations, columns = None, []
    for place, (text, number, boolean) in enumerate(zip(texts.columns, floats.columns, booleans.columns, strict=True)):
        is_stored = pc.and_not(
            pc.and_(number.is_valid(), boolean.is_valid()), pc.is_in(text, pa.array(["true", "false"]))
        )
        moments = text.filter(pc.match_substring_regex(text, _MOMENT))
        if pc.match_substring_regex(moments, _FIRST_YEARS).true_count:
            durations = durations or load("duration").to_arrow()
            text = pc.coalesce(_clocks(durations.column(place).cast(pa.int64())), text)
        if len(moments) and pc.ends_with(moments, " 00:00:00").false_count == 0:  # dates and timestamps are one type
            text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
        columns.append(pc.coalesce(_numbers(pc.if_else(is_stored, number, None)), text))
    return _with_errors(columns, errors.errors if errors else [])


def _numbers(numbers: pa.Array) -> pa.Array:
    is_whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 2.0**63))
    whole = pc.if_else(is_whole, numbers, None).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.replace_substring(pc.coalesce(whole, numbers.cast(pa.string())), ".", STORED_POINT)


def _clocks(milliseconds: pa.Array) -> pa.Array:
    """Times and durations as 25:00:00, or all NULL if most are dates."""
    lengths = np.abs(milliseconds.drop_null().to_numpy())
    if not len(lengths) or np.median(lengths) > _LONGEST_USUAL_DURATION:
        return pa.nulls(len(milliseconds), pa.string())

    def clock(length: int) -> str:
        minutes, rest = divmod(abs(length), 60_000)
        return f"{'-' * (length < 0)}{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}".removesuffix(".000")

    return pa.array([None if each is None else clock(each) for each in milliseconds.to_pylist()], pa.string())


def _with_errors(columns: list[pa.Array], errors: list[fastexcel.CellError]) -> list[pa.Array]:
    """A formula's error, or a time in an OpenDocument file, arrives as an empty cell, and is written back in."""
    mended = {place: columns[place].to_pylist() for place in {error.position[1] for error in errors}}
    for error in errors:
        (line, place), kind = error.position, re.search(r"Error\((\w+)\)", error.detail)
        time = re.search(r'"(-?)PT(\d+)H(\d+)M([\d.]+)S', error.detail)
        mended[place][line] = time.expand(r"\1\2:\3:\4") if time else _ERRORS.get(kind[1] if kind else "", "#VALUE!")
    return [pa.array(mended[place], pa.string()) if place in mended else each for place, each in enumerate(columns)]


def without_far_gaps(workbook: bytes) -> bytes:
    """The file with long runs of blank rows cut short, since the reader makes room for every blank cell."""
    if not workbook.startswith(b"PK"):
        return workbook
    copy = io.BytesIO()
    with ZipFile(io.BytesIO(workbook)) as archive:
        sparse = set()
        for part in archive.infolist():
            with archive.open(part) as content:
                extent = re.search(rb'<dimension ref="[A-Z]+\d+:[A-Z]+(\d+)', content.read(4096))
            if extent and int(extent[1]) > max(_LONGEST_GAP, part.file_size / 30):  # a row takes more bytes than that
                sparse.add(part.filename)
        if not sparse:
            return workbook
        with ZipFile(copy, "w") as target:
            for name in archive.namelist():
                target.writestr(name, _renumbered(archive.read(name)) if name in sparse else archive.read(name))
    return copy.getvalue()


def _renumbered(sheet: bytes) -> bytes:
    rows = np.unique([int(number) for _, number in _ROW_NUMBER.findall(sheet)])
    moved = dict(zip(rows.tolist(), np.minimum(np.diff(rows, prepend=0), _LONGEST_GAP).cumsum().tolist(), strict=True))
    sheet = re.sub(rb"<dimension [^>]*/>", b"", sheet, count=1)
    return _ROW_NUMBER.sub(lambda found: b"%s%d" % (found[1], moved[int(found[2])]), sheet)
