"""Batches on disk, in a file that has no name, so that nothing is left however the process ends."""

import os
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.errors import OddduckError, size_text

_SHARE_OF_FREE_SPACE = 0.9  # as DuckDB allows its own temporary files


class Spool:
    def __init__(self, temp_directory: str) -> None:
        self._folder = _folder_for(temp_directory)
        self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._room = _SHARE_OF_FREE_SPACE * shutil.disk_usage(self._folder).free
        self._starts: list[int] = []
        self._seeking = threading.Lock()

    def append(self, batch: Batch) -> None:
        start = self._file.seek(0, os.SEEK_END)
        try:
            if start + batch.nbytes > self._room:
                raise OSError(0, "the disk is nearly full")
            pickle.dump(batch, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise OddduckError(
                f"The source is too large to hold in memory, and after {size_text(start)} no more of it could be "
                f"written to a temporary file in {self._folder}: {error.strerror}. "
                "SET temp_directory to a disk with more room, or choose fewer columns."
            ) from None
        self._starts.append(start)

    def __iter__(self) -> Iterator[Batch]:
        for start in self._starts:
            with self._seeking:
                self._file.seek(start)
                batch = pickle.load(self._file)
            yield batch


def _folder_for(temp_directory: str) -> str:
    """DuckDB makes its temporary folder only when it spills, so the folder around that may have to do."""
    folder = Path(temp_directory).expanduser().absolute()
    candidates = (folder, folder.parent) if temp_directory else ()
    usable = (str(each) for each in candidates if each.is_dir() and os.access(each, os.W_OK))
    return next(usable, None) or tempfile.gettempdir()
