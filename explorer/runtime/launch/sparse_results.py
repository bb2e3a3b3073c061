"""A sparse result, made in one pass.

A chunk writes straight into the result if those before it have said how long they are. Otherwise it fills a scratch
buffer, which stays in the cache, and is copied once they have. A chunk that outgrows its room only counts, and runs
again with enough.
"""

import random
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from explorer.compiler.analysis import absence
from explorer.compiler.plan.steps import Loops
from explorer.language.typing.typed import Path, TensorType
from explorer.runtime.launch import rows
from explorer.runtime.launch.call import Call
from explorer.runtime.launch.columns import Columns, Doubtful, Layout, Worker
from explorer.runtime.launch.jobs import Job, Task, Watch
from explorer.runtime.sizes import Sizes
from explorer.storage import memory, packed
from explorer.storage.packed import Packed

# A buffer this near its use is left as it is, so that the allocator can give the next call the same pages.
_NEAR = 1.25
_SAMPLES = 32  # chunks
_BRIEF = 2**21  # units of work

Hire = Callable[[int, Watch], Worker]  # a worker with so much scratch


class SparseResult:
    def __init__(self, step: Loops, shape: tuple[int, ...], sizes: Sizes, types: Mapping[str, TensorType]) -> None:
        self.writer, self.type, self.shape, self.name = step.writer, step.nest.type, shape, step.name
        self.layout, self.operands = Layout(step, shape, sizes), {path.tensor for path in step.validations}
        self.fill, self.is_bounded = step.nest.fill, _is_bounded(step, types)
        self.last = 0  # the entries that it had last time

    def is_brief(self, work: float) -> bool:
        """Whether a tape makes it: each chunk in a scratch of its own, from which they are all copied at the end."""
        return self.is_bounded and work < _BRIEF

    def made(self, call: Call, cuts: Sequence[int], work: float, job: Job) -> Packed:
        layout, pos = self.layout, None
        if self.writer.counts_rows:
            memory.require(layout.sizes[0] * 8, f"A position for each of the {layout.sizes[0]:,} rows of {self.name}")
            pos = np.zeros(layout.sizes[0] + 1, self.type.index_dtype)
        hire = partial(Worker, layout, call, None if pos is None else pos[1:])
        expected = min(max(sum(len(call.values[name].values) for name in self.operands), self.last), int(work)) + 256
        if job.total == 1:
            scratch = job.alone(lambda watch: hire(expected, watch).fill(0, *cuts))
            columns = [column.copy() for column in layout.merged(scratch)]
        else:
            columns = self._in_chunks(hire, cuts, expected, job, serial=call.recorder is not None)
        self.last = len(columns[-1]) if len(columns[-1]) * layout.entry_bytes < memory.ALWAYS_FITS else 0
        if pos is None:
            return packed.pack_sorted(columns[:-1], columns[-1], self.shape, self.type.format, self.fill)
        crd, values = columns
        if len(values) >= 2**31:
            pos, crd = pos.astype(np.int64), crd.astype(np.int64)
        rows.accumulate(pos)
        matrix = packed.from_rows(self.shape, self.type.format, pos, crd, values)
        return matrix.filled(self.fill) if self.type.fill else matrix

    def _in_chunks(self, hire: Hire, cuts: Sequence[int], expected: int, job: Job, serial: bool) -> Columns:
        try:
            columns = _Pass(self.layout, cuts, expected, False).run(hire, job, serial)
        except Doubtful:
            total = self._counted(hire, cuts, serial)
            columns = _Pass(self.layout, cuts, total, True).run(hire, Job(self.name, job.total), serial)
        return columns if self.writer.ordered else self.layout.merged(columns)

    def _counted(self, hire: Hire, cuts: Sequence[int], serial: bool) -> int:
        """The entries, without storing them. Refuses the result as soon as it is known not to fit."""
        layout, total, room = self.layout, len(cuts) - 1, int(memory.free()) // self.layout.entry_bytes

        def counts_of(chunks: Sequence[int], limit: int, check: Callable[[list[int]], None]) -> list[int]:
            counts, job = list[int](), Job(self.name, len(chunks))

            def count(worker: Worker, place: int) -> None:
                number = chunks[place]
                counts.append(worker.count(number, cuts[number], cuts[number + 1], min(limit, room - sum(counts))))
                job.advance()
                check(counts)

            job.run(lambda watch: partial(count, hire(0, watch)), len(chunks), serial)
            return counts

        if total > 2 * _SAMPLES:
            # If it fitted, under half of the chunks could have twice their share, and 32 at random would not all.
            share = 2 * room // total + 1
            if (
                least := min(counts_of(random.Random(0).sample(range(total), _SAMPLES), share, lambda _: None))
            ) > share:
                layout.require(least * total)
        return sum(counts_of(range(total), room, lambda counts: layout.require(sum(counts))))


