"""What a fit needs of the engine that has the rows, and how it is done where Python can pass over them itself."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.detector.summaries import Summary
from oddduck.udfs.models.drawing import Draw, Drawing, Priorities
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.sampler import Screen, Sketch
from oddduck.udfs.runtime.work import streamed, worker

State = TypeVar("State", bound=Summary)
Result = TypeVar("Result")


class Passes(Protocol):
    def draw(self, drawing: Drawing) -> tuple[Draw, Sequence[Screen]]: ...

    def fold(self, start: Callable[[], State], add: Callable[[State, Encoded], object]) -> State:
        """Add every batch to one of some states, and merge those."""


class LocalPasses:
    def __init__(self, batches: Iterable[Batch], encode: Callable[[Batch], Encoded], is_held: bool) -> None:
        """Pass over `batches`, which give the same rows each time. If they are held, they are encoded only once."""
        self._batches, self.encode = batches, encode
        self._held = list(streamed(encode, batches)) if is_held else None

    def draw(self, drawing: Drawing) -> tuple[Draw, Sequence[Screen]]:
        sketches = [Sketch(drawing.rows, count) for count in drawing.group_counts]
        kept: dict[Encoded, list[Priorities]] = {}
        for encoded, priorities in self.map(lambda encoded: (encoded, drawing.priorities(encoded))):
            for sketch, (_, hashes, groups) in zip(sketches, priorities, strict=True):
                sketch.count(hashes, groups)
            if self._held:
                kept[encoded] = priorities
        draw = Draw(drawing)

        def add(encoded: Encoded) -> None:
            draw.add(encoded, kept.pop(encoded) if self._held else drawing.priorities(encoded), sketches, drawing.size)

        deque(self.map(add), maxlen=0)
        return draw, sketches

    def fold(
        self,
        start: Callable[[], State],
        add: Callable[[State, Encoded], Result],
        receive: Callable[[Result], None] = lambda result: None,
    ) -> State:
        """Add every batch to a state, and merge the states. `receive` gets what `add` returns, on this thread."""
        states: dict[int, State] = defaultdict(start)
        for result in self.map(lambda encoded: add(states[worker()], encoded)):
            receive(result)
        total, *others = list(states.values()) or [start()]
        for other in others:
            total.merge(other)
        return total

    def map(self, task: Callable[[Encoded], Result]) -> Iterator[Result]:
        if self._held is not None:
            return streamed(task, self._held)
        return streamed(lambda batch: task(self.encode(batch)), self._batches)
