"""Hands DuckDB any text file as UTF-8 with plain line ends."""

import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from oddduck.files.file import option
from oddduck.udfs.errors import OddduckError
from oddduck.workspace import Workspace


@contextmanager
def text_of(path: Path, encoding: str) -> Iterator[TextIO]:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    compression = {".gz": "gzip", ".zst": "zstd"}.get(path.suffix.lower())
    try:
        with (
            pa.input_stream(path, compression) if compression else path.open("rb") as stored,
            io.TextIOWrapper(stored, codec) as text,
        ):
            yield text
    except UnicodeError:
        remedy = option("encoding", "cp1252", "utf-16")
        raise OddduckError(f"{path} is not {encoding} text. Name its encoding, as in {remedy}.") from None
    except LookupError:
        raise OddduckError(f"There is no text encoding '{encoding}'.") from None
    except OSError as error:
        raise OddduckError(f"Cannot read {path}: {error.strerror or error}.") from None


def plain_copy(space: Workspace, rest: TextIO, first_lines: Iterable[str] = ()) -> Path:
    copy = Path(space.cleanups.enter_context(tempfile.TemporaryDirectory(prefix="oddduck-"))) / "text"
    with copy.open("w", encoding="utf-8", newline="\n") as target:
        target.writelines(first_lines)
        shutil.copyfileobj(rest, target, 1 << 20)
    return copy
