"""The log that a traced nest writes: it counts every step, and holds the steps of a few parts of the run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explorer.compiler import ir
from explorer.inspect.events import FIELDS
from explorer.runtime.build.routines import pointer
from explorer.storage import memory

STRETCHES = 4  # at most, of one nest
_USED, _LIMIT, _COUNTS = 0, 1, 3  # places in the log's head


class _Call(NamedTuple):
    chunk: int
    row: int  # where its steps start in the log
    before: np.ndarray  # each probe's count by then


@dataclass(frozen=True)
class Run:
    """Consecutive steps. `before` has each probe's count at the first of them."""

    rows: np.ndarray
    chunks: np.ndarray
    before: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def first(self) -> int:
        """How many steps of the nest come earlier."""
        return int(self.before.sum())

    def part(self, begin: int, end: int) -> "Run":
        passed = np.bincount(self.rows[:begin, 0], minlength=len(self.before))
        return Run(self.rows[begin:end], self.chunks[begin:end], self.before + passed)


class Log:
    """A kernel can start to record only where a chunk starts, so the log holds more than the `room` that will be kept:
    up to `words` in all, from a few chunks across the launch.

    With a `start` it holds the steps from that iteration alone. That takes a cut which the real run does not have, so
    such a log is good for its steps, and not for its counts.
    """

    def __init__(self, probes: Sequence[ir.Probe], room: int, words: int = 0, start: int = 0) -> None:
        self.probes, self.cuts = probes, list[int]()
        self._room, self._words, self._start = room, words, start
        self._width = FIELDS + 1 + max((len(probe.fields) for probe in probes), default=0)
        memory.require(room * (STRETCHES * self._width * 8 + 500), f"A walk of {room:,} steps")
        self._head = np.array([0, 0, self._width, *[0] * len(probes)], np.int64)
        self._calls: list[_Call] = []
        self._opening: set[int] = set()  # the calls at which recording starts, for `_depth` steps
        self._depth = 0
        self._inserted: int | None = None  # the call that goes on with a chunk, after the cut for `start`
        self._rows = np.zeros((0, self._width), np.int64)
        self.buffers = [pointer(self._head), pointer(self._rows)]

    def divided(self, cuts: list[int]) -> list[int]:
        self.cuts, last = cuts, len(cuts) - 2
        if self._start:
            cuts = sorted({*cuts, self._start})
            self._opening = {cuts.index(self._start)}
            self._inserted = None if self._start in self.cuts else cuts.index(self._start)
        else:
            self._opening = {last * k // (STRETCHES - 1) for k in range(STRETCHES)}
        self._depth = self._room and max(self._room, self._words // self._width // len(self._opening))
        self._rows = np.empty((self._depth * len(self._opening), self._width), np.int64)
        self.buffers[1] = pointer(self._rows)
        return cuts

    def record(self, number: int, run: Callable[[], int], limit: int) -> int:
        head = self._head
        if number == 0:  # A launch that starts over does so from its first chunk.
            head[_USED] = head[_LIMIT] = head[_COUNTS:] = 0
            self._calls.clear()
        before = head.copy()
        if number in self._opening:
            head[_LIMIT] = min(head[_USED] + self._depth, len(self._rows))
        if (made := run()) > limit:
            head[:] = before
        else:
            chunk = number - (self._inserted is not None and number >= self._inserted)
            self._calls.append(_Call(chunk, int(before[_USED]), before[_COUNTS:]))
        return made

    def close(self) -> None:
        """Gives back the room that was not used."""
        self._rows, self.buffers = self._rows[: self._head[_USED]].copy(), []

    @property
    def counts(self) -> np.ndarray:
        """Of each probe."""
        return self._head[_COUNTS:]

    def runs(self) -> list[Run]:
        """The steps that it holds, in order."""
        edges = [*(call.row for call in self._calls), int(self._head[_USED])]
        chunks = np.repeat(np.array([call.chunk for call in self._calls], np.int32), np.diff(edges))
        held = [call for call, end in zip(self._calls, edges[1:], strict=True) if end > call.row]
        openers: dict[int, _Call] = {}  # by how many earlier steps are not held
        for call in held:
            openers.setdefault(int(call.before.sum()) - call.row, call)
        ends = [*(call.row for call in openers.values()), edges[-1]][1:]
        return [
            Run(self._rows[call.row : end], chunks[call.row : end], call.before)
            for call, end in zip(openers.values(), ends, strict=True)
        ]
