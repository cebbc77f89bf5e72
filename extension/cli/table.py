"""Prints rows as aligned text. Nothing in a cell can move the cursor or change a colour."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import click
from rich.cells import cell_len, set_cell_size

# Control characters, and those that reorder the text around them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
BATCH_ROWS = 10_000
_GAP = "  "
_NARROWEST_WRAP = 30


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def terminal_width() -> int | None:
    """None when the output is piped: each row then stays on one line."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


@dataclass(frozen=True)
class Heading:
    text: str
    width: int
    is_number: bool = False


def fitted(name: str, values: Sequence[str], is_number: bool = False, most: int = sys.maxsize) -> Heading:
    texts = [name, *values]
    widths = map(len, texts) if _are_plain(texts) else map(cell_len, map(printable, texts))
    return Heading(name, min(most, max(widths)), is_number)


def _are_plain(texts: Sequence[str]) -> bool:
    """Whether each character takes one place, which spares nearly all the work."""
    whole = "".join(texts)
    return whole.isascii() and whole.isprintable()


class Table:
    """Cells are cut to their column's width, but for the last, which wraps."""

    def __init__(self, headings: Sequence[Heading]) -> None:
        self._headings = headings
        self._indent = sum(heading.width + len(_GAP) for heading in headings[:-1])
        width = terminal_width()
        self._room = width and width - self._indent

    def print_header(self) -> None:
        click.secho(next(self.lines([[heading.text] for heading in self._headings])), bold=True)
        last = self._headings[-1].width
        widths = [heading.width for heading in self._headings[:-1]] + [min(last, max(self._room or last, 1))]
        rule = "─" if sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8" else "-"
        click.secho(_GAP.join(rule * width for width in widths), dim=True)

    def lines(self, columns: Sequence[Sequence[str]]) -> Iterator[str]:
        last: Iterable[str] = map(printable, columns[-1])
        if self._headings[-1].is_number:
            last = _aligned(columns[-1], self._headings[-1])
        elif self._room and self._room >= _NARROWEST_WRAP:
            last = map(("\n" + " " * self._indent).join, map(textwrap.TextWrapper(self._room).wrap, last))
        rows = zip(*map(_aligned, columns[:-1], self._headings), last, strict=True)
        return map(str.rstrip, map(_GAP.join, rows))


def _aligned(texts: Sequence[str], heading: Heading) -> Iterable[str]:
    if _are_plain(texts) and max(map(len, texts), default=0) <= heading.width:
        return map(str.rjust if heading.is_number else str.ljust, texts, repeat(heading.width))
    return (_padded(printable(text), heading) for text in texts)


def _padded(text: str, heading: Heading) -> str:
    spare = heading.width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, max(heading.width - 3, 0)) + "..."
    return " " * spare + text if heading.is_number else text + " " * spare
