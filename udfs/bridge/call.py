"""One call of a SQL function, from its first row to its last result.

The function runs on a thread of its own while the query polls it. DuckDB therefore keeps control,
and an interrupt ends the query between two polls. Nobody tells Python of that end, so the work
goes on only while it is being polled.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any

import pyarrow as pa

from oddduck.udfs.errors import OddduckError
from oddduck.udfs.runtime.work import Work, working

POLL_SECONDS = 0.05
_PAUSE_AFTER_SECONDS = 0.3
_ABANDON_AFTER_SECONDS = 120.0
_RUNS_AHEAD = 2

Run = list[pa.StructArray]  # chunks of rows


class State(StrEnum):
    READING = "reading"  # takes the source's rows
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"


class Call:
    def __init__(self, threads: int) -> None:
        self.state = State.READING
        self.result: Any = None
        self.failure = ""
        self.progress = ("reading", 0.0)
        self.work = Work(threads, self._checkpoint, self._report)
        self.run_bytes = 1 << 22  # the function gets its rows in runs of about this size
        self.needs_rows_kept = True  # whether the query must hold on to the rows that it sends
        self.on_chunk: Callable[[pa.StructArray], pa.Array] | None = None  # runs on the query's own threads
        self.is_watched = False
        self.judgement: Any = None  # that of `outliers`, for whoever watches the call
        self._changed = threading.Condition()
        self._last_poll = time.monotonic()
        self._runs: deque[Run] = deque()
        self._filling: Run = []
        self._filling_bytes = 0

    # The query's side.

    def start(self, function: Callable[[], Any]) -> None:
        threading.Thread(target=self._run, args=(function,), name="oddduck", daemon=True).start()

    def offer(self, chunk: pa.StructArray) -> None:
        """Hand over rows. Waits while the function is behind, so that memory stays bounded."""
        size = chunk.get_total_buffer_size()
        # Long texts make one chunk many times a run, and the function holds several runs for each thread.
        rows_at_once = math.ceil(len(chunk) / (1 + size // self.run_bytes))
        with self._changed:
            for start in range(0, len(chunk), rows_at_once):
                if self.state is not State.READING:
                    return
                piece = chunk if rows_at_once == len(chunk) else chunk.slice(start, rows_at_once)
                self._filling.append(piece)
                self._filling_bytes += size * len(piece) // len(chunk)
                if self._filling_bytes >= self.run_bytes:
                    self._close_run()
                    self._changed.wait_for(lambda: len(self._runs) <= _RUNS_AHEAD or self.state is not State.READING)

    def poll(self) -> State:
        """Wait briefly for the result. The first poll tells the function that it has all the rows."""
        with self._changed:
            self._touch()
            if self.state is State.READING:
                self._close_run()
                self._enter(State.WORKING)
            self._changed.wait_for(lambda: self.state is not State.WORKING, POLL_SECONDS)
            return self.state

    def fail(self, message: str) -> None:
        """End the call and free what it holds."""
        with self._changed:
            if self.state is not State.FAILED:
                self.failure, self.result, self.on_chunk = message, None, None
                self._runs.clear()
                self._filling.clear()
                self._enter(State.FAILED)

    def _close_run(self) -> None:
        if self._filling:
            self._runs.append(self._filling)
            self._filling, self._filling_bytes = [], 0
            self._changed.notify_all()

    def _touch(self) -> None:
        now = time.monotonic()
        if now - self._last_poll > _PAUSE_AFTER_SECONDS:
            self._changed.notify_all()
        self._last_poll = now

    def _enter(self, state: State) -> None:
        self.state = state
        self._changed.notify_all()

    # The function's side.

    def runs(self) -> Iterator[Run]:
        """All the source's rows. The query sends them once."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._runs or self.state is not State.READING)
                if self.failure:
                    raise OddduckError(self.failure)
                if not self._runs:
                    return
                run = self._runs.popleft()
                self._changed.notify_all()
            yield run

    def _run(self, function: Callable[[], Any]) -> None:
        try:
            with working(self.work):
                result = function()
        except OddduckError as error:
            self.fail(str(error))
        except MemoryError:
            self.fail("The machine ran out of memory. Use fewer rows or columns, or outliers with top.")
        except Exception as error:
            self.fail(f"oddduck failed unexpectedly ({type(error).__name__}: {error}). Please report this.")
            raise
        else:
            with self._changed:
                if self.state is not State.FAILED:
                    self.result = result
                    self._enter(State.DONE)

    def _checkpoint(self) -> None:
        def may_go_on() -> bool:
            is_polled = time.monotonic() - self._last_poll < _PAUSE_AFTER_SECONDS
            return is_polled or self.state is not State.WORKING

        if not may_go_on():
            with self._changed:
                if not self._changed.wait_for(may_go_on, _ABANDON_AFTER_SECONDS):
                    self.fail("The query stopped waiting for its result.")
        if self.failure:
            raise OddduckError(self.failure)

    def _report(self, stage: str, share_done: float) -> None:
        self.progress = stage, share_done
