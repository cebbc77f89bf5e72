"""Prints rows as aligned text. Nothing in a cell can move the cursor or change a colour."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import click
import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len, chop_cells, set_cell_size

# Control characters, and those that reorder the text around them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
BATCH_ROWS = 10_000
_GAP = "  "
_NARROWEST_WRAP = 30
INDENT = "    "

Texts: TypeAlias = Sequence[str] | pa.Array | pa.ChunkedArray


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


@dataclass(frozen=True)
class Heading:
    text: str
    width: int
    is_number: bool = False


def fitted(name: str, values: Texts, is_number: bool = False, most: int = sys.maxsize) -> Heading:
    """A heading as wide as the name and the widest value, up to `most`."""
    texts = _as_arrow(values)
    is_plain = pc.ascii_is_printable(texts)
    widest_plain = pc.max(pc.binary_length(texts).filter(is_plain)).as_py() or 0
    others = texts.filter(pc.invert(is_plain)).unique().to_pylist()
    widest_other = max(cell_len(printable(text)) for text in [name, *others])
    return Heading(name, min(most, max(widest_plain, widest_other)), is_number)


class Table:
    """Lays out rows under their headings. Cells are cut to their column's width, but for the last, which wraps.

    If that holds sentences, and the others leave it too little room, it goes below them.
    """

    def __init__(self, headings: Sequence[Heading], ends_in_sentences: bool = False) -> None:
        self._headings = headings
        self._indent = sum(heading.width + len(_GAP) for heading in headings[:-1])
        width = terminal_width()
        self._room = width and width - self._indent
        self._is_stacked = ends_in_sentences and self._room is not None and self._room < _NARROWEST_WRAP

    def print_header(self) -> None:
        *leading, last_name = ([heading.text] for heading in self._headings)
        click.secho(self.lines([*leading, [""] if self._is_stacked else last_name])[0], bold=True)
        last = self._headings[-1].width
        widths = [heading.width for heading in self._headings[:-1]] + [min(last, max(self._room or last, 1))]
        widths = widths[:-1] if self._is_stacked else widths
        rule = "─" if sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8" else "-"
        click.secho(_GAP.join(rule * width for width in widths), dim=True)

    def lines(self, columns: Sequence[Texts]) -> list[str]:
        """The text of each row."""
        *leading, last = map(_as_arrow, columns)
        if self._headings[-1].is_number:
            last = _aligned(last, self._headings[-1])
        elif self._is_stacked:
            last = _as_arrow(["\n" + wrapped(text, INDENT) for text in last.to_pylist()])
        elif self._room and self._room >= _NARROWEST_WRAP:
            line_break = "\n" + " " * self._indent
            last = _as_arrow([line_break.join(_lines_of(text, self._room)) for text in last.to_pylist()])
        else:
            last = _replaced(last, pc.invert(pc.ascii_is_printable(last)), last, printable)
        rows = pc.binary_join_element_wise(*map(_aligned, leading, self._headings), last, _GAP)
        return pc.utf8_rtrim_whitespace(rows).to_numpy(zero_copy_only=False).tolist()


def _as_arrow(texts: Texts) -> pa.Array:
    return texts.cast(pa.string()) if isinstance(texts, pa.Array | pa.ChunkedArray) else pa.array(texts, pa.string())


def _aligned(texts: pa.Array, heading: Heading) -> pa.Array:
    """Pad or cut each text to the heading's width. Arrow pads those in which a byte takes one place."""
    padded = (pc.ascii_lpad if heading.is_number else pc.ascii_rpad)(texts, heading.width)
    is_plain = pc.and_(pc.ascii_is_printable(texts), pc.less_equal(pc.binary_length(texts), heading.width))
    return _replaced(padded, pc.invert(is_plain), texts, lambda text: _padded(printable(text), heading))


def _replaced(results: pa.Array, where: pa.Array, texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """The results, with the changed text in each place that `where` marks."""
    if not where.true_count:
        return results
    marked = texts.filter(where).dictionary_encode()
    changed = _as_arrow([change(text) for text in marked.dictionary.to_pylist()])
    return pc.replace_with_mask(results, where, changed.take(marked.indices))


def _padded(text: str, heading: Heading) -> str:
    spare = heading.width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, max(heading.width - 3, 0)) + "..."
    return " " * spare + text if heading.is_number else text + " " * spare
