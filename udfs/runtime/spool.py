"""A list on disk, in a file that has no name, so that nothing is left however the process ends."""

import os
import pickle
import shutil
import tempfile
import threading
import weakref
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.runtime.work import Lazy, checkpoint

_SHARE_OF_FREE_SPACE = 0.9  # as DuckDB allows its own temporary files

Item = TypeVar("Item")


class Spool(Lazy[Item]):
    def __init__(self, temp_directory: str) -> None:
        self._folder = _folder_for(temp_directory)
        self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._room = _SHARE_OF_FREE_SPACE * shutil.disk_usage(self._folder).free
        self._starts: list[int] = []
        self._seeking = threading.Lock()
        super().__init__(partial(_read, self._file, self._seeking), self._starts)

    def append(self, item: Item, size: int) -> int:
        """Write an item of about `size` bytes, and return its number."""
        with self._seeking:
            start = self._file.seek(0, os.SEEK_END)
            try:
                if start + size > self._room:
                    raise OSError(0, "the disk is nearly full")
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                raise OddduckError(
                    f"The source is too large to hold in memory, and after {size_text(start)} no more of it could be "
                    f"written to a temporary file in {self._folder}: {error.strerror}. "
                    "SET temp_directory to a disk with more room, or choose fewer columns."
                ) from None
            self._starts.append(start)
            return len(self._starts) - 1


def _read(file: IO[bytes], seeking: AbstractContextManager[Any], start: int) -> Any:
    checkpoint()
    with seeking:
        file.seek(start)
        return pickle.load(file)


def _folder_for(temp_directory: str) -> str:
    """DuckDB's temporary folder, which exists only once it has spilled; else its parent; else the system's."""
    folder = Path(temp_directory).expanduser().absolute()
    candidates = (folder, folder.parent) if temp_directory else ()
    usable = (str(each) for each in candidates if each.is_dir() and os.access(each, os.W_OK))
    return next(usable, None) or tempfile.gettempdir()
