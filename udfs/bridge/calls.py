"""Keeps the calls in progress, and drops those whose query has ended."""

import secrets
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import FrameType

from oddduck.udfs.bridge.call import Call, State
from oddduck.udfs.errors import OddduckError

# A prepared statement keeps its query number, so its unfinished runs are told apart by age alone.
_MOST_PER_CONNECTION = 256
_MOST_IDLE_TICKS = 2 * _MOST_PER_CONNECTION


@dataclass(frozen=True)
class Origin:
    registration: int
    connection: int
    query: int
    on_main_thread: bool


_lock = threading.RLock()
_calls: dict[int, tuple[Origin, Call]] = {}
_watched: dict[int, list[Call]] = {}
_idle_ticks: dict[int, int] = {}  # by registration: chunks of finish.sql's range since a wait last got anywhere


def add(origin: Origin, call: Call) -> int:
    """Keep a call and return its token. A connection runs one query at a time, so its earlier ones are over."""
    with _lock:
        siblings = [
            (token, other)
            for token, (other, _) in list(_calls.items())
            if (other.registration, other.connection) == (origin.registration, origin.connection)
        ]
        for age, (token, other) in enumerate(reversed(siblings), 1):
            if other.query != origin.query or age >= _MOST_PER_CONNECTION:
                drop(token)
        token = secrets.randbits(62)  # on a shared server, no client may guess another's
        _calls[token] = origin, call
        note_progress(token)
        call.is_watched = origin.registration in _watched
        _watched.get(origin.registration, []).append(call)
        return token


def get(token: int) -> Call:
    try:
        return _calls[token][1]
    except KeyError:
        raise OddduckError("This result is gone: its connection has since run another query.") from None


def drop(token: int) -> None:
    if entry := _calls.pop(token, None):
        entry[1].fail("The query was cancelled.")


def may_tick(registration: int) -> bool:
    """Count a tick. False for a query that runs through its ticks without waiting, and so would never end."""
    ticks = _idle_ticks.pop(registration, 0) + 1
    _idle_ticks[registration] = ticks % _MOST_IDLE_TICKS
    return ticks < _MOST_IDLE_TICKS


def note_progress(token: int) -> None:
    if entry := _calls.get(token):
        _idle_ticks.pop(entry[0].registration, None)


def drop_registration(registration: int) -> None:
    _idle_ticks.pop(registration, None)
    for token, (origin, _) in list(_calls.items()):
        if origin.registration == registration:
            drop(token)


def running() -> list[tuple[Origin, Call]]:
    return [(origin, call) for origin, call in list(_calls.values()) if call.state in (State.READING, State.WORKING)]


@contextmanager
def watching(registration: int) -> Iterator[list[Call]]:
    """The calls that a connection makes meanwhile."""
    try:
        yield _watched.setdefault(registration, [])
    finally:
        del _watched[registration]


def _cancel_on_interrupt(earlier: Callable[..., object], number: int, frame: FrameType | None) -> None:
    """Fail the main thread's calls on Ctrl-C, of which DuckDB's own threads never learn."""
    try:
        earlier(number, frame)
    except KeyboardInterrupt:
        for origin, call in running():
            if origin.on_main_thread:
                call.fail("The query was interrupted.")
        raise


def watch_for_interrupt() -> bool:
    """Install the Ctrl-C handler, anew for each query since notebooks replace it. True on the main thread."""
    if threading.current_thread() is not threading.main_thread():
        return False
    handler = signal.getsignal(signal.SIGINT)
    if callable(handler) and getattr(handler, "func", None) is not _cancel_on_interrupt:
        signal.signal(signal.SIGINT, partial(_cancel_on_interrupt, handler))
    return True
