"""A file to read, and the options that settle how."""

import os
import re
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Literal

from oddduck.connection.passwords import redacted
from oddduck.udfs.errors import OddduckError


@dataclass(frozen=True)
class File:
    """A path, glob or URL with reading options. Each is inferred unless given; a bare path gives none.

    Attributes:
        table: The table, view or sheet to read from a database or workbook.
        encoding: Any that Python knows, such as 'cp1252' or 'utf-16'.
        delimiter: The one character between fields.
        skip: The number of lines above the header.
        header: Whether the first row holds column names.
        decimal: The decimal mark. The other mark then separates thousands.
        dates: The order of a date such as 01/02/2024.
        null: The text that stands for a missing value. No other marker then counts in columns of text.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    table: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    skip: int | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    null: str | None = None

    def __post_init__(self) -> None:
        for name, is_right, wanted in (
            ("decimal", self.decimal in (None, ".", ","), "'.' or ','"),
            ("dates", self.dates in (None, "day-first", "month-first"), "'day-first' or 'month-first'"),
            ("skip", self.skip is None or self.skip >= 0, "0 or more"),
            (
                "delimiter",
                self.delimiter is None or (len(self.delimiter) == 1 and self.delimiter not in '"\r\n'),
                "one character",
            ),
        ):
            if not is_right:
                raise OddduckError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")

    def __repr__(self) -> str:
        given = (each.name for each in fields(self)[1:] if getattr(self, each.name) != each.default)
        return f"File({', '.join([repr(self.shown), *(f'{name}={getattr(self, name)!r}' for name in given)])})"

    @property
    def is_url(self) -> bool:
        return "://" in str(self.path)

    @property
    def shown(self) -> str:
        """The path, without any password."""
        return redacted(str(self.path))

    @property
    def name(self) -> str:
        """The file's or database's name alone, for a page that is passed on."""
        if not self.is_url:
            return Path(self.path).name
        return re.split("[/@]", self.shown.partition("?")[0].rstrip("/"))[-1]


def option(name: str, *values: str) -> str:
    """A reading option as the command line and Python spell it."""
    flags = " or ".join(f"--{name} {value}" for value in values)
    return f"{flags} (in Python, File(path, {name}=...))"


def excerpt(text: str, most: int = 60) -> str:
    """Text from a file, fit to stand in a one-line message."""
    return repr(text if len(text) <= most else text[:most] + "...")
