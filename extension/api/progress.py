"""Shows how far long work has come, in a terminal or a notebook, and nowhere else."""

import html
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from oddduck.connection.registration import registration_of
from oddduck.connection.workspace import Workspace
from oddduck.udfs.bridge import calls

QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.1

Update = Callable[[str, float | None], object]  # takes a stage, and its share done if that is known
Display = Callable[[], AbstractContextManager[Update]]


@contextmanager
def showing_progress(space: Workspace) -> Iterator[None]:
    display, thread_class = _choose_display()
    if display is None:
        yield
        return
    registration = registration_of(space.connection)
    finished = threading.Event()

    def watch() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        with display() as update:
            while not finished.is_set():
                ours = [call.progress for origin, call in calls.running() if origin.registration == registration]
                stage, share_done = ours[-1] if ours else ("working", 0.0)
                update(stage.capitalize(), share_done or None)
                finished.wait(_REFRESH_SECONDS)

    watcher = thread_class(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _choose_display() -> tuple[Display | None, type[threading.Thread]]:
    if (marimo := sys.modules.get("marimo")) and marimo.running_in_notebook():
        return _in_marimo, marimo.Thread  # only its own threads can reach the cell
    if (ipython := sys.modules.get("IPython")) and hasattr(ipython.get_ipython(), "kernel"):
        return _in_jupyter, threading.Thread
    is_watched = all(stream is not None and stream.isatty() for stream in (sys.stdout, sys.stderr))
    return _in_terminal if is_watched else None, threading.Thread


@contextmanager
def _in_terminal() -> Iterator[Update]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()  # after the stage, the bar and the share
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        def update(stage: str, share_done: float | None) -> None:
            bar.tasks[0].total = None if share_done is None else 1  # `update` cannot unset it
            bar.update(task, description=stage, completed=share_done or 0)

        yield update


@contextmanager
def _in_jupyter() -> Iterator[Update]:
    handle = sys.modules["IPython"].display.display({"text/plain": ""}, raw=True, display_id=True)

    def update(stage: str, share_done: float | None) -> None:
        value = "" if share_done is None else f' value="{share_done:.2f}"'
        handle.update({"text/html": f"<progress{value}></progress> {html.escape(stage)}"}, raw=True)

    try:
        yield update
    finally:
        handle.update({"text/plain": ""}, raw=True)


@contextmanager
def _in_marimo() -> Iterator[Update]:
    with sys.modules["marimo"].status.spinner() as spinner:
        yield lambda stage, share_done: spinner.update(
            title=stage, subtitle="" if share_done is None else f"{share_done:.0%}"
        )
