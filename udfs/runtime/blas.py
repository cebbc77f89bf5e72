"""Keeps NumPy's linear algebra on the calling thread.

After each product OpenBLAS's own threads spin for a while, and take the cores from ours. They also ignore
DuckDB's `threads`. The limit holds for the whole process, so it is lifted as soon as no call needs it.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

from oddduck.udfs.arrays import Array

_libraries = ThreadpoolController().select(user_api="blas")
_lock, _limit = threading.Lock(), ExitStack()
_users = 0


@contextmanager
def one_thread() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries.limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


def product(left: Array, right: Array) -> Array:
    with one_thread():
        return left @ right
