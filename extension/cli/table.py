"""Prints rows as aligned text. Nothing in a cell can move the cursor or change a colour."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import click
import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len, set_cell_size

# Control characters, and those that reorder the text around them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
BATCH_ROWS = 10_000
_GAP = "  "
_NARROWEST_WRAP = 30

Texts: TypeAlias = Sequence[str] | pa.Array | pa.ChunkedArray


def printable(text: str) -> str:
    """The text with each unsafe character escaped."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def terminal_width() -> int | None:
    """The terminal's columns, or None when the output is piped: each row then stays on one line."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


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
    """Lays out rows under their headings. Cells are cut to their column's width, but for the last, which wraps."""

    def __init__(self, headings: Sequence[Heading]) -> None:
        self._headings = headings
        self._indent = sum(heading.width + len(_GAP) for heading in headings[:-1])
        width = terminal_width()
        self._room = width and width - self._indent

    def print_header(self) -> None:
        click.secho(self.lines([[heading.text] for heading in self._headings])[0], bold=True)
        last = self._headings[-1].width
        widths = [heading.width for heading in self._headings[:-1]] + [min(last, max(self._room or last, 1))]
        rule = "─" if sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8" else "-"
        click.secho(_GAP.join(rule * width for width in widths), dim=True)

    def lines(self, columns: Sequence[Texts]) -> list[str]:
        """The text of each row."""
        *leading, last = map(_as_arrow, columns)
        if self._headings[-1].is_number:
            last = _aligned(last, self._headings[-1])
        elif self._room and self._room >= _NARROWEST_WRAP:
            wrap, line_break = textwrap.TextWrapper(self._room).wrap, "\n" + " " * self._indent
            last = _as_arrow([line_break.join(wrap(printable(text))) for text in last.to_pylist()])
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
