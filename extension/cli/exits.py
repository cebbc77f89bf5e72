"""Exit statuses. Python and click end most failures with 1, which here must only mean that rows were flagged."""

import io
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import click
import duckdb

from oddduck.cli.table import printable
from oddduck.passwords import redacted
from oddduck.workspace import cause

FLAGGED = 1
FAILED = 2
SIGNALLED = 128  # plus the signal's number, as in a shell
_INTERRUPTED = SIGNALLED + 2
_PIPE_CLOSED = SIGNALLED + 13


def is_interrupt(error: BaseException) -> bool:
    """DuckDB reports Ctrl-C as an error of its own."""
    return isinstance(error, KeyboardInterrupt | duckdb.InterruptException) or str(error) == "Query interrupted"


@contextmanager
def exit_statuses() -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit:
        raise
    except (KeyboardInterrupt, Exception) as error:
        if is_interrupt(error):
            _leave(_INTERRUPTED, "Interrupted.\n")
        if isinstance(error, BrokenPipeError):
            _leave(_PIPE_CLOSED, "")
        _leave(FAILED, redacted(_message(error)))


def _message(error: BaseException) -> str:
    if isinstance(error, click.ClickException):
        error.show(shown := io.StringIO())
        return shown.getvalue()
    if isinstance(error, duckdb.Error):
        return f"Error: {printable(cause(error))}\n"
    if isinstance(error, OSError) and error.strerror:
        return f"Error: {printable(str(error.filename or 'Cannot print'))}: {error.strerror}.\n"
    return "".join(traceback.format_exception(error))


def _leave(status: int, message: str) -> NoReturn:
    with suppress(OSError):
        click.echo(message, nl=False, err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise SystemExit(status)
