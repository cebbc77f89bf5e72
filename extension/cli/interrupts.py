"""Makes a signal stop a query at once. Python's own handler must wait until DuckDB gives the thread back."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from oddduck.api.progress import showing_progress
from oddduck.cli.exits import SIGNALLED
from oddduck.workspace import Workspace

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def tidying_when_ended() -> Iterator[None]:
    """Treats a request to end as Ctrl-C, so that no copy of the data stays behind."""
    received = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second must not cut the tidying short
            raise KeyboardInterrupt

    heeded = [each for each in _ENDINGS if signal.getsignal(each) == signal.SIG_DFL]
    for each in heeded:
        signal.signal(each, stop)
    try:
        yield
    finally:
        for each in heeded:
            signal.signal(each, signal.SIG_DFL)
        if received:
            raise SystemExit(SIGNALLED + received[0])


@contextmanager
def attended(space: Workspace) -> Iterator[None]:
    """Long work, with its progress shown and signals heeded."""
    heard, told = socket.socketpair()
    told.setblocking(False)

    def listen() -> None:
        while numbers := heard.recv(64):
            if {signal.SIGINT, *_ENDINGS}.intersection(numbers):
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
