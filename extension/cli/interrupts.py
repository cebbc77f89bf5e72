"""Makes Ctrl-C stop a query at once. Python's own handler must wait until DuckDB gives the thread back."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from oddduck.api.progress import showing_progress
from oddduck.workspace import Workspace


@contextmanager
def attended(space: Workspace) -> Iterator[None]:
    """Long work, with its progress shown and Ctrl-C heeded."""
    heard, told = socket.socketpair()
    told.setblocking(False)

    def listen() -> None:
        while numbers := heard.recv(64):
            if signal.SIGINT in numbers:
                space.connection.interrupt()

    listener = threading.Thread(target=listen, daemon=True)
    earlier = signal.set_wakeup_fd(told.fileno())
    listener.start()
    try:
        with showing_progress(space):
            yield
    finally:
        signal.set_wakeup_fd(earlier)
        told.close()
        listener.join()
        heard.close()
