"""Spreads work over threads, and lets the query that asked for it stop it.

Numba's own `parallel=True` aborts the process when two cursors call it, so kernels release the GIL
and run on plain threads.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Span = tuple[int, int]  # a start and a stop


@dataclass(frozen=True)
class Work:
    """What the running call may use."""

    threads: int = 1
    checkpoint: Callable[[], None] = lambda: None
    report: Callable[[str, float], None] = lambda stage, share_done: None
    worker: int = 0


_current: ContextVar[Work] = ContextVar("work", default=Work())  # noqa: B039 - frozen


@contextmanager
def working(work: Work) -> Iterator[None]:
    previous = _current.set(work)
    try:
        yield
    finally:
        _current.reset(previous)


def on_threads(count: int) -> AbstractContextManager[None]:
    """Use so many threads meanwhile."""
    return working(replace(_current.get(), threads=count))


def threads() -> int:
    return _current.get().threads


def worker() -> int:
    """The number of the thread within its `each`, by which a task may find room that no other is using."""
    return _current.get().worker


def checkpoint() -> None:
    """Raise if the query has been cancelled. Long loops call this several times a second."""
    _current.get().checkpoint()


def spans(count: int, size: int) -> list[Span]:
    """Cut 0..count into (start, stop) pairs of at most `size`."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def each(task: Callable[[Item], Result], items: Sequence[Item], stage: str = "") -> list[Result]:
    """Map `task` over `items` on the call's threads, with a checkpoint before each item.

    Items start in order. An `each` within a task stays on that task's thread. With a `stage`, the
    share of items started is reported as progress.
    """
    work = _current.get()
    helpers = min(work.threads, len(items)) - 1
    inner = replace(work, threads=1, report=Work().report) if helpers > 0 else work
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    waiting = iter(range(len(items)))

    def drain(number: int) -> None:
        try:
            with working(replace(inner, worker=number)):
                for index in waiting:
                    if failures:
                        return
                    work.checkpoint()
                    if stage:
                        work.report(stage, index / len(items))
                    results[index] = task(items[index])
        except BaseException as failure:
            failures.append(failure)

    started = [threading.Thread(target=copy_context().run, args=(drain, n + 1), daemon=True) for n in range(helpers)]
    for thread in started:
        thread.start()
    drain(0)
    for thread in started:
        thread.join()
    if failures:
        raise failures.pop(0)
    return [results[index] for index in range(len(items))]


def streamed(task: Callable[[Item], Result], items: Iterable[Item], per_thread: int = 4) -> Iterator[Result]:
    """Like `each`, for more items than should be held at once. Those of a `Lazy` are fetched on all threads."""
    if isinstance(items, Lazy):
        yield from streamed(lambda index: task(items[index]), range(len(items)), per_thread)
        return
    waiting = iter(items)
    while some := list(islice(waiting, per_thread * threads())):
        yield from each(task, some)
        some.clear()  # before the next ones are fetched


class Lazy(Sequence[Result]):
    """`function` of each item, worked out anew whenever it is read."""

    def __init__(self, function: Callable[[Item], Result], items: Sequence[Item]) -> None:
        self._function: Callable[[Any], Result] = function
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Result:  # type: ignore[override]  # no slices
        return self._function(self._items[index])

    def __iter__(self) -> Iterator[Result]:
        return map(self._function, self._items)
