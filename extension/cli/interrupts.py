"""Ends a command on Ctrl-C, SIGTERM or SIGHUP, at once and without leaving a copy of the data behind."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from oddduck.api.progress import showing_progress
from oddduck.cli.exits import SIGNALLED
from oddduck.connection.workspace import Workspace

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """Raise KeyboardInterrupt on each signal, and exit with its status whatever error DuckDB has made of that."""
    received = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1 or number == signal.SIGINT:  # only the user may cut the tidying short
            raise KeyboardInterrupt

    heeded = [each for each in _ENDINGS if signal.getsignal(each) in (signal.SIG_DFL, signal.default_int_handler)]
    earlier = {each: signal.signal(each, stop) for each in heeded}
    try:
        yield
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)
        if received:
            raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(SIGNALLED + received[0])


@contextmanager
def attended(space: Workspace) -> Iterator[None]:
    """Show the progress of long work, and interrupt its query on a signal. Python's handler would wait for DuckDB."""
    heard, told = socket.socketpair()
    told.setblocking(False)
    is_stopped = threading.Event()

    def listen() -> None:
        while numbers := heard.recv(64):
            if set(numbers).intersection(_ENDINGS):
                is_stopped.set()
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
    if is_stopped.is_set():  # the work took it for the failure of one table, and went on
        raise KeyboardInterrupt
