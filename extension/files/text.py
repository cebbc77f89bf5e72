"""Hands DuckDB any text file as UTF-8 with plain line ends."""

import io
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from oddduck.files.file import option
from oddduck.udfs.errors import OddduckError


def lines_of(path: Path, encoding: str) -> Generator[str, None, None]:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    compression = {".gz": "gzip", ".zst": "zstd"}.get(path.suffix.lower())
    try:
        with (
            pa.input_stream(path, compression) if compression else path.open("rb") as stored,
            io.TextIOWrapper(stored, codec) as text,
        ):
            yield from text
    except UnicodeError:
        remedy = option("encoding", "cp1252", "utf-16")
        raise OddduckError(f"{path} is not {encoding} text. Name its encoding, as in {remedy}.") from None
    except LookupError:
        raise OddduckError(f"There is no text encoding '{encoding}'.") from None
    except OSError as error:
        raise OddduckError(f"Cannot read {path}: {error.strerror or error}.") from None


@contextmanager
def plain_copy(lines: Iterable[str]) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="oddduck-") as folder:
            copy = Path(folder, "text")
            with copy.open("w", encoding="utf-8", newline="\n") as target:
                target.writelines(lines)
            yield copy
    except OSError as error:
        raise OddduckError(
            f"Cannot write a temporary copy of the input: {error.strerror}. Set TMPDIR to a folder with room."
        ) from None
