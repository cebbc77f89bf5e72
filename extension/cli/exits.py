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
from oddduck.connection.passwords import redacted
from oddduck.connection.workspace import cause

FLAGGED = 1
FAILED = 2
SIGNALLED = 128  # plus the signal's number, as in a shell
_INTERRUPTED = SIGNALLED + 2
_PIPE_CLOSED = SIGNALLED + 13


@contextmanager
def exit_statuses() -> Iterator[None]:
    """Turn any failure into a message and an exit status."""
    try:
        yield
    except click.exceptions.Exit:
        raise
    except KeyboardInterrupt:
        _leave(_INTERRUPTED, "Interrupted.\n")
    except BrokenPipeError:
        _leave(_PIPE_CLOSED, "")
    except Exception as error:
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
