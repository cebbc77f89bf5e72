"""Chooses the folder in which Numba caches a module's kernels."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from uuid import uuid4

import numba
import numpy as np
from platformdirs import user_cache_path

_PACKAGE = "oddduck."
_SIGNS_OF_COMPILED_CODE = (b"numba", b"runtime.compiled")


@contextmanager
def cache_for(module: str) -> Iterator[bool]:
    """Point Numba at the module's cache folder while it decorates a kernel. Yields whether there is one.

    Numba notices changes only in a kernel's own file, so the folder is named after all that the module depends on.
    """
    users_choice = numba.config.CACHE_DIR
    root = _writable_root(users_choice)
    if root:
        numba.config.CACHE_DIR = str(root / _stamp_of(module)[:16])
    try:
        yield root is not None
    finally:
        numba.config.CACHE_DIR = users_choice


@cache
def _writable_root(users_choice: str) -> Path | None:
    """The first folder that can be written to. Numba's own probe can hang on Windows where one cannot (numba#8755)."""
    roots = [Path(users_choice)] if users_choice else []
    # The package comes last: pip leaves kernels behind there, and their folder then hides an editable install.
    roots += [user_cache_path("oddduck"), Path(__file__).with_name("__pycache__")]
    for root in roots:
        with suppress(OSError):
            probe = root / f"probe-{uuid4().hex}"
            probe.mkdir(parents=True)
            probe.rmdir()
            return root
    return None


@cache
def _stamp_of(module: str) -> str:
    """A hash of a module's source, of the numbers that it imports, and of the compiled code that it imports."""
    digest = hashlib.sha256(_source(module))
    imported = set()
    for value in list(vars(sys.modules[module]).values()):
        if isinstance(value, int | float | np.generic):  # Numba freezes these into a kernel
            digest.update(repr(value).encode())
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            digest.update(value.tobytes())
        else:
            imported.add(value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", "")))
    for other in sorted(imported - {module}):
        if other.startswith(_PACKAGE) and any(sign in _source(other) for sign in _SIGNS_OF_COMPILED_CODE):
            digest.update(_stamp_of(other).encode())
    return digest.hexdigest()


@cache
def _source(module: str) -> bytes:
    return Path(sys.modules[module].__file__ or "").read_bytes()
