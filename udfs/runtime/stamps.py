"""What a cached kernel depends on. Numba looks only at the kernel's own file, and so runs stale callees."""

import hashlib
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

_PACKAGE = "oddduck."
_SIGNS_OF_COMPILED_CODE = (b"numba", b"runtime.compiled")


@cache
def stamp_of(module: str) -> str:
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
            digest.update(stamp_of(other).encode())
    return digest.hexdigest()


@cache
def _source(module: str) -> bytes:
    return Path(sys.modules[module].__file__ or "").read_bytes()
