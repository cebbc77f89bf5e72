"""One call of a SQL function, from its first row to its last result.

The function runs on a thread of its own while the query polls it. DuckDB therefore keeps control,
and an interrupt ends the query between two polls. Nobody tells Python of that end, so the work
goes on only while it is being polled.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any

import pyarrow as pa

from oddduck.udfs.columns.survey import Survey
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.runtime.work import Work, working

POLL_SECONDS = 0.05
_PAUSE_AFTER_SECONDS = 0.3
_ABANDON_AFTER_SECONDS = 120.0
_RUNS_AHEAD = 2

Run = tuple[int, list[pa.StructArray]]  # consecutive chunks of rows, after the position of the first


class State(StrEnum):
    READING = "reading"  # wants a pass over the source
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"


class Call:
    def __init__(self, threads: int) -> None:
        self.state = State.WORKING
        self.result: Any = None
        self.failure = ""
        self.progress = ("reading", 0.0)
        self.work = Work(threads, self._checkpoint, self._report)
        self.run_bytes = 1 << 22  # the function gets its rows in runs of about this size
        self.needs_rows_kept = True  # whether the query must hold on to the rows that it sends
        self.on_chunk: Callable[[pa.StructArray], pa.Array] | None = None  # runs on the query's own threads
        self.survey: Survey | None = None  # for whoever watches the call
        self._changed = threading.Condition()
        self._last_poll = time.monotonic()
        self._runs: deque[Run] = deque()
        self._filling: dict[int, tuple[Run, int]] = {}  # a run and its bytes, by the row that would extend it
        self._pass_is_open = False
        self._rows_offered = 0

    # The query's side.

    def start(self, function: Callable[[], Any]) -> None:
        threading.Thread(target=self._run, args=(function,), name="oddduck", daemon=True).start()

    def offer(self, first_row: int | None, chunk: pa.StructArray) -> None:
        """Hand over rows. Waits while the function is behind, so that memory stays bounded."""
        with self._changed:
            self._touch()
            first_row = self._rows_offered if first_row is None else first_row
            self._rows_offered += len(chunk)
            (start, chunks), size = self._filling.pop(first_row, ((first_row, []), 0))
            chunks.append(chunk)
            size, end = size + chunk.get_total_buffer_size(), first_row + len(chunk)
            if size < self.run_bytes and len(self._filling) < 2 * self.work.threads:
                self._filling[end] = (start, chunks), size
                return
            self._runs.append((start, chunks))
            self._changed.notify_all()
            while len(self._runs) > _RUNS_AHEAD and self.state is State.READING:
                self._changed.wait(POLL_SECONDS)
                self._touch()

    def end_pass(self) -> None:
        with self._changed:
            if self.state is State.READING:
                self._runs.extend(run for run, _ in self._filling.values())
                self._filling.clear()
                self._pass_is_open = False
                self._enter(State.WORKING)

    def poll(self) -> State:
        with self._changed:
            self._touch()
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

    def _touch(self) -> None:
        now = time.monotonic()
        if now - self._last_poll > _PAUSE_AFTER_SECONDS:
            self._changed.notify_all()
        self._last_poll = now

    def _enter(self, state: State) -> None:
        self.state = state
        self._changed.notify_all()

    # The function's side.

    def next_pass(self) -> Iterator[Run]:
        """Ask the query for all the source's rows."""
        with self._changed:
            self._checkpoint()
            self._pass_is_open = True
            self._enter(State.READING)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._runs or not self._pass_is_open or self.failure)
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
