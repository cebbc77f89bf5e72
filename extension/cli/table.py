"""Prints rows as aligned text. Nothing in a cell can move the cursor or change a colour."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import click
import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len, chop_cells, set_cell_size

# Control characters, and those that reorder the text around them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_BATCH_ROWS = 10_000
_GAP = "  "
_NARROWEST_WRAP = 30
_WIDEST_BEFORE_SENTENCES, _LONGEST_UNDERLINE = 22, 60
INDENT = "    "


def printable(text: str) -> str:
    """The text with each unsafe character escaped."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def terminal_width() -> int | None:
    """The terminal's columns, or None when the output is piped: each row then stays on one line."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def packed(words: Iterable[str], room: int | None) -> list[str]:
    """Lines of as many words as fit in the room. No word is broken."""
    lines: list[str] = []
    for word in words:
        if lines and (room is None or cell_len(f"{lines[-1]} {word}") <= room):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def wrapped(text: str, indent: str = "") -> str:
    """Printable text, in lines that fit the terminal."""
    width = terminal_width()
    return "\n".join(indent + line for line in _lines_of(text, width and max(width - len(indent), 1)))


def _lines_of(text: str, room: int | None) -> list[str]:
    text = printable(text)
    if room is None or cell_len(text) <= room:
        return [text]
    return packed((piece for word in text.split(" ") for piece in chop_cells(word, room) or [""]), room)


class Table:
    """Lays out columns of text under their names. Numbers stand on the right, and the last column wraps.

    If that holds sentences, the others are cut short; and where they still leave it too little room, it goes below.
    """

    def __init__(self, texts: pa.Table, are_numbers: Sequence[bool], ends_in_sentences: bool = False) -> None:
        # A query may have set DuckDB to give another of Arrow's types for text.
        self._texts = texts.cast(pa.schema((name, pa.string()) for name in texts.column_names))
        self._are_numbers = are_numbers
        *leading, last = map(_widest, texts.column_names, self._texts.columns)
        if ends_in_sentences:
            leading, last = [min(each, _WIDEST_BEFORE_SENTENCES) for each in leading], min(last, _LONGEST_UNDERLINE)
        self._widths = [*leading, last]
        self._indent = sum(leading) + len(_GAP) * len(leading)
        self._room = (terminal_width() or sys.maxsize) - self._indent
        self._is_stacked = ends_in_sentences and self._room < _NARROWEST_WRAP

    def print_header(self) -> None:
        names, widths = self._texts.column_names, [*self._widths[:-1], min(self._widths[-1], max(self._room, 1))]
        if self._is_stacked:
            names, widths = [*names[:-1], ""], widths[:-1]
        click.secho(self._lines([pa.array([name]) for name in names])[0], bold=True)
        rule = "─" if sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8" else "-"
        click.secho(_GAP.join(rule * width for width in widths), dim=True)

    def batches(self) -> Iterator[list[str]]:
        """The text of each row, some thousands at a time."""
        return (self._lines(batch.columns) for batch in self._texts.to_batches(_BATCH_ROWS) if len(batch))

    def _lines(self, columns: Sequence[pa.Array]) -> list[str]:
        *leading, last = columns
        if self._are_numbers[-1]:
            last = _aligned(last, self._widths[-1], is_number=True)
        else:
            last = _changed(last, last, 0 if self._is_stacked else self._room, self._wrapped)
        rows = pc.binary_join_element_wise(*map(_aligned, leading, self._widths, self._are_numbers), last, _GAP)
        return pc.utf8_rtrim_whitespace(rows).to_numpy(zero_copy_only=False).tolist()

    def _wrapped(self, text: str) -> str:
        if self._is_stacked:
            return "\n" + wrapped(text, INDENT)
        room = self._room if self._room >= _NARROWEST_WRAP else None
        return ("\n" + " " * self._indent).join(_lines_of(text, room))


def _widest(name: str, texts: pa.ChunkedArray) -> int:
    is_plain = pc.ascii_is_printable(texts)
    widest_plain = pc.max(pc.binary_length(texts).filter(is_plain)).as_py() or 0
    others = texts.filter(pc.invert(is_plain)).unique().to_pylist()
    return max(widest_plain, *(cell_len(printable(text)) for text in [name, *others]))


def _aligned(texts: pa.Array, width: int, is_number: bool) -> pa.Array:
    padded = (pc.ascii_lpad if is_number else pc.ascii_rpad)(texts, width)
    return _changed(padded, texts, width, partial(_padded, width=width, is_number=is_number))


def _changed(results: pa.Array, texts: pa.Array, width: int, change: Callable[[str], str]) -> pa.Array:
    """Arrow's results, but `change` of each text that is wider than `width`, or in which a byte is not one place."""
    is_hard = pc.or_(pc.invert(pc.ascii_is_printable(texts)), pc.greater(pc.binary_length(texts), width))
    if not is_hard.true_count:
        return results
    hard = texts.filter(is_hard).dictionary_encode()
    changed = pa.array([change(text) for text in hard.dictionary.to_pylist()], pa.string())
    return pc.replace_with_mask(results, is_hard, changed.take(hard.indices))


def _padded(text: str, width: int, is_number: bool) -> str:
    text = printable(text)
    spare = width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, max(width - 3, 0)) + "..."
    return " " * spare + text if is_number else text + " " * spare