def _is_bounded(step: Loops, types: Mapping[str, TensorType]) -> bool:
    """Whether it is appended row by row, and has an entry only where an operand has one for it."""
    nest = step.nest

    def covers(path: Path | bool) -> bool:
        if isinstance(path, bool) or types[path.tensor].format.is_dense or any(axis.repeats for axis in path.axes):
            return False
        return {*path.indices} >= {*nest.target.path.indices}

    by_rows = step.writer.kind == "append" and step.writer.counts_rows
    return by_rows and absence.fold(nest.visited(types), covers, lambda meet, parts: (any if meet else all)(parts))


class _Pass:
    """Puts the chunks' entries in order, whichever thread finishes first."""

    def __init__(self, layout: Layout, cuts: Sequence[int], expected: int, counted: bool) -> None:
        self.layout, self.cuts, self.lock = layout, cuts, threading.Lock()
        self.count, self.expected, self.counted = len(cuts) - 1, expected, counted
        self.waiting: dict[int, tuple[Columns, Columns]] = {}  # each chunk's entries, and the scratch that holds them
        self.spare: list[Columns] = []
        self.next = self.total = 0
        self.segments: list[Columns] = []  # usually one; another starts if the guess was too low
        self.used: list[int] = []

    def run(self, hire: Hire, job: Job, serial: bool) -> Columns:
        def worker(watch: Watch) -> Task:
            own = hire(2 * self.expected // self.count + 1024, watch)

            def task(number: int) -> None:
                if not self._in_place(own, number):
                    self._through_scratch(own, number)
                job.advance()

            return task

        job.run(worker, self.count, serial)
        for segment, used in zip(self.segments, self.used, strict=True):
            for place, column in enumerate(segment):
                if len(column) > _NEAR * used:
                    column.resize(used, refcheck=False)
                segment[place] = column[:used]
        if len(self.segments) == 1:
            return self.segments[0]
        self.layout.require(self.total)
        return [np.concatenate(parts) for parts in zip(*self.segments, strict=True)]

    def _in_place(self, worker: Worker, number: int) -> bool:
        """Writes straight into the result, if the chunk's place is known and it fits. Later ones wait for it."""
        with self.lock:
            if number != self.next or not self.segments or self.layout.step.writer.kind == "collect":
                return False
            rest = [column[self.used[-1] :] for column in self.segments[-1]]
        if (made := worker.write(rest, number, self.cuts[number], self.cuts[number + 1])) > len(rest[0]):
            return False
        with self.lock:
            self._reserve(made)
            self.next += 1
        self._drain()
        return True

    def _through_scratch(self, worker: Worker, number: int) -> None:
        if not worker.scratch:
            with self.lock:
                worker.scratch = self.spare.pop() if self.spare else self.layout.empty(worker.room)
        piece = worker.fill(number, self.cuts[number], self.cuts[number + 1], 1 if self.counted else self.count)
        self.waiting[number] = self.layout.merged(piece) if self.layout.step.writer.ordered else piece, worker.scratch
        worker.room, worker.scratch = len(worker.scratch[0]), []
        self._drain()

    def _drain(self) -> None:
        """Copies each finished chunk whose place is known."""
        ready = []
        with self.lock:
            while self.next in self.waiting:
                piece, scratch = self.waiting.pop(self.next)
                ready.append((self._reserve(len(piece[0])), piece, scratch))
                self.next += 1
        for place, piece, scratch in ready:
            for destination, column in zip(place, piece, strict=True):
                destination[:] = column
            self.spare.append(scratch)

    def _reserve(self, length: int) -> Columns:
        if not self.segments or self.used[-1] + length > len(self.segments[-1][0]):
            rest = (self.total + length) * (self.count - self.next) // (self.next + 1)
            room = max(length, self.expected - self.total)
            if not self.counted:
                room = max(room, self.total // 2, 2 * rest if rest > _NEAR * room else 0)
                if not memory.fits(room * self.layout.entry_bytes):
                    raise Doubtful
            self.segments.append(self.layout.empty(room))
            self.used.append(0)
        self.total += length
        self.used[-1] += length
        return [column[self.used[-1] - length : self.used[-1]] for column in self.segments[-1]]
