"""Hands DuckDB any text file as UTF-8 with plain line ends."""

import io
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa

from oddduck.files.file import option
from oddduck.udfs.errors import OddduckError
from oddduck.workspace import Workspace


def plain_copy(space: Workspace, path: Path, encoding: str) -> Path:
    copy = Path(space.cleanups.enter_context(tempfile.TemporaryDirectory(prefix="oddduck-"))) / "text"
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    compression = {".gz": "gzip", ".zst": "zstd"}.get(path.suffix.lower())
    try:
        with path.open("rb") as stored, copy.open("w", encoding="utf-8", newline="\n") as target:
            source = pa.input_stream(stored, compression=compression) if compression else stored
            shutil.copyfileobj(io.TextIOWrapper(source, codec), target, 1 << 20)
    except UnicodeError:
        raise OddduckError(
            f"{path} is not {encoding} text. Name its encoding, as in "
            f"{option('encoding', 'cp1252', 'utf-16')}."
        ) from None
    except LookupError:
        raise OddduckError(f"There is no text encoding '{encoding}'.") from None
    except OSError as error:
        raise OddduckError(f"Cannot read {path}: {error.strerror or error}.") from None
    return copy
