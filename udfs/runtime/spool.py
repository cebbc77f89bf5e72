"""A list that moves from memory to disk when it grows large."""

import os
import pickle
import shutil
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.runtime.work import Lazy, checkpoint

_SHARE_OF_FREE_SPACE = 0.9  # as DuckDB allows its own temporary files

Item = TypeVar("Item")


class Spool(Lazy[Item]):
    """Holds its items up to `bytes_held` in all. Beyond that, all of them are in a temporary file."""

    def __init__(self, temp_directory: str, bytes_held: float = -1) -> None:
        self._temp_directory, self._room = temp_directory, bytes_held
        self._file: _File | None = None
        self._lock = threading.Lock()
        self._entries: list[Any] = []  # the items, or where they start in the file
        super().__init__(lambda item: item, self._entries)

    @property
    def is_held(self) -> bool:
        return self._file is None

    def append(self, item: Item, size: int) -> int:
        """Add an item of about `size` bytes, and return its number."""
        with self._lock:
            self._room -= size
            if self._room < 0:
                self.spill()
            self._entries.append(self._file.write(item) if self._file else item)
            return len(self._entries) - 1

    def at(self, numbers: list[int]) -> Lazy[Item]:
        return Lazy(self.__getitem__, numbers)

    def spill(self) -> None:
        if self._file is None:
            self._file = _File(_folder_for(self._temp_directory))
            self._entries[:] = map(self._file.write, self._entries)
            self._function = self._file.read
            pa.default_memory_pool().release_unused()  # Arrow would keep what the items took, unused by NumPy


class _File:
    """Pickles in a file that has no name, so that nothing is left however the process ends."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._room = _SHARE_OF_FREE_SPACE * shutil.disk_usage(folder).free
        self._seeking = threading.Lock()

    def write(self, item: Any) -> int:
        with self._seeking:
            start = self._file.seek(0, os.SEEK_END)
            try:
                if start >= self._room:
                    raise OSError(0, "the disk is nearly full")
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                raise OddduckError(
                    f"The source is too large to hold in memory, and after {size_text(start)} no more of it could be "
                    f"written to a temporary file in {self._folder}: {error.strerror}. "
                    "SET temp_directory to a disk with more room, or choose fewer columns."
                ) from None
            return start

    def read(self, start: int) -> Any:
        checkpoint()
        with self._seeking:
            self._file.seek(start)
            return pickle.load(self._file)


def _folder_for(temp_directory: str) -> str:
    """DuckDB's temporary folder, which exists only once it has spilled; else its parent; else the system's."""
    folder = Path(temp_directory).expanduser().absolute()
    candidates = (folder, folder.parent) if temp_directory else ()
    usable = (str(each) for each in candidates if each.is_dir() and os.access(each, os.W_OK))
    return next(usable, None) or tempfile.gettempdir()
