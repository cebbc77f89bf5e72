"""A client's own thread, on which all its parsing and DuckDB work runs, and the means to stop that work."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import duckdb

from oddduck.server.errors import PgError, from_duckdb, past_limit
from oddduck.server.wire.stream import ClientGone
from oddduck.udfs.errors import OddduckError

Outcome = TypeVar("Outcome")
_TICK_SECONDS = 0.05


class Worker:
    def __init__(self, client_is_gone: Callable[[], bool]) -> None:
        self._client_is_gone = client_is_gone
        self._thread = ThreadPoolExecutor(1, "oddduck-client")
        self._cursor: duckdb.DuckDBPyConnection | None = None
        self._stopping: Future[Any] | None = None
        self._lock = threading.Lock()  # so that no interrupt reaches a cursor that has been given back

    async def run(self, job: Callable[[], Outcome]) -> Outcome:
        """Run a job on the thread. If the task is cancelled or the client goes, stop it without waiting."""
        future = self._thread.submit(job)
        awaited = asyncio.wrap_future(future)
        try:
            while not (await asyncio.wait([awaited], timeout=_TICK_SECONDS))[0]:
                if self._client_is_gone():
                    raise ClientGone
            return awaited.result()
        except OddduckError as error:  # the served file cannot be opened
            raise PgError("58030", str(error)) from None
        except duckdb.Error as error:
            raise from_duckdb(error) from None
        except RecursionError:
            raise past_limit("The statement is nested too deeply.") from None
        finally:
            awaited.cancel()
            if not future.cancel():
                self._stop(future)

    def later(self, job: Callable[[], object]) -> None:
        """Run a job after the present one, whatever becomes of the client."""
        self._thread.submit(job)

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    @contextmanager
    def watching(self, cursor: duckdb.DuckDBPyConnection) -> Iterator[None]:
        """Name the cursor that the job uses in the block."""
        self._cursor = cursor
        try:
            self.checkpoint()
            yield
        finally:
            with self._lock:
                self._cursor = None

    def checkpoint(self) -> None:
        if self._stopping is not None and not self._stopping.done():
            raise PgError("57014", "canceling statement due to user request")

    def _stop(self, future: Future[Any]) -> None:
        """Interrupt the job until it ends: DuckDB forgets an interrupt that comes between two queries."""
        with self._lock:
            if future.done():
                return
            self._stopping = future
            if self._cursor is not None:
                self._cursor.interrupt()
        timer = threading.Timer(_TICK_SECONDS, self._stop, [future])
        timer.daemon = True
        timer.start()
